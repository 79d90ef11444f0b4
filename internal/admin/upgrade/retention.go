package upgrade

import (
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/wire"
)

// storePartition is one old partition of a store.
type storePartition struct {
	store     string
	partition int32
}

// hasRetention reports whether a store forgets what is too far behind its newest entry, which makes that time a clock.
func hasRetention(store *graph.Store) bool {
	return store.Versioned || store.Windows != nil && isProcessors(store)
}

// noteNewest is shown each record of a changelog. State that was taken over has no counter of its newest entry.
func (m *move) noteNewest(store *graph.Store, partition int32, rec *wire.Record) {
	if !hasRetention(store) {
		return
	}
	if at, ok := store.Layout.TimeOf(rec.Key); ok {
		where := storePartition{store.Name, partition}
		m.newest[where] = max(m.newest[where], at)
	}
}

// holdBackRetention has the new partitions count from the slowest old one, or the rows that it has yet to bring would be too old
// to keep. It records what each had forgotten, since a write to that time would restart a window or undo a deletion.
func (m *move) holdBackRetention(store *graph.Store, old []ledger.Counters, slowest ledger.Counters) {
	closed := ledger.Closed{Placement: m.formerly[store.Name].String()}
	var newest []int64
	for partition, counters := range old {
		at, isCounted := counters[store.Name+operator.Newest]
		if !isCounted {
			at = m.newest[storePartition{store.Name, int32(partition)}]
		}
		at = max(at, 0) // an unknown time would be read from the new store
		forgotten := at - store.Retention
		switch {
		case store.Versioned && isCounted:
			forgotten = counters[store.Name+operator.Pruned] - 1 // a repartition's backlog can have held the history open
		case store.Versioned:
			forgotten--
		}
		newest, closed.Through = append(newest, at), append(closed.Through, forgotten)
	}
	slowest[store.Name+operator.Newest] = slices.Min(newest)
	everywhere := slices.Min(newest) - store.Retention
	if store.Versioned {
		everywhere = slowest[store.Name+operator.Pruned] - 1
	}
	m.addClosed(store, closed, max(everywhere, -1))
}
