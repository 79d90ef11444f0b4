package upgrade

import (
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// overtaking looks for an unread record that is in time in its own partition, and late among those of its new one. A backlog is merged
// by Kafka's timestamps, as that keeps each key's order, and an extractor's times can be in quite another.
type overtaking struct {
	calls     *calls
	subject   string
	eventTime func(*wire.Record) (int64, bool, error)
	allowance int64
	// own and dealt have the greatest event time so far in each old and new partition.
	own   map[wire.TopicPartition]int64
	dealt map[int32]int64
	// found is the refusal for the first such record.
	found error
}

// newOvertaking returns nil if no record of an input can become late so.
func (m *move) newOvertaking(source *graph.Node) *overtaking {
	options, topic, allowance := source.Source.Options, source.Source.Topic, m.allowance(source)
	if options.Timestamp == nil || allowance == timing.Never {
		return nil
	}
	return &overtaking{
		calls: m.calls, subject: topicNamed(topic), eventTime: operator.EventTimes(options, topic, m.Now, &m.calls.signal),
		allowance: allowance, own: map[wire.TopicPartition]int64{}, dealt: map[int32]int64{},
	}
}

// allowance returns the least grace or retention that a source's records meet.
func (m *move) allowance(source *graph.Node) int64 {
	least := int64(timing.Never)
	for _, n := range m.Graph.Downstream(source) {
		if n.Grace != nil {
			least = min(least, *n.Grace)
		}
		for _, store := range n.Stores {
			if store.Retention > 0 || store.Versioned {
				least = min(least, store.Retention)
			}
		}
	}
	return least
}

// note is shown each record of a forwarded topic, as it goes from one partition to another.
func (o *overtaking) note(from wire.TopicPartition, rec *wire.Record, to int32) error {
	if o == nil || o.found != nil || rec.Value == nil { // a tombstone takes its partition's time
		return nil
	}
	original, _, _ := operator.Unforwarded(rec)
	var at int64
	var hasTime bool
	err := o.calls.run(&o.subject, func() (err error) {
		at, hasTime, err = o.eventTime(&original)
		return err
	})
	if !hasTime {
		return err
	}
	if at >= o.own[from]-o.allowance && at < o.dealt[to]-o.allowance {
		o.found = refusal(fmt.Errorf("%s: its unread records are up to different event times in different partitions, and together some would be late, "+
			"as one of %s would follow one of %s. %s", o.subject, timing.Time(at).UTC().Format(time.RFC3339Nano), timing.Time(o.dealt[to]).UTC().Format(time.RFC3339Nano), drainFirst))
	}
	o.own[from], o.dealt[to] = max(o.own[from], at), max(o.dealt[to], at)
	return nil
}
