package upgrade

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// starting returns the sources that are read for the first time, and not from their beginning.
func (u *Upgrade) starting() []*graph.Node {
	return slices.DeleteFunc(u.sources(), func(n *graph.Node) bool {
		return !n.Source.IsNamed() || u.startOf(n) == nil || u.hasRead(n.Source.Topic)
	})
}

// startOf returns a source's starting point. A replay reads tables whole, as any of their rows may be joined.
func (u *Upgrade) startOf(source *graph.Node) *option.Start {
	if u.replays() && !source.Source.Table {
		return &option.Start{Time: timing.Time(u.ledger.Replay.From)}
	}
	return source.Source.Options.Start
}

// replays reports whether a replay has yet to begin. The first description that is recorded ends that.
func (u *Upgrade) replays() bool { return u.ledger.Replay != nil && u.ledger.Topology == nil }

func (u *Upgrade) hasRead(topic string) bool {
	for tp := range u.offsets {
		if tp.Topic == topic {
			return true
		}
	}
	_, wasInput := u.last.Inputs[topic]
	_, hasStart := u.ledger.Start(topic)
	return wasInput || !u.wasReset && (hasStart || u.ledger.HasRead(topic))
}

func (u *Upgrade) checkStarts() {
	for _, source := range u.starting() {
		subject, start := topicNamed(source.Source.Topic), u.startOf(source)
		from := start.Time.UTC().Format(time.RFC3339Nano)
		switch {
		case start.AtEnd:
			u.find(Create, subject, "it is read from its end")
		case start.Time.UnixMilli() > u.Now:
			u.find(Refuse, subject, "its start time, %s, is in the future: give one in the past, or start at the end", from)
		default:
			u.find(Create, subject, "it is read from %s", from)
		}
		for _, n := range u.Graph.Downstream(source) {
			if len(n.Stores) > 0 && n.Stores[0].Queryable && n.WholeAfter == nil && u.created[n.Stores[0].Name] {
				u.find(Warn, storeNamed(n.Stores[0].Name), "it has no window, and gets only the records of %s from their starting point on", subject)
			}
		}
	}
}

// proposeStarts returns the entries that fix where the new sources begin.
func (u *Upgrade) proposeStarts() (entries []wire.Record) {
	for _, source := range u.starting() {
		topic := source.Source.Topic
		entries = append(entries, u.startIn(source, topic).Record(topic, rand.Text()))
	}
	return append(entries, u.proposeMatchedStarts()...)
}

// startIn finds a source's starting point in a topic that it reads.
func (u *Upgrade) startIn(source *graph.Node, topic string) ledger.Start {
	start, from := ledger.Start{Topic: u.topic(topic).ID}, u.startOf(source)
	for tp := range u.partitions(topic) {
		start.Offsets = append(start.Offsets, u.offsetOf(tp, from))
	}
	if slices.ContainsFunc(u.Graph.Downstream(source), func(n *graph.Node) bool { return n.WholeAfter != nil }) {
		start.WholeFrom = u.wholeFrom(source, topic, from, start.Offsets)
	}
	return start
}

func (u *Upgrade) offsetOf(tp wire.TopicPartition, start *option.Start) int64 {
	end := u.extent(tp).High // asked first, so that what is written meanwhile is not passed over
	if start.AtEnd || u.err != nil {
		return end
	}
	offset, err := u.cluster.OffsetAt(u.ctx, tp, start.Time.UnixMilli())
	if u.fail(err); offset < 0 {
		return end
	}
	return offset
}

// wholeFrom returns an event time after those of the records that come before the starting offsets.
func (u *Upgrade) wholeFrom(source *graph.Node, topic string, start *option.Start, offsets []int64) (from int64) {
	// Event time can be any function of a record, so only the records themselves can tell.
	const tail = 10_000
	options := source.Source.Options
	subject, eventTime := topicNamed(topic), operator.EventTimes(options, topic, u.Now, &u.calls.signal)
	latest := func(tp wire.TopicPartition, first, end int64, most int) (latest int64) {
		latest = timing.Unknown
		for rec := range u.read(tp, first, end) {
			u.fail(u.calls.run(&subject, func() error {
				at, hasTime, err := eventTime(rec)
				if hasTime {
					latest = max(latest, at)
				}
				return err
			}))
			if most--; most == 0 {
				break
			}
		}
		return latest
	}
	passesOver, afterDeleted := false, int64(0)
	for tp := range u.partitions(topic) {
		log, offset := u.extent(tp), offsets[tp.Partition]
		switch {
		case offset > log.Start && !start.AtEnd && options.Timestamp == nil:
			passesOver = true
			from = start.Time.UnixMilli()
		case offset > log.Start:
			passesOver = true
			from = max(from, latest(tp, max(log.Start, offset-tail), offset, tail)+1)
		case log.Start > 0:
			afterDeleted = max(afterDeleted, latest(tp, offset, log.High, 1))
		}
	}
	if !passesOver {
		return afterDeleted // retention has gone past the starting point
	}
	return from
}
