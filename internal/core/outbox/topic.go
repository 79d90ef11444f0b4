package outbox

import (
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Topic is a topic that the task writes.
type Topic struct {
	wire.TopicInfo
	Name string

	outbox *Outbox
	// partitions has all of them, from the first record on.
	partitions      []*partition
	kept, forgotten bool
}

// Forgotten reports whether the topic must be asked of the outbox again.
func (t *Topic) Forgotten() bool { return t.forgotten }

// MaxRecordBytes returns the size of the largest record that the topic accepts, or 0 if there is no limit.
func (t *Topic) MaxRecordBytes() int { return max(0, t.MaxBatchBytes-wire.BatchFraming) }

// Send queues a record. It refuses what the broker would, while the record that
// caused it can still be named and the error policy applied.
func (t *Topic) Send(partition int32, rec *wire.Record) error {
	size := rec.Size()
	if limit := t.MaxRecordBytes(); limit > 0 && size > limit {
		return fmt.Errorf("a record of %d bytes is too large for topic %q, which accepts %d: "+
			"make it smaller, or raise the topic's max.message.bytes", size, t.Name, limit)
	}
	if rec.Key == nil && t.Compacted {
		return fmt.Errorf("topic %q is compacted, so it refuses a record with no key", t.Name)
	}
	if !t.Accepts(rec.Time, *t.outbox.wallTime) {
		return t.timeError(rec.Time)
	}
	if partition < 0 || partition >= t.Partitions {
		return fmt.Errorf("topic %q has no partition %d", t.Name, partition)
	}
	if int(partition) >= len(t.partitions) {
		t.addPartitions()
	}
	t.outbox.add(t.partitions[partition], rec, size)
	return nil
}

func (t *Topic) addPartitions() {
	if len(t.partitions) == 0 {
		t.outbox.topics = append(t.outbox.topics, t)
	}
	for number := int32(len(t.partitions)); number < t.Partitions; number++ {
		added := new(partition)
		added.TopicPartition = wire.TopicPartition{Topic: t.Name, Partition: number}
		t.partitions = append(t.partitions, added)
	}
}

func (t *Topic) timeError(timestamp int64) error {
	if err := codec.CheckTime(timestamp); err != nil {
		return err
	}
	side, setting, limit := "behind", "before", t.MaxBehind
	if timestamp > *t.outbox.wallTime {
		side, setting, limit = "ahead of", "after", t.MaxAhead
	}
	return fmt.Errorf("topic %q refuses the timestamp %s, more than %v %s the clock: "+
		"fix the time, or raise the topic's message.timestamp.%s.max.ms",
		t.Name, timing.Time(timestamp).Format(time.RFC3339Nano), time.Duration(limit)*time.Millisecond, side, setting)
}

// AcceptableTime returns timestamp, or the wall time if the topic would refuse that.
func (t *Topic) AcceptableTime(timestamp int64) int64 {
	if t.Accepts(timestamp, *t.outbox.wallTime) {
		return timestamp
	}
	return *t.outbox.wallTime
}

// Preserve stamps a record that was set aside with the wall time, if the topic would refuse it or soon delete it.
func (t *Topic) Preserve(rec *wire.Record) {
	if now := *t.outbox.wallTime; !t.Keeps(rec.Time, now) {
		rec.Restamp(now)
	}
}
