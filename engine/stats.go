package engine

import (
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/runtime/instance"
	"github.com/freshet-go/freshet/internal/storage/restore"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// Stats is a snapshot of an instance's work since it started. Records count once they are committed.
type Stats struct {
	ApplicationID string
	State         State
	// Processed counts records that went through without failing, and Written
	// those that sinks wrote. Both include repartition topics.
	Processed, Written int64
	// Retried counts records sent to a retry topic.
	Retried int64
	// Dropped counts the records that left the normal path, by reason. Operators say where, and which were kept by Late or Future.
	Dropped map[record.DropReason]int64
	// Misplaced counts sampled keys that were not on the partition expected.
	Misplaced int64
	// Warnings are the mistakes found in the input: misplaced keys and event time held back.
	Warnings []Warning
	// CacheHits counts the lookups in stores that needed no read from the disk, and CacheMisses the others.
	CacheHits, CacheMisses int64
	// Commits holds how long the workers' commits took.
	Commits Latency
	// Aborts counts the times that a worker went back to its last commit.
	Aborts int64
	// Rebalances counts the assignments received, the first included.
	Rebalances int64
	// Restored counts the changelog records read before tasks could start.
	Restored int64
	// Restores has the latest restore of each store of the tasks that run here, and of each global table.
	Restores []RestoreProgress
	// Tasks are those assigned to this instance now.
	Tasks []TaskStats
	// Operators is the topology. Each comes after those that feed it.
	Operators []OperatorStats
	// Stalls say why work is not advancing, with at most one for each cause.
	Stalls []Stall
}

// Warning is a mistake found in a topic.
type Warning struct {
	Topic, Message string
}

// Latency is a histogram of durations.
type Latency struct {
	Count int64
	Total time.Duration
	// Buckets ascend.
	Buckets []Bucket
}

// Bucket counts the durations of at most UpTo.
type Bucket struct {
	UpTo  time.Duration
	Count int64
}

// TaskStats is one partition of a sub-topology.
type TaskStats struct {
	// Subtopology is as in OperatorStats. Tasks that forward a grown input come after those, and have no operators.
	Subtopology int
	Partition   int32
	// Inputs are the topics that it reads, internal ones included.
	Inputs []InputStats
	// Standby means that the task runs elsewhere, and its state is copied here.
	Standby bool
	// Ready means that the task is processing or, for a standby, within AcceptableLag.
	Ready bool
	// Lag is the sum of the inputs' lags or, for a standby, the changelog offsets left to read.
	Lag int64
}

// InputStats is a task's partition of one topic, or the sum of its several where it forwards the topic or reads it for a pattern.
// A standby's has only the Topic.
type InputStats struct {
	Topic string
	// Lag is the number of offsets between the committed one and the log's end.
	Lag int64
	// EventTime is the greatest timestamp committed, and zero before the first.
	EventTime time.Time
	// Delay is how far EventTime was behind the wall clock when records were last committed.
	Delay time.Duration
	// EndAge is how long ago Kafka told of the log's end. It is under 30 seconds unless Kafka cannot be reached.
	EndAge time.Duration
}

// RestoreProgress says how far one partition of a store has been read from its changelog.
type RestoreProgress struct {
	Store, Topic string
	Partition    int32
	// From is the offset at which the local copy ended. The restore is done when Next reaches End.
	From, Next, End int64
	// Records counts those applied so far.
	Records int64
}

// Stats returns the counts so far and the present tasks.
func (a *App) Stats() Stats {
	counts := a.reporter.Stats()
	meter := a.meter.Read()
	now := a.status.get()
	stats := Stats{
		ApplicationID: a.cfg.ApplicationID, State: now.state,
		Processed: counts.Processed, Written: counts.Written, Retried: counts.Retried, Dropped: counts.Dropped,
		Misplaced: counts.Misplaced,
		CacheHits: max(counts.Lookups-counts.Misses, 0), CacheMisses: counts.Misses,
		Commits: Latency{Count: meter.Commits, Total: meter.CommitTime},
		Aborts:  meter.Aborts, Rebalances: meter.Rebalances, Restored: meter.Restored,
		Operators: a.operators(&counts), Stalls: a.presentStalls(),
	}
	for _, w := range counts.Warnings {
		stats.Warnings = append(stats.Warnings, Warning(w))
	}
	for i, bound := range instance.CommitBounds {
		stats.Commits.Buckets = append(stats.Commits.Buckets, Bucket{bound, meter.CommitsWithin[i]})
	}
	if now.plan == nil {
		return stats
	}
	wallTime := a.cfg.Clock().UnixMilli()
	var logs []wire.TopicPartition
	for _, t := range now.tasks {
		planned := now.plan.Tasks[t.Task]
		stats.Tasks = append(stats.Tasks, describeTask(planned, t, counts.Inputs, planned.ID.Sub >= len(a.graph.Subs), wallTime))
		for _, store := range planned.Stores {
			if !t.Standby {
				logs = append(logs, store.Changelog)
			}
		}
	}
	for _, global := range now.plan.Globals {
		for partition := range global.Partitions {
			logs = append(logs, wire.TopicPartition{Topic: global.Topic, Partition: partition})
		}
	}
	for _, tp := range logs {
		if progress, begun := meter.Restores[tp]; begun {
			stats.Restores = append(stats.Restores, describeRestore(progress))
		}
	}
	return stats
}

// describeTask gives a forwarder no event time, as it decodes nothing and so never moves the one that was committed before it.
func describeTask(planned graph.TaskPlan, status instance.TaskStatus, positions map[wire.TopicPartition]task.Position,
	forwards bool, now int64,
) TaskStats {
	t := TaskStats{Subtopology: planned.ID.Sub, Partition: planned.ID.Partition, Standby: status.Standby, Ready: status.Ready, Lag: status.StandbyLag.Load()}
	for _, tp := range slices.Concat(planned.Inputs, status.Matched) {
		in := InputStats{Topic: tp.Topic}
		if at, known := positions[tp]; known && !status.Standby {
			in.Lag = max(at.End-at.Next, 0)
			in.EndAge = time.Duration(max(now-at.Seen, 0)) * time.Millisecond
			if at.Time != timing.Unknown && !forwards {
				in.EventTime = timing.Time(at.Time)
				in.Delay = timing.Time(at.Time + at.Delay).Sub(in.EventTime)
			}
		}
		t.Lag += in.Lag
		if last := len(t.Inputs) - 1; last >= 0 && t.Inputs[last].Topic == in.Topic {
			t.Inputs[last].add(in) // a topic is a label of metrics, so it must not come twice
			continue
		}
		t.Inputs = append(t.Inputs, in)
	}
	return t
}

// add takes in another partition of the same topic.
func (s *InputStats) add(other InputStats) {
	s.Lag += other.Lag
	s.EndAge = max(s.EndAge, other.EndAge)
	if other.EventTime.After(s.EventTime) {
		s.EventTime, s.Delay = other.EventTime, other.Delay
	}
}

func describeRestore(p restore.Progress) RestoreProgress {
	return RestoreProgress{Store: p.Store, Topic: p.Topic, Partition: p.Partition, From: p.From, Next: p.Next, End: p.End, Records: p.Records}
}
