// Package partitioner decides which partition a record goes to.
package partitioner

import (
	"slices"

	"github.com/freshet-go/freshet/record"
)

// StreamPartitioner chooses partitions for the records of a sink or a
// repartition. It must be safe for concurrent use.
type StreamPartitioner[K, V any] interface {
	Partitions(topic string, rec record.Record[K, V], numPartitions int32) Choice
}

// Func is a StreamPartitioner made of one function.
type Func[K, V any] func(topic string, rec record.Record[K, V], numPartitions int32) Choice

// Partitions calls f.
func (f Func[K, V]) Partitions(topic string, rec record.Record[K, V], numPartitions int32) Choice {
	return f(topic, rec, numPartitions)
}

// Choice is a partitioner's answer. The zero Choice is Default.
type Choice struct {
	several []int32
	err     error
	one     int32
	kind    choiceKind
}

type choiceKind uint8

const (
	byDefault choiceKind = iota
	one
	several
)

// Default leaves the record where Java's producer would put it: by the murmur2
// hash of its key, or spread over the partitions if it has none.
func Default() Choice { return Choice{} }

// One sends the record to one partition. It allocates nothing.
func One(partition int32) Choice { return Choice{kind: one, one: partition} }

// Several sends one copy of the record to each distinct partition given.
func Several(partitions ...int32) Choice {
	return Choice{kind: several, several: slices.Compact(slices.Sorted(slices.Values(partitions)))}
}

// None drops the record, and counts it.
func None() Choice { return Choice{kind: several} }

// Failed says that no choice can be made. The record goes to the error policy.
func Failed(err error) Choice { return Choice{kind: several, err: err} }

// IsDefault reports whether c leaves the record to the default placement.
func (c Choice) IsDefault() bool { return c.kind == byDefault }

// Err returns the error given to Failed.
func (c Choice) Err() error { return c.err }

// AppendTo appends the chosen partitions to dst, in ascending order.
func (c Choice) AppendTo(dst []int32) []int32 {
	if c.kind == one {
		return append(dst, c.one)
	}
	return append(dst, c.several...)
}
