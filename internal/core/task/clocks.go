package task

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/timing"
)

// Clock is an operator's event time in one task.
type Clock struct {
	Node      *graph.Node
	Partition int32
	// Due is as in operator.Timing, and the others as in watermark.Reading.
	Time, Reach, Due, StuckFor int64

	// One of these is set if something holds it back: an operator in its task, or an internal topic with its slowest writer.
	buffer *graph.Node
	topic  string
	writer int32
}

// HeldBy says what holds the clock back, if anything does.
func (c *Clock) HeldBy() string {
	switch {
	case c.buffer != nil:
		return "the results that " + c.buffer.Label() + " still holds"
	case c.topic != "":
		return fmt.Sprintf("the task of partition %d that writes topic %q", c.writer, c.topic)
	}
	return ""
}

// reportClocks tells the reporter of the operators' clocks, once a second.
func (t *Task) reportClocks() {
	const period = 1000
	if since := t.env.Now - t.clocksReportedAt; 0 <= since && since < period {
		return
	}
	t.clocksReportedAt = t.env.Now
	if len(t.timed) == 0 {
		return
	}
	clocks := make([]Clock, len(t.timed))
	for i, node := range t.timed {
		timed := t.ops[node].Timing
		due := timed.Due()
		reading := timed.Clock.Read(due)
		clocks[i] = Clock{Node: node, Partition: t.env.Partition, Time: reading.Time, Reach: reading.Reach, Due: due, StuckFor: reading.StuckFor}
		t.nameHold(&clocks[i], reading.Hold)
	}
	t.config.Reporter.setClocks(t.config.ID, clocks)
}

func (t *Task) nameHold(clock *Clock, hold watermark.Hold) {
	if hold.Buffer != nil {
		clock.buffer = t.nodes[hold.Buffer.Operator]
	}
	for _, in := range t.inputs {
		if &in.watermark == hold.Input {
			clock.topic, clock.writer = in.Topic, hold.Input.Slowest
		}
	}
}

// reportClosed says which windows the committed state has closed.
func (t *Task) reportClosed() {
	r := t.config.Reporter
	for _, store := range t.env.Closers {
		closed := store.Closed()
		r.mu.Lock()
		r.closed[shardName{store.Name, t.env.Partition}] = closed
		r.mu.Unlock()
	}
}

type shardName struct {
	store     string
	partition int32
}

// Closed returns the time at or before which every window of a store's partition ends that is closed. It is known only of an aggregation's.
func (r *Reporter) Closed(store string, partition int32) (through int64, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	through, known = r.closed[shardName{store, partition}]
	return through, known
}

func (r *Reporter) setClocks(id graph.TaskID, clocks []Clock) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if clocks == nil {
		delete(r.clocks, id)
		return
	}
	r.clocks[id] = clocks
}

// Clocks returns those of the open tasks, in no order.
func (r *Reporter) Clocks() []Clock {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(r.clocks))...)
}

// StuckClock is a stall.Probe for the clock that has been stuck the longest.
func (r *Reporter) StuckClock() stall.Stall {
	r.mu.Lock()
	defer r.mu.Unlock()
	var worst Clock
	for _, clocks := range r.clocks {
		for i := range clocks {
			if clocks[i].StuckFor > worst.StuckFor {
				worst = clocks[i]
			}
		}
	}
	if worst.StuckFor == 0 {
		return stall.Stall{}
	}
	advice := "that gets no records, so give it CloseWhenIdle"
	if worst.buffer == nil {
		advice = "either that task is not running, or its partition is silent and its windows need CloseWhenIdle"
	}
	return stall.Stall{
		Cause: stall.Watermark, For: time.Duration(worst.StuckFor) * time.Millisecond,
		Message: fmt.Sprintf("%s has results that are due at %s in partition %d, but its clock is held back by %s: %s",
			worst.Node.Label(), timing.Time(worst.Due).Format(time.RFC3339Nano), worst.Partition, worst.HeldBy(), advice),
	}
}
