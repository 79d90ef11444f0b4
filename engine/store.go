package engine

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/window"
)

// Store reads the committed rows of a table, an aggregation or a processor's
// key-value or versioned store. It is safe for concurrent use, and lasts through rebalances.
type Store[K, V any] struct {
	_      [0]*func(K, V)
	reader reader
}

// Store returns the reader of a store that has no windows. It can be called before Run.
func (a *App) Store[K, V any](name string) (*Store[K, V], error) {
	r, err := a.typedReader(name, slot.TypeOf[K](), slot.TypeOf[V](), false)
	if err != nil {
		return nil, err
	}
	return &Store[K, V]{reader: r}, nil
}

// Get returns key's value. Its error is an *ElsewhereError if another instance
// has the key, and matches ErrStateUnavailable while none can answer.
func (s *Store[K, V]) Get(ctx context.Context, key K) (value V, found bool, err error) {
	found, _, err = s.reader.get(ctx, lookup{key: &key}, &value)
	return value, found, err
}

// GetStale is Get, but a standby on this instance answers for a task that is elsewhere or not ready.
// The answer then has all that was committed stale ago. stale is 0 if the task itself has answered.
func (s *Store[K, V]) GetStale(ctx context.Context, key K) (value V, found bool, stale time.Duration, err error) {
	found, stale, err = s.reader.get(ctx, lookup{key: &key, stale: true}, &value)
	return value, found, stale, err
}

// All yields the rows of this instance's partitions, each partition's ordered by
// their keys' bytes. It is no snapshot. A versioned store yields every version.
// It ends with ErrStateUnavailable at a partition that is restoring or has left.
func (s *Store[K, V]) All(ctx context.Context) iter.Seq2[record.Record[K, V], error] {
	return codec.TypedSeq[K, V](s.reader.all(ctx))
}

// Owner returns the instance that has key, whether it is ready or not. It fails
// if the key does not tell its partition, as behind a custom StreamPartitioner.
func (s *Store[K, V]) Owner(ctx context.Context, key K) (Owner, error) {
	return s.reader.owner(ctx, &key)
}

// WindowStore reads the committed windows or sessions of an aggregation or a
// processor's store. It is safe for concurrent use, and lasts through rebalances.
//
// An aggregation forgets a window when it closes, unless it is materialized KeepAfterClose.
type WindowStore[K, V any] struct {
	_      [0]*func(K, V)
	reader reader
}

// WindowStore returns the reader of a window or session store, whose keys are
// window.Key[K]. It can be called before Run.
func (a *App) WindowStore[K, V any](name string) (*WindowStore[K, V], error) {
	r, err := a.typedReader(name, slot.TypeOf[K](), slot.TypeOf[V](), true)
	if err != nil {
		return nil, err
	}
	return &WindowStore[K, V]{reader: r}, nil
}

// During returns key's windows that overlap the times from one to another, both
// included, oldest first. A zero time sets no bound. Its errors are those of Store.Get.
func (s *WindowStore[K, V]) During(ctx context.Context, key K, from, to time.Time) ([]record.Record[window.Key[K], V], error) {
	windows, _, err := s.during(ctx, lookup{key: &key, from: from, to: to})
	return windows, err
}

// DuringStale is to During what Store.GetStale is to Get.
func (s *WindowStore[K, V]) DuringStale(ctx context.Context, key K, from, to time.Time,
) (windows []record.Record[window.Key[K], V], stale time.Duration, err error) {
	return s.during(ctx, lookup{key: &key, from: from, to: to, stale: true})
}

func (s *WindowStore[K, V]) during(ctx context.Context, l lookup) (windows []record.Record[window.Key[K], V], stale time.Duration, err error) {
	l.limit = math.MaxInt
	f, err := s.reader.find(ctx, l)
	for i := range f.entries {
		windows = append(windows, codec.Typed[window.Key[K], V](&f.entries[i].Record))
	}
	return windows, f.stale, err
}

// All yields the windows of this instance's partitions. It is as Store.All.
func (s *WindowStore[K, V]) All(ctx context.Context) iter.Seq2[record.Record[window.Key[K], V], error] {
	return codec.TypedSeq[window.Key[K], V](s.reader.all(ctx))
}

// Owner returns the instance that has key's windows. It is as Store.Owner.
func (s *WindowStore[K, V]) Owner(ctx context.Context, key K) (Owner, error) {
	return s.reader.owner(ctx, &key)
}

func (a *App) typedReader(name string, key, value *slot.Type, windowed bool) (reader, error) {
	store, err := a.stores.Find(name)
	switch {
	case err != nil:
	case windowed && store.Windows == nil:
		err = fmt.Errorf("store %q has no windows: read it with Store", name)
	case !windowed && store.Windows != nil:
		err = fmt.Errorf("store %q has windows: read it with WindowStore", name)
	default:
		err = store.Expect(store.Key.Go, key.Go, value.Go)
	}
	return reader{a, store}, err
}
