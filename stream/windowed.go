package stream

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/sealed"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/window"
)

// TimeWindowed is a grouped stream cut into tumbling, hopping, sliding or
// calendar windows. In its methods WK is always window.Key[K], and is inferred.
type TimeWindowed[K, V any] struct {
	_   [0]*func(K, V)
	def *windowedDef
}

// WindowedBy aggregates each window of each key on its own.
func (g Grouped[K, V]) WindowedBy(windows window.Windows) TimeWindowed[K, V] {
	return TimeWindowed[K, V]{def: g.def.timeWindows(windows)}
}

// EmitFinal emits each window once, when it closes, instead of at every update.
func (w TimeWindowed[K, V]) EmitFinal() TimeWindowed[K, V] {
	return TimeWindowed[K, V]{def: w.def.emitFinal()}
}

// Late returns the records that came when all their windows had closed, once
// for each aggregation of these windows. They are counted as dropped all the same.
// A sliding window that a later record opens may still take one in. Written to a topic whose
// retention would soon delete it, one is stamped with the present, as those of Future are.
func (w TimeWindowed[K, V]) Late() Stream[K, V] {
	return Stream[K, V]{def: w.def.lateRecords()}
}

// Count counts each window's records.
func (w TimeWindowed[K, V]) Count[M materialized.Store[int64], WK window.Key[K]](store M) Table[WK, int64] {
	return Table[WK, int64]{def: w.def.aggregate(counting(), codec.WindowKeysOf[K](), storeOf[int64](store))}
}

// Reduce combines each window's values, starting from its first.
func (w TimeWindowed[K, V]) Reduce[M materialized.Store[V], WK window.Key[K]](combine func(V, V) V, store M) Table[WK, V] {
	kind := &aggregateKind{name: "Reduce", add: adder(combine)}
	return Table[WK, V]{def: w.def.aggregate(kind, codec.WindowKeysOf[K](), storeOf[V](store))}
}

// Aggregate adds each window's values to an aggregate that starts as the zero value.
func (w TimeWindowed[K, V]) Aggregate[A any, WK window.Key[K]](add func(A, V) A, store materialized.Materialized[A]) Table[WK, A] {
	kind := &aggregateKind{name: "Aggregate", values: slot.TypeOf[A](), add: adder(add)}
	return Table[WK, A]{def: w.def.aggregate(kind, codec.WindowKeysOf[K](), sealed.Unwrap(store))}
}

// Fold is Aggregate in full, as Grouped.Fold is.
func (w TimeWindowed[K, V]) Fold[A any, WK window.Key[K]](
	first func(K) A, add func(K, A, V) (A, bool), store materialized.Materialized[A],
) Table[WK, A] {
	kind := &aggregateKind{name: "Fold", values: slot.TypeOf[A](), first: initializer(first), add: folder(add)}
	return Table[WK, A]{def: w.def.aggregate(kind, codec.WindowKeysOf[K](), sealed.Unwrap(store))}
}

// TimeWindowedCogroup is a cogroup cut into windows. All its streams share one clock.
type TimeWindowedCogroup[K, A any] struct {
	_   [0]func(K, A)
	def *windowedDef
}

// WindowedBy aggregates each window of each key on its own.
func (g Cogrouped[K, A]) WindowedBy(windows window.Windows) TimeWindowedCogroup[K, A] {
	return TimeWindowedCogroup[K, A]{def: g.def.timeWindows(windows)}
}

// EmitFinal emits each window once, when it closes, instead of at every update.
func (w TimeWindowedCogroup[K, A]) EmitFinal() TimeWindowedCogroup[K, A] {
	return TimeWindowedCogroup[K, A]{def: w.def.emitFinal()}
}

// Late returns the late records of one of the cogroup's streams.
func (w TimeWindowedCogroup[K, A]) Late[V any](of Grouped[K, V]) Stream[K, V] {
	return Stream[K, V]{def: w.def.lateRecordsOf(of.def)}
}

// Aggregate returns the table of each window's aggregate.
func (w TimeWindowedCogroup[K, A]) Aggregate[WK window.Key[K]](store materialized.Materialized[A]) Table[WK, A] {
	return Table[WK, A]{def: w.def.aggregateCogroup(nil, codec.WindowKeysOf[K](), sealed.Unwrap(store))}
}

//go:noinline
func (g *groupedDef) timeWindows(windows window.Windows) *windowedDef {
	return g.windowedBy("WindowedBy", windows)
}

//go:noinline
func (a *aggregationDef) timeWindows(windows window.Windows) *windowedDef {
	return a.windowedBy("WindowedBy", windows)
}
