package flow

import (
	"iter"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/state"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

// Records turns a store's entries into records. It stops at the first error.
func Records[K, V, S any](entries iter.Seq2[*state.Entry[S], error], convert func(*state.Entry[S]) (record.Record[K, V], error)) iter.Seq2[record.Record[K, V], error] {
	return func(yield func(record.Record[K, V], error) bool) {
		for e, err := range entries {
			var rec record.Record[K, V]
			if err == nil {
				rec, err = convert(e)
			}
			if !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

// newView reads a store through a cache of its own. Entries come in key order,
// or for a TimeWindow store in time order.
func newView[K, V, S any](keys serde.Serde[K], values serde.Serde[S], convert func(topic string, slot state.Slot[string], e *state.Entry[S]) (record.Record[K, V], error)) View[K, V] {
	return View[K, V]{Keys: keys, All: func(config state.Config) iter.Seq2[record.Record[K, V], error] {
		return func(yield func(record.Record[K, V], error) bool) {
			cache, err := state.OpenCache(config, values)
			if err != nil {
				yield(record.Record[K, V]{}, err)
				return
			}
			defer cache.Close()
			Records(cache.Scan(state.Span{Open: true}), func(e *state.Entry[S]) (record.Record[K, V], error) {
				return convert(config.Changelog, cache.Slot(e), e)
			})(yield)
		}
	}}
}

// KeyValueView reads a key-value store.
func KeyValueView[K, V any](name string, s codec.Serdes[K, V]) View[K, V] {
	return newView(s.Key, s.Value, func(topic string, slot state.Slot[string], e *state.Entry[V]) (record.Record[K, V], error) {
		key, err := NewKeys(s.Key, name, topic).Decode(slot.Key)
		return record.Record[K, V]{Key: key, Value: e.Value, Time: timing.Time(e.Time)}, err
	})
}

// VersionedView reads every version that a versioned store still has.
func VersionedView[K, V any](name string, s codec.Serdes[K, V]) View[K, V] {
	return newView(s.Key, state.VersionSerde(s.Value), func(topic string, slot state.Slot[string], e *state.Entry[state.Version[V]]) (record.Record[K, V], error) {
		key, err := NewKeys(s.Key, name, topic).Decode(slot.Key)
		return record.Record[K, V]{Key: key, Value: e.Value.Value, Time: timing.Time(e.Time), NoValue: e.Value.Deleted}, err
	})
}

// WindowView reads a window or session store.
func WindowView[K, V any](name string, s codec.Serdes[K, V], windows *timing.Windows) View[window.Key[K], V] {
	return newView(serde.SessionWindowed(s.Key), s.Value, func(topic string, slot state.Slot[string], e *state.Entry[V]) (record.Record[window.Key[K], V], error) {
		key, err := NewKeys(s.Key, name, topic).Decode(slot.Key)
		return record.Record[window.Key[K], V]{Key: WindowKey(key, slot, windows), Value: e.Value, Time: timing.Time(e.Time)}, err
	})
}

// WindowKey returns the windowed key of a slot whose key decodes to key.
func WindowKey[K any](key K, slot state.Slot[string], windows *timing.Windows) window.Key[K] {
	if windows.Kind == timing.Session {
		return window.Key[K]{Key: key, Start: timing.Time(slot.Sub), End: timing.Time(slot.At)}
	}
	return window.Key[K]{Key: key, Start: timing.Time(slot.At), End: timing.Time(windows.End(slot.At))}
}
