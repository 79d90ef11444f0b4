package stream

import (
	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

// SessionWindowed is a grouped stream cut into sessions. A record that extends
// or joins sessions deletes them and makes a new one: merge folds each into a
// first aggregate, oldest first, and then the record is added.
//
// In its methods WK is always window.Key[K], and is inferred.
type SessionWindowed[K, V any] struct {
	grouped Grouped[K, V]
	windows *windowing
	final   bool
}

// WindowedBySession aggregates each session of each key on its own.
func (g Grouped[K, V]) WindowedBySession(sessions window.Sessions) SessionWindowed[K, V] {
	return SessionWindowed[K, V]{grouped: g, windows: g.stream.b.at("WindowedBySession").window(spec.Open(sessions))}
}

// EmitFinal emits each session once, when it closes, and no deletions.
func (w SessionWindowed[K, V]) EmitFinal() SessionWindowed[K, V] {
	w.final = true
	return w
}

// Late returns the records whose session would have closed already, once for
// each aggregation of these sessions. They are counted as dropped all the same.
func (w SessionWindowed[K, V]) Late() Stream[K, V] { return w.grouped.lateRecords(w.windows) }

// Count counts each session's records.
func (w SessionWindowed[K, V]) Count[M materialized.Store[int64], WK window.Key[K]](store M) Table[WK, int64] {
	sum := func(into int64, _ bool, from int64) int64 { return into + from }
	return counting(w.grouped).aggregateWindows[WK](w.grouped.stream.b.at("Count"), w.windows, w.final, sum, withSerde(store, serde.Int64()))
}

// Reduce combines each session's values, and sessions with each other.
func (w SessionWindowed[K, V]) Reduce[M materialized.Store[V], WK window.Key[K]](combine func(V, V) V, store M) Table[WK, V] {
	c := w.grouped.stream.b.at("Reduce")
	merge := func(into V, begun bool, from V) V { return reduce(combine, into, begun, from) }
	return reducing(w.grouped, c, combine).aggregateWindows[WK](c, w.windows, w.final, merge, withSerde(store, w.grouped.stream.serdes.Value))
}

// Aggregate adds each session's values to an aggregate that starts as the zero value.
func (w SessionWindowed[K, V]) Aggregate[A any, WK window.Key[K]](add func(A, V) A, merge func(A, A) A, store materialized.Materialized[A]) Table[WK, A] {
	c := w.grouped.stream.b.at("Aggregate")
	return w.grouped.adding(c, add).aggregateWindows[WK](c, w.windows, w.final, c.merging(merge), spec.Open(store))
}

// Fold is Aggregate in full, as Grouped.Fold is.
func (w SessionWindowed[K, V]) Fold[A any, WK window.Key[K]](first func(K) A, add func(K, A, V) (A, bool), merge func(A, A) A, store materialized.Materialized[A]) Table[WK, A] {
	c := w.grouped.stream.b.at("Fold")
	return w.grouped.folding(c, first, add).aggregateWindows[WK](c, w.windows, w.final, c.merging(merge), spec.Open(store))
}

func (c call) merging[A any](merge func(A, A) A) func(A, bool, A) A {
	c.needFuncs(merge)
	return func(into A, _ bool, from A) A { return merge(into, from) }
}

// SessionWindowedCogroup is a cogroup cut into sessions. All its streams share one clock.
type SessionWindowedCogroup[K, A any] struct {
	cogrouped Cogrouped[K, A]
	windows   *windowing
	final     bool
}

// WindowedBySession aggregates each session of each key on its own.
func (g Cogrouped[K, A]) WindowedBySession(sessions window.Sessions) SessionWindowedCogroup[K, A] {
	return SessionWindowedCogroup[K, A]{cogrouped: g, windows: g.b.at("WindowedBySession").window(spec.Open(sessions))}
}

// EmitFinal emits each session once, when it closes, and no deletions.
func (w SessionWindowedCogroup[K, A]) EmitFinal() SessionWindowedCogroup[K, A] {
	w.final = true
	return w
}

// Late returns the late records of one of the cogroup's streams.
func (w SessionWindowedCogroup[K, A]) Late[V any](of Grouped[K, V]) Stream[K, V] {
	return w.cogrouped.lateRecords(of, w.windows)
}

// Aggregate returns the table of each session's aggregate, merged as SessionWindowed's are.
func (w SessionWindowedCogroup[K, A]) Aggregate[WK window.Key[K]](merge func(A, A) A, store materialized.Materialized[A]) Table[WK, A] {
	c := w.cogrouped.b.at("Aggregate")
	return w.cogrouped.aggregateWindows[WK](c, w.windows, w.final, c.merging(merge), spec.Open(store))
}
