package streamtest

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/freshet-go/freshet/internal/flow"
	"github.com/freshet-go/freshet/internal/state"
	"github.com/freshet-go/freshet/internal/undo"
	"github.com/freshet-go/freshet/serde"
)

// Store reads a store's committed entries.
type Store[K, V any] struct {
	driver   *Driver
	declared *flow.Store
	view     flow.View[K, V]
}

// Store returns a reader of a table's, an aggregation's or a processor's store.
// For a window or session store, K is a window.Key.
func (d *Driver) Store[K, V any](name string) *Store[K, V] {
	s := &Store[K, V]{driver: d}
	d.do(func() error {
		var names []string
		for _, node := range d.plan.Graph.Nodes() {
			for _, store := range node.Stores {
				if store.View == nil {
					continue
				}
				if names = append(names, store.Name); store.Name == name {
					s.declared = store
				}
			}
		}
		if s.declared == nil {
			return fmt.Errorf("the topology has no store %q to read: it has %q", name, slices.Compact(slices.Sorted(slices.Values(names))))
		}
		var ok bool
		if s.view, ok = s.declared.View.(flow.View[K, V]); !ok {
			return fmt.Errorf("store %q holds %v, not %v", name, reflect.TypeOf(s.declared.View).Name()[len("View"):], reflect.TypeOf(s.view).Name()[len("View"):])
		}
		return nil
	})
	return s
}

// All returns every entry, partition by partition. A versioned store gives
// every version that it still has, each key's oldest first.
func (s *Store[K, V]) All() ([]Record[K, V], error) {
	d := s.driver
	if s.view.All == nil {
		return nil, d.err
	}
	topic, partitions := s.topic()
	var records []Record[K, V]
	for partition := range partitions {
		config := state.Config{Shard: d.stores.Shard(s.declared.Spec, partition), Budget: state.NewBudget(0, 0), Journal: new(undo.Journal), Changelog: topic}
		for rec, err := range s.view.All(config) {
			if err != nil {
				return records, err
			}
			records = append(records, Record[K, V]{rec, partition, -1})
		}
	}
	return records, d.err
}

// topic returns the topic that the store's serdes are told of, and the store's number of shards.
func (s *Store[K, V]) topic() (name string, shards int32) {
	for _, global := range s.driver.plan.Globals {
		if global.Spec == s.declared.Spec {
			return global.Topic, 1
		}
	}
	name = flow.ChangelogTopic(application, s.declared.Name)
	return name, s.driver.topics.partitions(name)
}

// Get returns key's value, from whichever partition has it.
func (s *Store[K, V]) Get(key K) (value V, found bool, err error) {
	records, err := s.All()
	if err != nil {
		return value, false, err
	}
	topic, _ := s.topic()
	ctx := serde.Context{Topic: topic, IsKey: true}
	want, err := s.view.Keys.Append(ctx, nil, key)
	for i := len(records) - 1; i >= 0 && err == nil; i-- {
		var have []byte
		if have, err = s.view.Keys.Append(ctx, nil, records[i].Key); err == nil && bytes.Equal(have, want) {
			return records[i].Value, !records[i].NoValue, nil
		}
	}
	return value, false, err
}
