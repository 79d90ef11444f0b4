// Package repartitioned holds the options of the internal topic that moves
// records to their key's partition before a grouping or a join.
package repartitioned

import (
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/serde"
)

type options[K, V any] = spec.Sealed[option.Repartition[K, V]]

// Repartitioned says how to repartition. Its methods return changed copies.
type Repartitioned[K, V any] struct{ options[K, V] }

// With uses these serdes from here on. A nil one stands for the serde that the
// stream carries.
func With[K, V any](key serde.Serde[K], value serde.Serde[V]) Repartitioned[K, V] {
	return Repartitioned[K, V]{}.with(func(o *option.Repartition[K, V]) { o.Key, o.Value = key, value })
}

func (r Repartitioned[K, V]) with(change func(*option.Repartition[K, V])) Repartitioned[K, V] {
	o := spec.Open(r)
	change(&o)
	return Repartitioned[K, V]{spec.Seal(o)}
}

// WithName calls the topic <application>-<name>-repartition, instead of naming
// it after the operator that needs it.
func (r Repartitioned[K, V]) WithName(name string) Repartitioned[K, V] {
	return r.with(func(o *option.Repartition[K, V]) { o.Name = name })
}

// WithPartitions repartitions into this many partitions, even if the key has
// not changed. The default is the count of what it joins, else of its input.
func (r Repartitioned[K, V]) WithPartitions(count int32) Repartitioned[K, V] {
	return r.with(func(o *option.Repartition[K, V]) { o.Partitions = &count })
}

// WithStreamPartitioner repartitions by choose, even if the key has not changed.
func (r Repartitioned[K, V]) WithStreamPartitioner(choose partitioner.StreamPartitioner[K, V]) Repartitioned[K, V] {
	return r.with(func(o *option.Repartition[K, V]) { o.Partitioner = choose })
}
