// Package consumed holds the options of a source topic.
package consumed

import (
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

type options[K, V any] = spec.Sealed[option.Source[K, V]]

// Consumed says how to read a topic. Its methods return changed copies.
type Consumed[K, V any] struct{ options[K, V] }

// With reads keys and values with these serdes.
func With[K, V any](key serde.Serde[K], value serde.Serde[V]) Consumed[K, V] {
	return Consumed[K, V]{spec.Seal(option.Source[K, V]{Serdes: codec.Serdes[K, V]{Key: key, Value: value}})}
}

func (c Consumed[K, V]) with(change func(*option.Source[K, V])) Consumed[K, V] {
	o := spec.Open(c)
	change(&o)
	return Consumed[K, V]{spec.Seal(o)}
}

// WithTimestampExtractor takes event time from the record instead of from
// Kafka's timestamp, which the record given holds. A time before 1970, such as
// the zero time, fails the record. A tombstone gets, without a call, the
// greatest time before it in its partition.
func (c Consumed[K, V]) WithTimestampExtractor(extract func(record.Record[K, V]) time.Time) Consumed[K, V] {
	return c.with(func(o *option.Source[K, V]) { o.Timestamp = extract })
}

// WithFutureLimit sets aside each record whose event time is more than limit
// ahead of the wall clock or, with an extractor, of its Kafka timestamp. Such a
// record moves no clock. Stream.Future carries them.
func (c Consumed[K, V]) WithFutureLimit(limit time.Duration) Consumed[K, V] {
	return c.with(func(o *option.Source[K, V]) { o.FutureLimit = &limit })
}

// WithDueTime holds each record back until the wall time that due returns. The
// record stays uncommitted and its partition waits behind it; others go on.
func (c Consumed[K, V]) WithDueTime(due func(record.Record[K, V]) time.Time) Consumed[K, V] {
	return c.with(func(o *option.Source[K, V]) { o.Due = due })
}

// WithPlacement declares how the topic's writers place keys, if not by murmur2.
// Sampled keys are checked against it, and whatever joins this topic is
// repartitioned to follow it.
func (c Consumed[K, V]) WithPlacement(placement partitioner.Placement) Consumed[K, V] {
	return c.with(func(o *option.Source[K, V]) { o.Placement = placement })
}

// WithErrorPolicy says what becomes of a record of this topic that cannot be
// decoded, processed or written, on either side of a repartition.
func (c Consumed[K, V]) WithErrorPolicy(policy processor.ErrorPolicy) Consumed[K, V] {
	return c.with(func(o *option.Source[K, V]) { o.Policy = new(spec.Open(policy)) })
}
