// Package produced holds the options of a sink topic.
package produced

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/serde"
)

type options[K, V any] = spec.Sealed[option.Sink[K, V]]

// Produced says how to write a topic. Its methods return changed copies.
type Produced[K, V any] struct{ options[K, V] }

// With writes keys and values with these serdes. A nil one stands for the
// serde that the stream carries.
func With[K, V any](key serde.Serde[K], value serde.Serde[V]) Produced[K, V] {
	return Produced[K, V]{spec.Seal(option.Sink[K, V]{Serdes: codec.Serdes[K, V]{Key: key, Value: value}})}
}

// WithStreamPartitioner chooses each record's partitions. Without one, records
// go by the murmur2 hash of their key, less its window if it has one.
func (p Produced[K, V]) WithStreamPartitioner(choose partitioner.StreamPartitioner[K, V]) Produced[K, V] {
	o := spec.Open(p)
	o.Partitioner = choose
	return Produced[K, V]{spec.Seal(o)}
}
