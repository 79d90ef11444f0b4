// Package operator is the operators behind the DSL, and what they run in. Each
// constructor returns the function that wires one task's instance of its operator.
//
// It is compiled once: keys and values are in slots, and users' functions come
// wrapped in closures that know their types.
//
// A record, with its key and value, is borrowed until the call that brought it
// returns. An operator that keeps any of it longer, or hands it to code that may,
// copies it first. docs/design/ownership.md has the rule in full.
package operator

import (
	"context"
	"errors"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/outbox"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// ErrUnloggable says that some state could not be encoded for its changelog, when it was too late to tell which record made it so.
var ErrUnloggable = errors.New("state could not be written to its changelog")

// Config is what an Env is made from.
type Config struct {
	Context     context.Context
	Application string
	Partition   int32
	Stores      *storage.Stores
	Budget      *cache.Budget
	Turn        *turn.Signal
	// Timed is whether the driver ends turns and spills output, so that a step with a large fan-out must pause.
	Timed bool
	// Committed has the counters last committed, and Foreign the entries that Kafka Streams left in the offsets.
	Committed ledger.Counters
	Foreign   map[string]int64
	// FormerlyClosed is by store.
	FormerlyClosed map[string][]FormerlyClosed
	// Now is the wall time.
	Now int64
	// CloseWindows releases all that operators hold once their inputs have finished.
	CloseWindows bool
	// Recovers is whether the task goes on after some failures, and so must be able to roll any step back.
	Recovers bool
	// CanAbort is whether the task's driver can go back to the last commit.
	CanAbort bool
	// AtLeastOnce says that state may reflect records that will be read again.
	AtLeastOnce bool
	// OnFailure is told of each failure that the error policy skips or dead-letters.
	OnFailure func(policy.Outcome)
	// OnExpired is told when a sink first writes a record that is older than its topic's retention.
	OnExpired func(operator, topic string)
	// Tracer is nil unless the topology has one.
	Tracer Tracer
}

// Env is what the operators of one task share.
type Env struct {
	Config
	Journal undo.Journal
	Outbox  *outbox.Outbox
	Clocks  watermark.Clocks
	Caches  cache.Task
	// CopyOnWrite has aggregates copied before each change, so that a rollback needs no repair.
	CopyOnWrite bool
	// StreamTime is the greatest timestamp that the task has taken in.
	StreamTime int64
	// Origin is the input record being processed, and OriginBytes the length of its value.
	Origin      policy.Source
	OriginBytes int
	// input is that record, and nil while an operator emits of its own accord.
	input *wire.Record
	// traced is the context that the Tracer gave that record.
	traced context.Context
	// contexts are those yet to be handed to callbacks.
	contexts []recordContext
	// Lookahead is nil unless the task has a concurrent mapping.
	Lookahead *Lookahead
	// recording is set while operators run ahead of their record's turn.
	recording *recording
	// From is the user's topic whose error policy applies to what is being processed.
	From string
	// Dropped counts drops since the last commit.
	Dropped map[DropKey]*Drops
	// Written counts the sinks' records since the last commit.
	Written int64

	// Readers has, for each store whose rows expire or have versions, all that comes before its being used. The task fills it in once it is wired.
	Readers map[string]*watermark.Upstream

	// Closers are the stores of windowed aggregations.
	Closers []Closer

	// MayPause is whether some operator can pause a step. The task must then set Pause, which
	// returns to the driver with a reason, and itself returns when the step goes on or is cancelled.
	MayPause bool
	Pause    func(reason error) error
	// NeededTopic is the one that ErrNeedsTopic is about.
	NeededTopic string

	arena    codec.Arena
	failures policy.Handler
	// overran is whether the call under way has paused at the end of a turn.
	overran bool
	ops     []*Op
	// current is the index of the operator to blame for a failure.
	current int
	locals  map[any]any
	// calling is the outermost processor whose callback is under way, and calls numbers those callbacks.
	calling *Host
	calls   int64

	counters     map[string]counter
	stores       []*OpenStore
	punctuation  punctuation
	wallTimers   []*timerQueue
	flushers     []func() (bool, error)
	beforeCommit []func()
	onCommit     []func()
	onClose      []func()
}

// NewEnv returns a task's environment with no operators yet.
func NewEnv(config Config) *Env {
	e := &Env{
		Config:     config,
		StreamTime: timing.Unknown,
		Dropped:    map[DropKey]*Drops{},
		Readers:    map[string]*watermark.Upstream{},
		locals:     map[any]any{},
		counters:   map[string]counter{},
	}
	e.Outbox = outbox.New(&e.Journal, &e.Now, &config.Budget.Output)
	e.Caches = cache.Task{Budget: config.Budget, Journal: &e.Journal, Turn: config.Turn, EnterSerde: e.enterSerde}
	e.Clocks = watermark.Clocks{Journal: &e.Journal, WallTime: &e.Now, StreamTime: &e.StreamTime, CloseAtEnd: config.CloseWindows}
	e.failures = policy.Handler{Context: config.Context, Journal: &e.Journal, Outbox: e.Outbox, Partition: config.Partition, WallTime: &e.Now}
	return e
}

// Buffering reports whether any operator holds results back.
func (e *Env) Buffering() bool {
	return slices.ContainsFunc(e.ops, func(op *Op) bool { return op.Buffered != nil && op.Buffered() != timing.Never })
}

// FlushOne emits one of the results that operators hold until a commit, upstream
// operators first. It reports false if there was none.
func (e *Env) FlushOne() (emitted bool, err error) {
	for _, flush := range e.flushers {
		if emitted, err := flush(); emitted || err != nil {
			return emitted, err
		}
	}
	return false, nil
}

// BeforeCommit brings up to date the counters that operators do not change with each record.
func (e *Env) BeforeCommit() {
	for _, update := range e.beforeCommit {
		update()
	}
}

// AfterCommit tells the stores and operators that their shards hold all that they have written.
func (e *Env) AfterCommit() {
	for _, store := range e.stores {
		store.Committed()
	}
	for _, committed := range e.onCommit {
		committed()
	}
	e.Outbox.ForgetTopics()
}

// OnClose has release called when the task closes.
func (e *Env) OnClose(release func()) { e.onClose = append(e.onClose, release) }

// Close releases the task's stores and whatever its operators hold.
func (e *Env) Close() {
	e.Outbox.Take()
	for _, store := range e.stores {
		store.Close()
	}
	for _, release := range e.onClose {
		// The task is going whatever happens, and the others must still be released.
		_ = policy.Protect(func() error {
			release()
			return nil
		})
	}
	e.stores, e.onClose = nil, nil
}
