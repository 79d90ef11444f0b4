package operator

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// Processor is a user's processor.
type Processor struct {
	Name    string
	In, Out *Stream
	// Key and Value are the types that it forwards.
	Key, Value *slot.Type
	Stores     []*StoreDef
	// SetUp returns the function that handles a task's records.
	SetUp func(*Host) (func(*codec.Record) error, error)
}

// Host runs a Processor in a task.
type Host struct {
	*Op
	// Time is the time of the record or punctuation being handled.
	Time int64
	// Key and Value are the slots from which Forward sends.
	Key, Value any

	def       *Processor
	out       *streamOutlet
	forwarded codec.Record
	clock     *watermark.Clock
	// handling is the record whose callback is under way, if any.
	handling *codec.Record
	// eventTime is Time while that is a record's or an event-time timer's, and otherwise timing.Unknown.
	eventTime int64
	// eventTimers and wallTimers are nil if it has none of the kind.
	eventTimers, wallTimers *timerQueue
	expiries                []*expiry
	schedules               int
	started                 bool
	// failed is the first error that the callback under way was handed.
	failed error
}

// Process runs a Processor.
func Process(def *Processor) Wire {
	return func(op *Op) error {
		h := &Host{
			Op: op, Key: def.Key.New(), Value: def.Value.New(),
			def: def, out: op.stream(def.Out),
		}
		// Stream time is the task's, whatever the operators before this one hold.
		inputs := op.Upstream
		inputs.Buffers = nil
		h.clock = op.namedClock(def.Name+"/processor", watermark.ClockConfig{Upstream: &inputs})
		op.unstable = slot.Anything() // it may use a value's memory again for the next that it forwards
		op.fansOut()
		for _, store := range def.Stores {
			op.shares = append(op.shares, store.Name)
		}
		if err := h.openTimed(); err != nil {
			return err
		}
		handle, err := h.setUp()
		if err != nil {
			return err
		}
		op.onRecord(def.In, func(rec *codec.Record) error {
			if err := h.reach(rec.Time); err != nil {
				return err
			}
			h.begin(rec.Time)
			h.eventTime, h.handling = rec.Time, rec
			return h.end(handle(rec))
		})
		return nil
	}
}

// openTimed opens the stores in which something falls due, whether or not the processor ever does.
func (h *Host) openTimed() error {
	for _, def := range h.def.Stores {
		if def.Timers == nil {
			continue
		}
		if err := h.addTimers(def); err != nil {
			return err
		}
	}
	for _, def := range h.def.Stores {
		if def.Expiry == 0 {
			continue
		}
		store, err := h.openKeyValues(def, def.Value)
		if err != nil {
			return err
		}
		h.expiries = append(h.expiries, h.expire(def, store))
	}
	return nil
}

// reach moves the clocks on to a record's time, and fires the timers that come before it.
func (h *Host) reach(timestamp int64) error {
	if h.eventTimers != nil {
		h.eventTimers.clock.Observe(timestamp)
		if err := h.eventTimers.clock.FireAll(h.pauseIfDue); err != nil {
			return err
		}
	}
	for _, x := range h.expiries {
		x.clock.Observe(timestamp)
	}
	return nil
}

func (h *Host) setUp() (handle func(*codec.Record) error, err error) {
	h.begin(h.Now)
	err = h.end(policy.Protect(func() (err error) {
		handle, err = h.def.SetUp(h)
		return err
	}))
	h.started = true
	if err == nil && handle == nil {
		return nil, errors.New("its set-up returned a nil function")
	}
	return handle, cmp.Or(err, h.eventTimers.check(), h.wallTimers.check())
}

// begin comes before each callback.
func (h *Host) begin(time int64) {
	h.Enter()
	h.isProcessor = true
	h.Time, h.eventTime = time, timing.Unknown
	h.handling, h.failed = nil, nil
	if h.calling == nil {
		h.calling = h
		h.calls++
	}
}

// OpenCall numbers the processor's callback that a paused step is in the middle of. It is 0 if there is none.
func (e *Env) OpenCall() int64 {
	if e.calling == nil {
		return 0
	}
	return e.calls
}

// end returns a callback's outcome. It has failed if anything that it used did, whatever it then made of that.
func (h *Host) end(returned error) error {
	h.handling = nil
	if h.calling == h {
		h.calling = nil
	}
	if h.failed != nil {
		return h.failed
	}
	return returned
}

// note remembers an error that is about to be handed to the callback, and returns it.
func (h *Host) note(err error) error {
	if h.failed == nil {
		h.failed = err
	}
	return err
}

// CallbackContext returns the context of the callback under way.
func (h *Host) CallbackContext() context.Context { return h.scope(h.handling).Context() }

// EventTime returns the stream time as this processor may know it.
func (h *Host) EventTime() int64 { return h.clock.Observe(h.StreamTime) }

// Schedule has punctuate called at intervals of stream time or wall time.
func (h *Host) Schedule(interval time.Duration, wall bool, punctuate func(time.Time) error) (cancel func()) {
	millis, err := timing.Millis("the punctuation interval", interval, time.Millisecond)
	if err == nil && h.started {
		err = errors.New("Schedule was called after set-up, so a restart would forget it: schedule once, and keep what is due in a store")
	}
	if h.note(err) != nil {
		return func() {}
	}
	cancelled := new(int64)
	p := &punctuator{op: h.Op, interval: millis, next: new(h.Now + millis), call: func(now int64) error {
		if *cancelled != 0 {
			return nil
		}
		h.begin(now)
		return h.end(punctuate(timing.Time(now)))
	}}
	if !wall {
		p.streamTime = h.EventTime
		p.next = h.counter(h.def.Name+"/punctuation"+strconv.Itoa(h.schedules), 0)
		*p.next -= *p.next % millis // the interval may have changed
		h.schedules++
	}
	h.punctuation.all = append(h.punctuation.all, p)
	return func() { h.Journal.Set(cancelled, 1) }
}

// Forward sends what is in Key and Value downstream. A zero time stands for the callback's.
func (h *Host) Forward(at time.Time, headers record.Headers, noKey, noValue bool) error {
	switch {
	case h.failed != nil:
		return h.failed
	case !h.started:
		return h.note(errors.New("a processor cannot forward while it is being set up"))
	}
	h.forwarded = codec.Record{Key: h.Key, Value: h.Value, Time: h.Time, Headers: headers, NoKey: noKey}
	if noKey {
		h.def.Key.Clear(h.Key)
	}
	if noValue {
		h.forwarded.Value = nil
	}
	if !at.IsZero() {
		h.forwarded.Time = at.UnixMilli()
	}
	if err := codec.CheckTime(h.forwarded.Time); err != nil {
		return h.note(err)
	}
	if err := h.pauseIfDue(); err != nil {
		return h.note(err)
	}
	// Protected, so that a processor which recovers cannot hide a panic downstream.
	if err := policy.Protect(func() error { return h.out.send(&h.forwarded) }); err != nil {
		return h.note(err)
	}
	h.Enter()
	return nil
}
