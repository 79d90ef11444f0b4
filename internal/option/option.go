// Package option is the contents of the public option types.
package option

import (
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

// Source is inside consumed.Consumed.
type Source[K, V any] struct {
	codec.Serdes[K, V]
	Timestamp, Due func(record.Record[K, V]) time.Time
	FutureLimit    *time.Duration
	Placement      partitioner.Placement
	Policy         *Policy
}

// Sink is inside produced.Produced.
type Sink[K, V any] struct {
	codec.Serdes[K, V]
	Partitioner partitioner.StreamPartitioner[K, V]
}

// Repartition is inside repartitioned.Repartitioned.
type Repartition[K, V any] struct {
	Sink[K, V]
	Name       string
	Partitions *int32
}

// Store is inside materialized.Materialized.
type Store[V any] struct {
	Name      string
	Serde     serde.Serde[V]
	InMemory  bool
	Retention time.Duration
	History   *time.Duration
}

// Policy is inside processor.ErrorPolicy. The zero Policy fails.
type Policy struct {
	Action Action
	// DeadLetters is the topic of the DeadLetter action.
	DeadLetters string
	// Delays are the waits before each retry, which come before the action.
	Delays []time.Duration
	Err    error
}

// Action is what finally becomes of a failed record.
type Action uint8

// The actions.
const (
	Fail Action = iota
	Skip
	DeadLetter
)
