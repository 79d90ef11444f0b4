package stream

import (
	"cmp"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/slot"
)

// Filter keeps the rows that keep accepts. A row that stops being accepted is
// deleted. It may be called more than once for one value.
func (t Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	return Table[K, V]{def: t.def.filter("Filter", predicate(keep))}
}

// FilterNot is Filter with the opposite answer.
func (t Table[K, V]) FilterNot(reject func(K, V) bool) Table[K, V] {
	return Table[K, V]{def: t.def.filterNot(predicate(reject))}
}

// MapValues gives each row a new value. Deletions pass without a call. Unless
// the result is materialized, it may be called more than once for one value.
func (t Table[K, V]) MapValues[V2 any](convert func(V) V2) Table[K, V2] {
	return Table[K, V2]{def: t.def.mapValues(valueMapper(convert), slot.TypeOf[V2]())}
}

// EmitLatest emits only each key's last update before each commit, as Kafka
// Streams' record cache does. What comes out then depends on when commits fall.
func (t Table[K, V]) EmitLatest() Table[K, V] {
	return Table[K, V]{def: t.def.emitLatest()}
}

// view returns a table that works out its rows from t's, still without its node. A nil type is t's.
func (t *tableDef) view(values *slot.Type) *tableDef {
	next := t.clone()
	next.node = nil
	next.ports, next.stored = new(operator.Table), new(storedCopy)
	next.schema = next.changed(nil, values)
	next.oldFrom = []*tableDef{t}
	return next
}

func (t *tableDef) filter(kind string, keep operator.Predicate) *tableDef {
	t = t.clone()
	c, next := t.b.at(kind), t.view(nil)
	c.needFuncs(keep)
	t.needOld()
	next.node = c.add(graph.Node{Wire: operator.FilterTable(t.ports, keep, t.knowsOld && !t.versioned, next.ports)}, t.node)
	return next
}

//go:noinline
func (t *tableDef) filterNot(reject operator.Predicate) *tableDef {
	return t.filter("FilterNot", reject.Not())
}

func (t *tableDef) mapValues(convert operator.Mapper, values *slot.Type) *tableDef {
	t = t.clone()
	c, next := t.b.at("MapValues"), t.view(values)
	c.needFuncs(convert)
	next.node = c.add(graph.Node{Wire: operator.MapTable(t.ports, convert, values, next.ports)}, t.node)
	return next
}

func (t *tableDef) emitLatest() *tableDef {
	t = t.clone()
	c, next := t.b.at("EmitLatest"), t.view(nil)
	c.needKeySerde(t.schema)
	if t.missesUpdates {
		t.needOld() // which keeps the aggregates that it holds from being changed in place
	} else {
		t.ports.Conflated = true
	}
	next.name = c.b.deriveName("-latest", cmp.Or(t.name, "table"))
	next.answersLookups, next.versioned = false, false
	next.windowed, next.closed, next.aggregations = nil, nil, nil
	next.node = c.add(graph.Node{HoldsBack: true, Wire: operator.EmitLatest(&operator.Conflation{
		Name: t.name, In: t.ports, Out: next.ports, Serdes: t.Serdes, Values: t.values, KnowsOld: t.knowsOld, Aggregations: t.aggregations,
	})}, t.node)
	return next
}
