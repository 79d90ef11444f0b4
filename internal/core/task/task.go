// Package task runs one partition of a sub-topology. It has no clock, network
// or global, and writes nothing: batches and the wall time go in; records to send,
// state to write and offsets come out. Whatever it needs, it asks for by returning.
// The engine and the test driver both run it.
//
// A task works in steps: one record, or one piece of work that no record caused.
// A step is kept or rolled back whole.
//
// All times are Unix milliseconds. A Task is for one goroutine.
package task

import (
	"cmp"
	"context"

	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Config is what a task is opened with. Its shards must be up to date.
type Config struct {
	Plan *graph.Plan
	ID   graph.TaskID
	// Context is handed to callbacks. A failure after it has ended is blamed on no record.
	Context context.Context
	// Stores is only read.
	Stores *storage.Stores
	// Topics describes each topic that the plan says the task writes.
	Topics map[string]wire.TopicInfo
	// Offsets has the position of every input.
	Offsets map[wire.TopicPartition]wire.Offset
	// Uncommitted is whether those are not what the group and the ledger hold, so that a commit is due with no record.
	Uncommitted bool
	// Recorded is nil if the application keeps no ledger of its state. The task changes it.
	Recorded *Recorded
	Now      int64
	Budget   *cache.Budget
	// Turn ends the task's turns. Without one, no step pauses with ErrOverdue or ErrOverflow.
	Turn *turn.Signal
	// Caller makes the calls of concurrent mappings. A task that has none needs none.
	Caller Caller
	// CanAbort is whether the driver can go back to the last commit, as ErrReplay asks.
	CanAbort bool
	// Replay is what the task's last incarnation in this driver returned from Replay, if there was one.
	Replay Replay
	// CheckEachWrite encodes state as it is set, so that a failure names its record with no replay.
	CheckEachWrite bool
	// Boards are those of Plan.Boards, which the driver keeps current.
	Boards map[wire.TopicPartition]*watermark.Board
	// AtLeastOnce says that state may reflect records that will be read again.
	AtLeastOnce bool
	// Unspaced publishes each watermark at once, for a driver whose wall clock stands still.
	Unspaced bool
	// StrictPlacement makes a misplaced key an error instead of a warning.
	StrictPlacement bool
	Reporter        *Reporter
	// Bound is nil unless the run is bounded.
	Bound *Bound
}

// Bound is where a bounded run ends.
type Bound struct {
	// Ends has the high watermark of every input, internal ones too, at the start of the run.
	Ends map[wire.TopicPartition]int64
	// CloseWindows releases every window and buffer at the end.
	CloseWindows bool
}

// Task is one partition of a sub-topology.
type Task struct {
	config Config
	env    *operator.Env
	ops    map[*graph.Node]*operator.Op
	// nodes are in the order of their operators' indexes, and timed are those with a Timing.
	nodes, timed     []*graph.Node
	clocksReportedAt int64
	// inputs has tables first, so that a table's update wins a tie with a stream's record.
	inputs []*input
	// routed is whether some input has a graph.Route, or the task is a forwarder.
	routed bool
	// patterns is nil unless the task reads for a source by pattern.
	patterns *patterns
	// publishers are the operators that write repartition topics.
	publishers []*operator.Op

	// queue has the records that were taken from the inputs before their turn, in a task with a concurrent mapping.
	queue queue

	// current is the input whose record is being decoded or delivered. The times are those to go back to if it fails.
	current                      *input
	timeBefore, streamTimeBefore int64
	coroutine                    coroutine
	// processed is what the last call to Process has counted.
	processed int
	lastStep  Step

	// steps counts those since the last commit that changed something.
	steps int64
	// retried counts the records sent to retry topics since the last commit.
	retried int64
	// damaged is whether a failure has left something behind.
	damaged bool
	replay  replayState
	// finishing is whether the commit that has been prepared is a bounded run's last here.
	finishing bool
	finished  bool
}

// New opens a task.
func New(config Config) (*Task, error) {
	committed, err := readCommitted(&config)
	if err != nil {
		return nil, err
	}
	t := &Task{config: config}
	recorded := cmp.Or(config.Recorded, &Recorded{})
	t.env = operator.NewEnv(operator.Config{
		Context: config.Context, Application: config.Plan.Application, Partition: config.ID.Partition,
		Stores: config.Stores, Budget: config.Budget, Now: config.Now,
		Committed: committed.Counters, Foreign: committed.Foreign, FormerlyClosed: recorded.FormerlyClosed,
		Turn: cmp.Or(config.Turn, new(turn.Signal)), Timed: config.Turn != nil,
		CloseWindows: config.Bound != nil && config.Bound.CloseWindows,
		Recovers:     config.Plan.Recovers(config.ID.Sub),
		CanAbort:     config.CanAbort,
		AtLeastOnce:  config.AtLeastOnce,
		OnFailure:    config.Reporter.onFailure,
		OnExpired:    config.Reporter.onExpired,
		Tracer:       graph.TracerOf(config.Plan.Nodes(config.ID.Sub)),
	})
	t.env.StreamTime = committed.Time
	for topic, info := range config.Topics {
		t.Describe(topic, info)
		t.env.Outbox.Keep(topic)
	}
	t.startReplay(config.Replay)
	err = t.wire(config.Plan.Graph.WholeFrom(recorded.WholeFrom))
	if err == nil && config.Recorded == nil {
		err = t.checkMetadataFits()
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	t.endStep()
	if config.Uncommitted {
		t.steps++
	}
	t.env.FindOvertaking()
	t.env.Clocks.Wired()
	t.allowPauses()
	t.env.Clocks.Interrupt() // the last commit may have come in the middle of what was due
	t.reportClosed()
	return t, nil
}

func (t *Task) nodeOf(op *operator.Op) *graph.Node { return t.nodes[op.Index()] }

// Running returns the label of the operator whose callback is under way. Any goroutine may call it.
func (t *Task) Running() string { return t.env.Running() }

// HasQueued reports whether records wait for their turn behind concurrent calls.
func (t *Task) HasQueued() bool { return len(t.queue.records) > 0 }

func (t *Task) input(tp wire.TopicPartition) *input {
	for _, in := range t.inputs {
		if in.TopicPartition == tp {
			return in
		}
	}
	return nil
}

// Add queues what a fetch found. Fetches of one partition must come in order.
func (t *Task) Add(fetched wire.Fetched) {
	if in := t.input(fetched.TopicPartition); in != nil {
		in.add(fetched)
		t.config.Reporter.Saw(in.TopicPartition, fetched.Stable, fetched.AsOf)
	}
}

// Wants returns how many of a partition's records the task would best be given now.
func (t *Task) Wants(tp wire.TopicPartition) int {
	const fitsProcessorCache = 512
	in := t.input(tp)
	if in == nil || len(in.records) > 0 {
		return 0
	}
	want := fitsProcessorCache
	for _, store := range in.stores {
		want = max(want, store.Room())
	}
	return want
}

// TakeOutput returns the records to send, which may go any time before the
// commit. The batches are valid until the task is next called.
func (t *Task) TakeOutput() []wire.Batch { return t.env.Outbox.Take() }

// OutputBytes returns the size of what TakeOutput would.
func (t *Task) OutputBytes() int64 { return t.env.Outbox.Bytes() }

// OutputIsFull reports whether the task can do no more until TakeOutput.
func (t *Task) OutputIsFull() bool { return t.env.Outbox.Full() }

// NextWake returns the wall time at which the task next needs Process or a
// commit even if no fetch comes, or timing.Never. It is in the past while a
// marker waits for a commit.
func (t *Task) NextWake() int64 {
	next := min(t.env.NextPunctuation(), t.NextTimer())
	for _, in := range t.inputs {
		if in.head.Due > t.env.Now {
			next = min(next, in.head.Due)
		}
	}
	for _, op := range t.publishers {
		next = min(next, op.Publisher.NextHeartbeat())
	}
	return next
}

// NextTimer returns a time at or before that of the first timer on the wall clock, or timing.Never.
func (t *Task) NextTimer() int64 { return t.env.NextWallTimer() }

// NextRetry returns the wall time at which the first waiting retry is due, or timing.Never.
func (t *Task) NextRetry() int64 {
	next := int64(timing.Never)
	for _, in := range t.inputs {
		if in.retries > 0 && in.head.Due > t.env.Now {
			next = min(next, in.head.Due)
		}
	}
	return next
}

// Committable reports whether the task holds exactly what came before the step that failed.
func (t *Task) Committable() bool { return !t.damaged }

// Finished reports whether a bounded run's work here is done and committed.
func (t *Task) Finished() bool { return t.finished }

// Close drops all that is uncommitted and releases the task's share of its budget.
func (t *Task) Close() {
	t.CancelStep()
	_ = t.checkPlacement(0) // a short run must not end with its warning unsaid
	t.config.Reporter.setClocks(t.config.ID, nil)
	t.env.Close()
}
