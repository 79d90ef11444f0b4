package stream

import (
	"errors"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/sealed"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
)

// windowing is one call of WindowedBy or WindowedBySession.
type windowing struct {
	windows timing.Windows
	// late has the port of each grouping's late records.
	late       map[*grouping]*operator.Stream
	lateIsUsed bool
	// aggregations are the operators that find records late.
	aggregations []*graph.Node
}

// windowedDef is a grouping or a cogroup that is cut into windows. Nil is the zero value of any of those types.
type windowedDef struct {
	b *Builder
	// Of grouped and cogroup, one is set.
	grouped *groupedDef
	cogroup *aggregationDef
	*windowing
	final bool
	// parts is the aggregation whose windows are rolled up, if that is what the grouping has.
	parts *operator.Aggregation
}

func (c call) window(windows timing.Windows) *windowing {
	c.fail(windows.Check())
	return &windowing{windows: windows, late: map[*grouping]*operator.Stream{}}
}

func (g *groupedDef) windowedBy(kind string, windows sealed.Holder[timing.Windows]) *windowedDef {
	b := g.clone().stream.b
	return &windowedDef{b: b, grouped: g, windowing: b.at(kind).window(sealed.Open(windows))}
}

func (a *aggregationDef) windowedBy(kind string, windows sealed.Holder[timing.Windows]) *windowedDef {
	b := a.clone().b
	return &windowedDef{b: b, cogroup: a, windowing: b.at(kind).window(sealed.Open(windows))}
}

// clone returns a copy to change.
func (w *windowedDef) clone() *windowedDef {
	if w == nil {
		return &windowedDef{windowing: (*Builder)(nil).at("").window(timing.Windows{})}
	}
	return new(*w)
}

//go:noinline
func (w *windowedDef) emitFinal() *windowedDef {
	w = w.clone()
	w.final = true
	return w
}

func (w *windowing) latePort(g *groupedDef) *operator.Stream {
	if w.late[g.grouping] == nil {
		w.late[g.grouping] = new(operator.Stream)
	}
	return w.late[g.grouping]
}

//go:noinline
func (w *windowedDef) lateRecords() *streamDef {
	w = w.clone()
	return w.addLate(w.grouped.clone())
}

// lateRecordsOf is lateRecords for one of a cogroup's streams.
func (w *windowedDef) lateRecordsOf(g *groupedDef) *streamDef {
	w, g = w.clone(), g.clone()
	if !slices.ContainsFunc(w.cogroup.clone().members, func(m member) bool { return m.grouping == g.grouping }) {
		w.b.at("Late").fail(errors.New("its argument is not one of the cogroup's streams"))
		return g.stream
	}
	return w.addLate(g)
}

// addLate adds the node of g's late records. Its parents are known only once all the aggregations are.
func (w *windowedDef) addLate(g *groupedDef) *streamDef {
	c := w.b.at("Late")
	s := g.stream.derive(nil, nil)
	s.port = w.latePort(g)
	w.lateIsUsed = true
	s.node = c.add(graph.Node{Late: true, Wire: func(*operator.Op) error { return nil }})
	c.b.finally = append(c.b.finally, func() {
		s.node.Parents = w.aggregations
		if len(w.aggregations) == 0 {
			c.fail(errors.New("these windows have no aggregation to find records late"))
		}
	})
	return s
}

// aggregate adds an aggregation of a windowed grouping.
func (w *windowedDef) aggregate(kind *aggregateKind, keys *codec.WindowKeys, store *option.Materialized) *tableDef {
	w = w.clone()
	c := w.b.at(kind.name)
	return w.addAggregation(c, w.grouped.aggregation(c, kind), keys, store.Clone())
}

// aggregateCogroup adds an aggregation of a windowed cogroup. merge is for sessions.
func (w *windowedDef) aggregateCogroup(merge operator.Step, keys *codec.WindowKeys, store *option.Materialized) *tableDef {
	w = w.clone()
	a := w.cogroup.clone()
	a.merge = merge
	return w.addAggregation(w.b.at("Aggregate"), a, keys, store.Clone())
}

func (w *windowedDef) addAggregation(c call, a *aggregationDef, keys *codec.WindowKeys, kept *option.Materialized) *tableDef {
	layout := storage.TimeWindow
	if w.windows.Kind == timing.Session {
		layout = storage.Session
		c.needFuncs(a.merge)
	} else if w.windows.PerKey {
		layout = storage.KeyedWindow
	}
	aggregation, t, parents := a.connect(c, kept, layout, w.windowing)
	aggregation.Store.Windows, aggregation.Store.WindowKeys = &w.windows, keys
	t.keys, t.Key = keys.Type, keys.Serde(t.Key, &w.windows)
	t.answersLookups = !w.final
	t.windowed = aggregation
	t.expires = !w.final

	retention, err := timing.Millis("the retention", kept.Retention, 0)
	c.fail(err)
	aggregation.Store.KeyIndex = layout == storage.TimeWindow && keepsManyStarts(&w.windows, retention)
	def := &operator.Windowed{Aggregation: aggregation, Final: w.final, Retention: retention}
	node := graph.Node{
		Name: kept.Name, Detail: w.windows.String(), Stores: []*operator.StoreDef{aggregation.Store},
		Keyed: true, Grace: &w.windows.Grace, Wire: operator.AggregateWindows(def),
		Accumulates: true, WholeAfter: w.windows.WholeAfter, HoldsBack: w.final,
	}
	if w.windows.Wall {
		node.Restamps = true
		node.Grace = nil
	}
	switch {
	case w.parts != nil:
		node.Wire = operator.RollUp(def, w.parts)
		node.Grace = nil
	case w.windows.PerKey:
		def.Clocks = agendaStore(kept.Name+"-clocks", aggregation.Store.Key, "the clocks of keys")
		def.Clocks.InMemory = kept.InMemory
		node.Stores = append(node.Stores, def.Clocks)
	}
	if w.windows.Kind == timing.Sliding {
		def.Records = workingStore(kept.Name+"-records", storage.KeyedWindow, aggregation.Store.Key, "the records of sliding windows")
		def.Records.InMemory = kept.InMemory
		node.Stores = append(node.Stores, def.Records)
		node.ReducesAgain = a.reduces
	}
	if w.final {
		node.Detail += ", final results"
		t.closed = aggregation
		t.aggregations = nil // a window that has been emitted changes no more
	}
	t.node = c.add(node, parents...)
	w.aggregations = append(w.aggregations, t.node)
	return t
}

// keepsManyStarts reports whether a store needs an index of its keys. Without one, which
// halves its writes to the disk, finding a key takes a seek or two for each window start.
func keepsManyStarts(windows *timing.Windows, retention int64) bool {
	const (
		mostStarts = 64
		day        = 24 * 60 * 60 * 1000
	)
	kept := windows.Grace + retention
	switch windows.Kind {
	case timing.Sliding:
		return true
	case timing.Hopping:
		return windows.Size+kept > mostStarts*windows.Advance
	case timing.Day:
		return day+kept > mostStarts*day
	case timing.Week:
		return 7*day+kept > mostStarts*7*day
	case timing.Month:
		return 30*day+kept > mostStarts*30*day
	default:
		return false // sessions are ordered by key
	}
}
