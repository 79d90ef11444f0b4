package task

import (
	"maps"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// Stats counts committed work.
type Stats struct {
	// Processed counts input records that went through without failing,
	// those of internal topics included.
	Processed int64
	// Written counts the records that sinks wrote, those of repartitions included.
	Written int64
	// Retried counts records sent to a retry topic.
	Retried int64
	// Misplaced counts sampled keys that were on the wrong partition, committed or not.
	Misplaced int64
	Dropped   map[record.DropReason]int64
	Drops     map[DropSite]Drops
	// Lookups counts the keys asked of caches, and Misses those read from the disk.
	Lookups, Misses int64
	// Reached counts the records that reached each operator.
	Reached map[*graph.Node]int64
	// Inputs holds each partition that has been read here.
	Inputs   map[wire.TopicPartition]Position
	Warnings []Warning
}

// Warning is a mistake found in a topic.
type Warning struct{ Topic, Message string }

// Position is how far an input has been processed.
type Position struct {
	// Next is the committed offset, and End the log's end as last seen, at the wall time Seen.
	Next, End, Seen int64
	// Time is the greatest timestamp committed. Delay is how far it was behind
	// the wall clock when records were last committed.
	Time, Delay int64
}

// Stats returns the counts so far.
func (r *Reporter) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := r.stats
	stats.Dropped = maps.Clone(stats.Dropped)
	stats.Drops = maps.Clone(stats.Drops)
	stats.Reached = maps.Clone(stats.Reached)
	stats.Inputs = maps.Clone(stats.Inputs)
	stats.Warnings = slices.Clone(stats.Warnings)
	for _, g := range r.guards {
		g.mu.Lock()
		stats.Misplaced += g.misplaced
		g.mu.Unlock()
	}
	return stats
}

// Saw notes where a partition's log ended at a wall time. A fetch that has long waited for its turn can tell of an earlier end than is known.
func (r *Reporter) Saw(tp wire.TopicPartition, end, now int64) {
	r.move(tp, func(p *Position) {
		if now >= p.Seen || end > p.End {
			p.End, p.Seen = end, now
		}
	})
}

// Resumes notes the committed offset from which a partition is about to be read.
func (r *Reporter) Resumes(tp wire.TopicPartition, offset wire.Offset) {
	meta, _ := ledger.DecodeMetadata(offset.Metadata)
	r.move(tp, func(p *Position) { p.Next, p.Time = offset.Next, meta.Time })
}

// Forget drops the positions and drops of the partitions that are gone.
func (r *Reporter) Forget(isGone func(wire.TopicPartition) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.stats.Inputs, func(tp wire.TopicPartition, _ Position) bool { return isGone(tp) })
	maps.DeleteFunc(r.stats.Drops, func(site DropSite, _ Drops) bool { return isGone(site.TopicPartition) })
}

func (r *Reporter) move(tp wire.TopicPartition, change func(*Position)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	position := r.stats.Inputs[tp]
	change(&position)
	r.stats.Inputs[tp] = position
}

// report hands the counts of a commit to the reporter.
func (t *Task) report() {
	r, env := t.config.Reporter, t.env
	t.reportClosed()
	for _, in := range t.inputs {
		r.move(in.TopicPartition, func(p *Position) {
			p.Next, p.Time = in.committed, in.time
			if in.delivered > 0 && in.time != timing.Unknown {
				p.Delay = env.Now - in.time
			}
		})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, in := range t.inputs {
		r.stats.Processed += in.delivered
		r.stats.Reached[in.node] += in.delivered
		in.delivered = 0
	}
	for node, op := range t.ops {
		r.stats.Reached[node] += op.TakeReceived()
	}
	lookups, misses := t.config.Budget.TakeUsage()
	r.stats.Lookups += lookups
	r.stats.Misses += misses
	r.stats.Written += env.Written
	r.stats.Retried += t.retried
	t.reportDrops()
	env.Written, t.retried = 0, 0
}
