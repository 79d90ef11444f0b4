package upgrade

import (
	"maps"
	"slices"
	"strings"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/timing"
)

// greatest are the counters of which a partition takes the greatest of its predecessors'. Of the others, the clocks, it takes the least.
var greatest = []string{ledger.Shape, operator.Newest, "/arrivals", "/from", operator.Ahead}

// rescaleCounters gives a sub-topology's new partitions their counters. One whose keys all come from one old partition takes that one's.
func (m *move) rescaleCounters(sub int, all map[int32]ledger.Counters) {
	from, to, splits := m.rescaling(sub)
	owners := ownersIn(m.Graph.Subs[sub])
	old := make([]ledger.Counters, from)
	for partition, counters := range all {
		own := maps.Clone(counters)
		maps.DeleteFunc(own, func(name string, _ int64) bool { return !owners[ledger.Owner(name)] })
		maps.DeleteFunc(counters, func(name string, _ int64) bool { return owners[ledger.Owner(name)] })
		if partition < from {
			old[partition] = own
		}
	}
	slowest := slowestOf(old)
	for _, store := range m.stores {
		if store.Sub == sub && !splits && hasRetention(store) && m.formerly[store.Name] != nil {
			m.holdBackRetention(store, old[:m.formerly[store.Name].partitions], slowest)
		}
	}
	for partition := range to {
		inherited := slowest
		if splits {
			inherited = old[partition%from]
		}
		all[partition] = all[partition].Merge(inherited)
	}
	if splits {
		return
	}
	for _, store := range m.stores {
		if store.Sub == sub && store.Windows != nil && !isProcessors(store) && m.formerly[store.Name] != nil {
			m.noteClosed(store, old[:m.formerly[store.Name].partitions], slowest)
		}
	}
}

// rescaling returns a sub-topology's old and new number of tasks, and whether each old one only splits.
func (m *move) rescaling(sub int) (from, to int32, splits bool) {
	from = 1
	for _, topic := range m.Plan.Internal {
		if m.subOf(topic) == sub {
			from, to = max(from, m.topic(m.holder(topic.Name)).Partitions), max(to, topic.Partitions)
		}
	}
	splits = to%from == 0
	for _, store := range m.stores {
		if former := m.formerly[store.Name]; former != nil && store.Sub == sub {
			_, sources := store.Sources()
			placement := sources[0].Source.Placement
			spansTasks := former.partitions == from && m.keyPartitions(store) == to
			splits = splits && spansTasks && former.String() == placement.String() && isModular(placement)
		}
	}
	return from, to, splits || from == 1
}

func ownersIn(nodes []*graph.Node) map[string]bool {
	owners := map[string]bool{}
	for _, n := range nodes {
		owners[n.Name] = true
		for _, store := range n.Stores {
			owners[store.Name] = true
		}
		if n.Sink != nil && n.Sink.Reader != nil {
			owners[n.Sink.Topic] = true
		}
	}
	return owners
}

// slowestOf leaves out a clock that some partition has never moved.
func slowestOf(partitions []ledger.Counters) ledger.Counters {
	slowest := ledger.Counters{}
	for _, counters := range partitions {
		slowest = slowest.Merge(counters)
	}
	for name := range slowest {
		if slices.ContainsFunc(greatest, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) {
			continue
		}
		for _, counters := range partitions {
			value, found := counters[name]
			if !found {
				delete(slowest, name)
				break
			}
			slowest[name] = min(slowest[name], value)
		}
	}
	return slowest
}

// noteClosed records what each old partition had closed.
func (m *move) noteClosed(store *graph.Store, old []ledger.Counters, slowest ledger.Counters) {
	valueOf := func(counters ledger.Counters, suffix string) int64 {
		if value, found := counters[store.Name+suffix]; found {
			return value
		}
		return timing.Unknown
	}
	closed := ledger.Closed{Placement: m.formerly[store.Name].String()}
	for _, counters := range old {
		emitted := valueOf(counters, ledger.Through)
		closed.Emitted = append(closed.Emitted, emitted)
		byClock := valueOf(counters, ledger.Clock) - store.Windows.Grace - store.Windows.Wait() - store.Windows.KeyLag
		closed.Through = append(closed.Through, max(emitted, byClock, valueOf(counters, ledger.Closing)))
	}
	m.addClosed(store, closed, valueOf(slowest, ledger.Through))
}

// addClosed also forgets what says no more than the time that every new partition has closed.
func (m *move) addClosed(store *graph.Store, closed ledger.Closed, everywhere int64) {
	described := m.next.Stores[store.Name]
	described.Closed = slices.DeleteFunc(append(slices.Clone(described.Closed), closed), func(c ledger.Closed) bool {
		return slices.Max(c.Through) <= everywhere
	})
	m.next.Stores[store.Name] = described
}
