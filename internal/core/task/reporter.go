package task

import (
	"fmt"
	"log/slog"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// Reporter gathers the counts and warnings of all of an instance's tasks. It is safe for concurrent use.
type Reporter struct {
	logger *slog.Logger
	// hasUnlogged spares Log the lock.
	hasUnlogged atomic.Bool

	mu       sync.Mutex
	stats    Stats
	guards   map[string]*guard
	failures map[string]uint
	// warned has what is warned of only once.
	warned map[string]bool
	// lost counts the drops that are logged, by operator and reason.
	lost   map[DropSite]uint64
	clocks map[graph.TaskID][]Clock
	closed map[shardName]int64
	// keyForms are the forms seen in each source's keys.
	keyForms map[*graph.Node][]string
	unlogged []logLine
}

type logLine struct {
	message string
	args    []any
}

// NewReporter warns through logger.
func NewReporter(logger *slog.Logger) *Reporter {
	return &Reporter{
		logger: logger,
		stats: Stats{
			Dropped: map[record.DropReason]int64{}, Drops: map[DropSite]Drops{},
			Reached: map[*graph.Node]int64{}, Inputs: map[wire.TopicPartition]Position{},
		},
		guards: map[string]*guard{}, failures: map[string]uint{}, warned: map[string]bool{}, keyForms: map[*graph.Node][]string{},
		lost: map[DropSite]uint64{}, clocks: map[graph.TaskID][]Clock{}, closed: map[shardName]int64{},
	}
}

// Log writes the warnings that tasks have queued. It is for their driver to call, as a log can block.
func (r *Reporter) Log() {
	if !r.hasUnlogged.Load() {
		return
	}
	r.mu.Lock()
	lines := r.unlogged
	r.unlogged = nil
	r.hasUnlogged.Store(false)
	r.mu.Unlock()
	for _, line := range lines {
		r.logger.Warn(line.message, line.args...)
	}
}

// queue needs mu held.
func (r *Reporter) queue(message string, args ...any) {
	r.unlogged = append(r.unlogged, logLine{message, args})
	r.hasUnlogged.Store(true)
}

// onFailure logs an operator's first, second, fourth… failure, so that a stream of bad records cannot flood the log.
func (r *Reporter) onFailure(outcome policy.Outcome) {
	failure, at := outcome.Failure, outcome.Source
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[failure.Operator]++
	if count := r.failures[failure.Operator]; bits.OnesCount(count) == 1 {
		r.queue("a record failed and went to the error policy", "topic", at.Topic, "partition", at.Partition, "offset", at.Offset,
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
	if r.isFirstWarning(topic) {
		r.warn(topic, fmt.Sprintf("event time is held back by a window or buffer that stays open on a silent partition "+
			"(%d, upstream of topic %q): give it CloseWhenIdle", writer, topic))
	}
}

// held warns once for each operator, whose records come from a topic.
func (r *Reporter) held(topic, operator string) {
	if r.isFirstWarning(operator) {
		r.warn(topic, fmt.Sprintf("event time is held back by %s, which stays open while it gets no records: give it CloseWhenIdle", operator))
	}
}

// onExpired warns once for each topic.
func (r *Reporter) onExpired(operator, topic string) {
	if !r.isFirstWarning("retention of " + topic) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue("results are older than their topic's retention.ms, so the broker may delete them within minutes: "+
		"raise it, or give the topic message.timestamp.type=LogAppendTime", "topic", topic, "operator", operator)
}

func (r *Reporter) isFirstWarning(cause string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := !r.warned[cause]
	r.warned[cause] = true
	return first
}

// warn logs a mistake in a topic, and keeps it for Stats.
func (r *Reporter) warn(topic, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue(message, "topic", topic)
	r.stats.Warnings = append(r.stats.Warnings, Warning{topic, message})
}
