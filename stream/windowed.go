package stream

import (
	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

// TimeWindowed is a grouped stream cut into tumbling, hopping, sliding or
// calendar windows. In its methods WK is always window.Key[K], and is inferred.
type TimeWindowed[K, V any] struct {
	grouped Grouped[K, V]
	windows *windowing
	final   bool
}

// WindowedBy aggregates each window of each key on its own.
func (g Grouped[K, V]) WindowedBy(windows window.Windows) TimeWindowed[K, V] {
	return TimeWindowed[K, V]{grouped: g, windows: g.stream.b.at("WindowedBy").window(spec.Open(windows))}
}

// EmitFinal emits each window once, when it closes, instead of at every update.
func (w TimeWindowed[K, V]) EmitFinal() TimeWindowed[K, V] {
	w.final = true
	return w
}

// Late returns the records that came when all their windows had closed, once
// for each aggregation of these windows. They are counted as dropped all the same.
// A sliding window that a later record opens may still take one in.
func (w TimeWindowed[K, V]) Late() Stream[K, V] { return w.grouped.lateRecords(w.windows) }

// Count counts each window's records.
func (w TimeWindowed[K, V]) Count[M materialized.Store[int64], WK window.Key[K]](store M) Table[WK, int64] {
	return counting(w.grouped).aggregateWindows[WK](w.grouped.stream.b.at("Count"), w.windows, w.final, nil, withSerde(store, serde.Int64()))
}

// Reduce combines each window's values, starting from its first.
func (w TimeWindowed[K, V]) Reduce[M materialized.Store[V], WK window.Key[K]](combine func(V, V) V, store M) Table[WK, V] {
	c := w.grouped.stream.b.at("Reduce")
	return reducing(w.grouped, c, combine).aggregateWindows[WK](c, w.windows, w.final, nil, withSerde(store, w.grouped.stream.serdes.Value))
}

// Aggregate adds each window's values to an aggregate that starts as the zero value.
func (w TimeWindowed[K, V]) Aggregate[A any, WK window.Key[K]](add func(A, V) A, store materialized.Materialized[A]) Table[WK, A] {
	c := w.grouped.stream.b.at("Aggregate")
	return w.grouped.adding(c, add).aggregateWindows[WK](c, w.windows, w.final, nil, spec.Open(store))
}

// Fold is Aggregate in full, as Grouped.Fold is.
func (w TimeWindowed[K, V]) Fold[A any, WK window.Key[K]](first func(K) A, add func(K, A, V) (A, bool), store materialized.Materialized[A]) Table[WK, A] {
	c := w.grouped.stream.b.at("Fold")
	return w.grouped.folding(c, first, add).aggregateWindows[WK](c, w.windows, w.final, nil, spec.Open(store))
}

// TimeWindowedCogroup is a cogroup cut into windows. All its streams share one clock.
type TimeWindowedCogroup[K, A any] struct {
	cogrouped Cogrouped[K, A]
	windows   *windowing
	final     bool
}

// WindowedBy aggregates each window of each key on its own.
func (g Cogrouped[K, A]) WindowedBy(windows window.Windows) TimeWindowedCogroup[K, A] {
	return TimeWindowedCogroup[K, A]{cogrouped: g, windows: g.b.at("WindowedBy").window(spec.Open(windows))}
}

// EmitFinal emits each window once, when it closes, instead of at every update.
func (w TimeWindowedCogroup[K, A]) EmitFinal() TimeWindowedCogroup[K, A] {
	w.final = true
	return w
}

// Late returns the late records of one of the cogroup's streams.
func (w TimeWindowedCogroup[K, A]) Late[V any](of Grouped[K, V]) Stream[K, V] {
	return w.cogrouped.lateRecords(of, w.windows)
}

// Aggregate returns the table of each window's aggregate.
func (w TimeWindowedCogroup[K, A]) Aggregate[WK window.Key[K]](store materialized.Materialized[A]) Table[WK, A] {
	return w.cogrouped.aggregateWindows[WK](w.cogrouped.b.at("Aggregate"), w.windows, w.final, nil, spec.Open(store))
}
