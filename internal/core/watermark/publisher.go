package watermark

import (
	"github.com/freshet-go/freshet/internal/core/outbox"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// idleAfter is how long a task must have sent nothing to a repartition topic before it says that it is idle.
const idleAfter = 1000

// Publisher writes a task's watermark into one repartition topic.
type Publisher struct {
	// Spacing is the least wall time between markers.
	Spacing int64
	// Limited is whether anything downstream waits on the event time reached.
	Limited bool
	// Heartbeat is the wall time after which a marker is repeated, if Spacing allows.
	Heartbeat int64
	// Wide is whether the topic IsWide.
	Wide bool

	clocks    *Clocks
	upstream  *Upstream
	topic     *outbox.Topic
	partition int32
	// newest is the greatest timestamp sent, a committed counter.
	newest *int64
	// lastRecord is the wall time of the last record sent, or of the task's start.
	lastRecord int64
	last       marker
	// forced makes the next commit publish, changed or not.
	forced bool
}

// NewPublisher returns the publisher of the task with this partition number.
func NewPublisher(clocks *Clocks, upstream *Upstream, topic *outbox.Topic, partition int32, newest *int64) *Publisher {
	now := *clocks.WallTime
	return &Publisher{
		Heartbeat: idleAfter, clocks: clocks, upstream: upstream, topic: topic, partition: partition,
		newest: newest, lastRecord: now, last: marker{sent: now}, forced: true,
	}
}

// Spacing keeps a topic to 5,000 markers a second.
func Spacing(writers, partitions int32) int64 {
	if IsWide(writers, partitions) {
		return int64(writers) / 5
	}
	return int64(writers) * int64(partitions) / 5
}

// OnRecord notes that a record with this timestamp goes to the topic.
func (p *Publisher) OnRecord(timestamp int64) {
	p.clocks.Journal.Raise(p.newest, timestamp)
	p.clocks.Journal.Raise(&p.lastRecord, *p.clocks.WallTime)
}

// NextHeartbeat is when a marker is due again, changed or not: a reader that
// restarts has forgotten the last, and idleness counts only while it is renewed.
// All tasks beat together, so that one commit serves them.
func (p *Publisher) NextHeartbeat() int64 {
	period := max(p.Heartbeat, 5*p.Spacing)
	after := p.last.sent
	if p.last.idle {
		// The next marker lets readers pass this writer by. If the last was itself delayed, a beat
		// is skipped, so that input which is merely slow to arrive still has about a period to do so.
		after += period - period/10
	}
	return (after/period + 1) * period
}

// Force has the next commit publish, however recently one did.
func (p *Publisher) Force() { p.forced = true }

// Finished reports whether the last marker said that a bounded run has had its last record.
func (p *Publisher) Finished() bool { return p.last.finished }

// Due reports whether there is a marker to write at a wall time, which takes a commit.
func (p *Publisher) Due(now int64) bool { return p.due(p.current(now)) }

func (p *Publisher) current(now int64) marker {
	mark := p.upstream.Watermark()
	drained := !p.clocks.unfinished && (!p.clocks.CloseAtEnd || mark.Buffered == timing.Never)
	return marker{
		writer:   p.partition,
		time:     min(*p.newest, mark.Low, mark.Buffered),
		buffered: mark.Buffered,
		caughtUp: mark.CaughtUp,
		sent:     now,
		idle:     now-p.lastRecord >= idleAfter,
		finished: mark.Finished && drained,
	}
}

func (p *Publisher) due(m marker) bool {
	now := m.sent
	switch {
	case p.forced || now >= p.NextHeartbeat() || now < p.last.sent || m.finished != p.last.finished:
		return true
	case m.buffered < p.last.buffered, p.last.idle && !m.idle:
		return true // the last marker promises more than is now true
	default:
		return p.Limited && m.time > p.last.time && now >= p.last.sent+p.Spacing
	}
}

// Publish writes a marker to every partition, if one is due. That for a wide topic's board
// is returned instead, as it must not be seen before the records in the other partitions.
func (p *Publisher) Publish() (trailing []wire.Batch, err error) {
	m := p.current(*p.clocks.WallTime)
	if !p.due(m) {
		return nil, nil
	}
	hold := p.upstream.hold()
	m.live = m.sent < hold.liveUntil || hold == Hold{} && m.buffered == timing.Never
	rec := m.record()
	p.last = m
	p.forced = false
	if p.Wide {
		board := wire.TopicPartition{Topic: p.topic.Name, Partition: p.topic.Partitions - 1}
		return []wire.Batch{{TopicPartition: board, Records: []wire.Record{rec}}}, nil
	}
	for partition := range p.topic.Partitions {
		if err := p.topic.Send(partition, &rec); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
