// Package wire holds the untyped records and batches that pass between the
// task core and whatever feeds it. All times are Unix milliseconds.
package wire

import (
	"errors"
	"fmt"

	"github.com/freshet-go/freshet/record"
)

// TopicPartition names one partition of one topic.
type TopicPartition struct {
	Topic     string
	Partition int32
}

func (tp TopicPartition) String() string {
	return fmt.Sprintf("topic %q partition %d", tp.Topic, tp.Partition)
}

// Record is a record as Kafka holds it. A nil Key or Value is null; an empty
// one is not. Nobody changes its bytes once it is in a Fetched or a Batch.
type Record struct {
	Key, Value []byte
	Headers    record.Headers
	Time       int64
	// Offset is set on fetched records only.
	Offset int64
}

// Size is an upper bound of the record's size inside a Kafka batch.
func (r *Record) Size() int {
	const recordFraming, headerFraming = 36, 10
	size := recordFraming + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}

// BatchFraming is the size of a Kafka batch that holds no record.
const BatchFraming = 61

// Fetched is what one fetch learned about one partition. It may be empty: the
// offsets alone tell a reader that it has caught up.
type Fetched struct {
	TopicPartition
	// Records are committed data records, in order, without markers.
	Records []Record
	// Recycle, if set, may be called once by a reader that has done with Records. Their bytes stay valid.
	Recycle func()
	// Next is the offset to read next. It passes markers, aborted records and gaps.
	Next int64
	// Epoch is that of the leader whose log was read.
	Epoch Epoch
	// Start, Stable and High are the log start, last stable offset and high watermark.
	Start, Stable, High int64
	// AsOf is a wall time at which the log had not yet grown past High.
	AsOf int64
}

// Batch is a run of records bound for one partition.
type Batch struct {
	TopicPartition
	Records []Record
}

// Offset is a position in a partition.
type Offset struct {
	Next int64
	// Epoch is that of a leader whose log reached the position.
	Epoch Epoch
	// Metadata is committed to the group with an input's offset.
	Metadata string
}

// Epoch tells a partition's leaders apart, so that a reader notices if a later one
// has lost records. It is Kafka's leader epoch plus one, and 0 if unknown.
type Epoch int32

// Extent is the range of offsets at which a partition can be read.
type Extent struct{ Start, High int64 }

// Holds reports whether a reader can resume at offset.
func (e Extent) Holds(offset int64) bool { return e.Start <= offset && offset <= e.High }

// TopicID is Kafka's identity for a topic. Re-creating a topic changes it.
type TopicID [16]byte

// TopicInfo is what a writer must know to send records that the broker will accept.
// A zero limit means that there is none.
type TopicInfo struct {
	ID         TopicID
	Partitions int32
	// MaxBatchBytes is the topic's max.message.bytes.
	MaxBatchBytes int
	// MaxBehind and MaxAhead bound a timestamp's distance from the wall clock.
	MaxBehind, MaxAhead int64
	// Retention is the age, by their own timestamps, at which the broker may delete records.
	Retention int64
	// Compacted topics refuse keyless records.
	Compacted bool
}

// ErrUnknownTopic is cluster.ErrUnknownTopic. It is defined here so that a topology's tests need not link TLS.
var ErrUnknownTopic = errors.New("the topic does not exist")
