package task

import (
	"log/slog"
	"maps"
	"math/bits"
	"sync"

	"github.com/freshet-go/freshet/internal/flow"
	"github.com/freshet-go/freshet/internal/graph"
	"github.com/freshet-go/freshet/record"
)

// Stats counts committed work.
type Stats struct {
	// Processed counts input records that went through without failing,
	// those of internal topics included.
	Processed int64
	// Retried counts records sent to a retry topic.
	Retried int64
	// Misplaced counts sampled keys that were on the wrong partition, committed or not.
	Misplaced int64
	Dropped   map[record.DropReason]int64
}

// Reporter gathers the counts and warnings of all of an instance's tasks. It is
// safe for concurrent use.
type Reporter struct {
	logger *slog.Logger

	mu       sync.Mutex
	stats    Stats
	guards   map[string]*guard
	failures map[string]uint
	stalls   map[string]bool
}

// NewReporter warns through logger.
func NewReporter(logger *slog.Logger) *Reporter {
	return &Reporter{
		logger: logger, stats: Stats{Dropped: map[record.DropReason]int64{}},
		guards: map[string]*guard{}, failures: map[string]uint{}, stalls: map[string]bool{},
	}
}

// Stats returns the counts so far.
func (r *Reporter) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := r.stats
	stats.Dropped = maps.Clone(stats.Dropped)
	for _, g := range r.guards {
		g.mu.Lock()
		stats.Misplaced += g.misplaced
		g.mu.Unlock()
	}
	return stats
}

// dropAdvice is said the first time that records are dropped unasked.
var dropAdvice = map[record.DropReason]string{
	record.DropLate:   "records came after their window had closed: lengthen its grace, or keep them with Late",
	record.DropFuture: "records came from beyond their source's future limit: keep them with Future",
	record.DropNoKey:  "records with no key reached an operator that needs one: give them one with SelectKey",
}

func (r *Reporter) add(counts Stats, dropped map[record.DropReason]*int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Processed += counts.Processed
	r.stats.Retried += counts.Retried
	for reason, count := range dropped {
		if *count == 0 {
			continue
		}
		if advice := dropAdvice[reason]; advice != "" && r.stats.Dropped[reason] == 0 {
			r.logger.Warn(advice, "dropped", *count)
		}
		r.stats.Dropped[reason] += *count
	}
}

// disposed logs an operator's first, second, fourth… failure, so that a stream
// of bad records cannot flood the log.
func (r *Reporter) disposed(failure *flow.OperatorError, at flow.Source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[failure.Operator]++
	if count := r.failures[failure.Operator]; bits.OnesCount(count) == 1 {
		r.logger.Warn("a record failed and went to the error policy", "topic", at.Topic, "partition", at.Partition, "offset", at.Offset,
			"operator", failure.Operator, "error", failure.Err, "failures", count)
	}
}

func (r *Reporter) guard(source *graph.Source, partitions int32) *guard {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.guards[source.Topic]
	if g == nil || g.partitions != partitions {
		g = newGuard(source, partitions)
		r.guards[source.Topic] = g
	}
	return g
}

// stalled warns once for each repartition topic.
func (r *Reporter) stalled(topic string, writer int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stalls[topic] {
		r.stalls[topic] = true
		r.logger.Warn("event time is held back by a window or buffer that stays open on a silent upstream partition: give it CloseWhenIdle",
			"topic", topic, "upstream_partition", writer)
	}
}
