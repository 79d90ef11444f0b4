package upgrade

import (
	"fmt"
	"slices"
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
	limits    []limit
	// own and dealt have the greatest event time so far in each old and new partition.
	own   map[wire.TopicPartition]int64
	dealt map[int32]int64
	// found is the refusal for the first such record.
	found error
}

// newOvertaking returns nil if no record of an input can become late so.
func (m *move) newOvertaking(source *graph.Node) *overtaking {
	options, topic, limits := source.Source.Options, source.Source.Topic, m.limitsAfter(source)
	if options.Timestamp == nil || len(limits) == 0 {
		return nil
	}
	return &overtaking{
		calls: m.calls, subject: topicNamed(topic), eventTime: operator.EventTimes(options, topic, m.Now, &m.calls.signal),
		limits: limits, own: map[wire.TopicPartition]int64{}, dealt: map[int32]int64{},
	}
}

// limit returns the event time from which an operator finds a record of another time late.
type limit func(at int64) int64

func after(allowance int64) limit { return func(at int64) int64 { return at + allowance } }

func closingOf(w *timing.Windows) limit {
	lag := w.Grace + w.Wait() + w.KeyLag
	if w.Kind == timing.Sliding || w.Kind == timing.Session {
		return after(lag)
	}
	return func(at int64) int64 { return w.EndAfter(at) + lag }
}

// limitsAfter returns those of the windows, joins and retentions that a source's records meet.
func (m *move) limitsAfter(source *graph.Node) (limits []limit) {
	for _, n := range m.Graph.Downstream(source) {
		for _, store := range n.Stores {
			switch {
			case store.Versioned:
				limits = append(limits, after(store.Retention+1))
			case store.Retention > 0:
				limits = append(limits, after(store.Retention))
			case n.Grace == nil:
			case store.Windows != nil:
				limits = append(limits, closingOf(store.Windows))
			case n.Stores[0].Windows == nil: // a join
				limits = append(limits, after(*n.Grace+1))
			}
		}
	}
	return limits
}

// note is shown each record of a forwarded topic, as it goes from one partition to another.
func (o *overtaking) note(from wire.TopicPartition, rec *wire.Record, to int32) error {
	if o == nil || rec.Value == nil { // a tombstone takes its partition's time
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
	own, dealt := o.own[from], o.dealt[to]
	isPassed := func(lateFrom limit) bool { return own < lateFrom(at) && lateFrom(at) <= dealt }
	if o.found == nil && slices.ContainsFunc(o.limits, isPassed) {
		o.found = refusal(fmt.Errorf("%s: its unread records are up to different event times in different partitions, and together some would be late, "+
			"as one of %s would follow one of %s. %s", o.subject, timing.Time(at).Format(time.RFC3339Nano), timing.Time(dealt).Format(time.RFC3339Nano), drainFirst))
	}
	o.own[from], o.dealt[to] = max(own, at), max(dealt, at)
	return nil
}
