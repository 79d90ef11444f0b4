package operator

import (
	"cmp"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Wire makes an operator's instance in a task.
type Wire = func(*Op) error

// Op is one operator in one task.
type Op struct {
	*Env
	// Label names the operator in errors.
	Label string
	// Policy applies to failures in what the operator emits of its own accord. It is that of the topic PolicyOf.
	Policy   *option.Policy
	PolicyOf string
	Upstream watermark.Upstream
	// WholeFrom is the event time from which the inputs' starting points leave out none of its records.
	WholeFrom int64

	// NewReader is set by a source.
	NewReader func(topic string) *Reader
	// Publisher is set by a repartition's sink.
	Publisher *watermark.Publisher
	// Prefetcher is set by an operator whose store is keyed as its records are.
	Prefetcher cache.Prefetcher
	// LooksUpInputs is set by one that looks its records' keys up in the tables that feed it.
	LooksUpInputs bool
	// Buffered is set by an operator that holds results back. It returns a time at
	// or before all of theirs, or timing.Never, so that nothing downstream makes them late.
	Buffered func() int64
	// Timing is set by an operator whose clock is of use to those who watch it.
	Timing *Timing
	// OnlyLate is set for a sink whose records are all those that windows have found late.
	OnlyLate bool

	index int
	// isProcessor is set once a processor has had a callback.
	isProcessor bool
	// lastDrops is the entry of Dropped that it last counted in, or nil.
	lastDrops *Drops
	// ahead is whether it gets its records before their turn, and feedsAhead whether an operator that it feeds does.
	ahead, feedsAhead bool
	// unstable is the memory, in what the operator emits, that may be changed in
	// place afterwards. While it is being wired, that is still only its inputs'.
	unstable slot.Reach
	// clocks are its own and those of the operators upstream.
	clocks []*watermark.Clock
	inputs []*Op
	// shares names the stores that other operators may use too.
	shares []string
	// timed is the clock that fires its timer, if it has one. onlyTimed, if set, reports whether it emits at no other time.
	timed     *watermark.Clock
	onlyTimed func() bool
	// timersClock fires a processor's event-time timers.
	timersClock *watermark.Clock
	// sentHere are the counts of the outlets that it is attached to, and received their last sum.
	sentHere []*int64
	received int64
}

// NewOp adds an operator. inputs are those that feed it or that it looks keys up in, which must have been wired.
func (e *Env) NewOp(label string, onError *option.Policy, upstream watermark.Upstream, inputs []*Op) *Op {
	op := &Op{Env: e, Label: label, Policy: onError, Upstream: upstream, index: len(e.ops), inputs: inputs}
	for _, input := range inputs {
		op.unstable = op.unstable.Union(input.unstable)
		for _, clock := range input.clocks {
			if !slices.Contains(op.clocks, clock) {
				op.clocks = append(op.clocks, clock)
			}
		}
	}
	e.ops = append(e.ops, op)
	return op
}

// Enter makes op the one to blame for a failure, until another operator enters. It comes before each callback.
func (op *Op) Enter() {
	op.current = op.index
	op.Turn.Answer()
}

// Blamed returns the label of the operator that entered last.
func (e *Env) Blamed() string { return e.ops[e.current].Label }

// Running is Blamed for another goroutine, while a callback does not return. A lock or an atomic store
// in Enter would slow every record, and a read of one word gives a value that was written, whatever the race.
//
//go:norace
func (e *Env) Running() string { return e.ops[e.current].Label }

// Index returns op's place among its task's operators, in the order of NewOp.
func (op *Op) Index() int { return op.index }

// TakeReceived returns the number of records sent to op since the last call.
func (op *Op) TakeReceived() int64 {
	before := op.received
	op.received = 0
	for _, sent := range op.sentHere {
		op.received += *sent
	}
	return op.received - before
}

// newClock returns a committed clock. With idleAfter above 0 it runs on to its timers' horizon when the input goes idle.
func (op *Op) newClock(name string, idleAfter int64) *watermark.Clock {
	return op.namedClock(name, watermark.ClockConfig{Upstream: &op.Upstream, IdleAfter: idleAfter})
}

// namedClock completes a clock with its committed counters.
func (op *Op) namedClock(name string, config watermark.ClockConfig) *watermark.Clock {
	config.Time = op.counter(name+ledger.Clock, timing.Unknown)
	if config.NextDue != nil || !config.Wall && (config.Upstream.Limited || len(config.Upstream.Buffers) > 0) {
		config.Seen = op.counter(name+"/seen", timing.Unknown)
	}
	return op.addClock(config)
}

func (op *Op) addClock(config watermark.ClockConfig) *watermark.Clock {
	config.Upstream = cmp.Or(config.Upstream, &op.Upstream)
	config.Enter, config.After = op.Enter, slices.Clone(op.clocks)
	clock := op.Clocks.New(config)
	op.clocks = append(op.clocks, clock)
	return clock
}

// addTimer has a clock fire op's timer.
func (op *Op) addTimer(clock *watermark.Clock, timer watermark.Timer) {
	op.timed = clock
	clock.Add(timer)
}

// ReleasedBy returns the clock that releases what op has Buffered, or nil.
func (op *Op) ReleasedBy() *watermark.Clock { return cmp.Or(op.timed, op.timersClock) }

// HandleFailure gives work that cause has ended to its error policy, and counts
// what becomes of it. Its errors are those of policy.Handler.
func (e *Env) HandleFailure(cause error, work *policy.Work) (retried bool, err error) {
	blamed := e.ops[e.current]
	work.Operator = blamed.Label
	e.calling = nil
	outcome, err := e.failures.Handle(cause, work)
	if err != nil {
		return false, err
	}
	if outcome.Dropped == "" {
		return true, nil
	}
	e.OnFailure(outcome)
	at := outcome.Source
	blamed.countDrop(DropKey{Op: blamed, Reason: outcome.Dropped, Topic: at.Topic, Partition: at.Partition}, at.Offset)
	return false, nil
}

// attempt runs work that op does of its own accord, such as emitting a closed
// window. If it fails, it alone is rolled back and given to the error policy,
// and not the record that happened to move the clock. letter makes its dead letter.
func (op *Op) attempt(work func() error, letter func() (wire.Record, error)) error {
	since, outer := op.Journal.Begin()
	op.Enter()
	from, input := op.From, op.input
	op.From, op.input = op.PolicyOf, nil
	err := policy.Protect(work)
	op.From, op.input = from, input
	if err != nil {
		failed := &policy.Work{Policy: op.Policy, Since: since, Source: policy.Source{Partition: -1, Offset: -1}, Record: relabelled(letter)}
		if _, err := op.HandleFailure(err, failed); err != nil {
			return err
		}
	}
	op.Journal.End(outer)
	op.Enter()
	return nil
}

// relabelled keeps the schema headers of a held result's input off its dead letter, which has other bytes.
func relabelled(letter func() (wire.Record, error)) func() (wire.Record, error) {
	return func() (wire.Record, error) {
		raw, err := letter()
		codec.DropStaleSchemaHeaders(&raw, nil)
		return raw, err
	}
}

// deadLetterOf encodes a result that an operator held, and that so has no original bytes.
func (op *Op) deadLetterOf(serdes codec.Serdes, rec codec.Record) (letter wire.Record, err error) {
	if serdes.Value == nil {
		rec.Value = nil
	}
	err = codec.NewEncoder(op.bothWatched(serdes), &op.arena).Encode(&letter, op.Policy.DeadLetters, &rec)
	return letter, err
}
