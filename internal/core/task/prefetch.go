package task

import (
	"slices"

	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/policy"
)

// leastPrefetch is the number of waiting records below which reading ahead gains nothing.
const leastPrefetch = 256

// wirePrefetch tells each input of the stores in which its keys will be looked up as they are.
func wirePrefetch(node *graph.Node, ops map[*graph.Node]*operator.Op, inputsOf map[*graph.Node][]*input) {
	readers := []*graph.Node{node}
	tables := node.Lookups
	if ops[node].LooksUpInputs {
		tables = node.Parents
	}
	for _, table := range tables {
		readers = append(append(readers, table), table.Upstream()...)
	}
	for _, reader := range readers {
		store := ops[reader].Prefetcher
		if store == nil {
			continue
		}
		for _, source := range node.KeySources() {
			for _, in := range inputsOf[source] {
				if !slices.Contains(in.stores, store) {
					in.stores = append(in.stores, store)
				}
			}
		}
	}
}

// readAhead gets the input's stores ready for its next records.
func (in *input) readAhead() error {
	if in.prefetched <= 0 {
		if err := in.prefetch(); err != nil {
			return err
		}
	}
	in.warmed = min(cache.WarmRun, in.prefetched)
	for _, store := range in.stores {
		store.Warm(in.records[:in.warmed])
	}
	return nil
}

// prefetch has the input's stores read the keys of its next records from the disk.
func (in *input) prefetch() (err error) {
	defer policy.Recover(&err)
	in.prefetched = len(in.records)
	for _, store := range in.stores {
		room := min(store.Room(), len(in.records))
		if room < leastPrefetch {
			continue
		}
		in.prefetched = min(in.prefetched, room)
		if err := store.Prefetch(in.records[:room]); err != nil {
			return err
		}
	}
	return nil
}
