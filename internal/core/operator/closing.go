package operator

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// closing is the state with which an aggregation emits and removes closed windows.
type closing struct {
	clock *watermark.Clock
	// leader is the aggregation whose clock that is: this one, or the first of those that it rolls up.
	leader *windowed
	// lag is how far the clock must be past a window's end to close it for every key.
	lag int64
	// keyClocks is set in a leader whose keys have their own. keyClosed is what that of the key last observed has closed.
	keyClocks *keyClocks
	keyClosed int64
	// emittedAhead is the greatest end of a window that a key's clock has emitted and that is kept, if any can be.
	emittedAhead *int64
	// emittedThrough is the time by which every window that ended has been emitted.
	// emittedAfter counts those, of the windows that end a millisecond later, that
	// have been too. Both are committed, so a restart goes on where the task was.
	emittedThrough, emittedAfter *int64
	// brokenOffAt is what had closed when emitting last stopped midway. A longer grace must not reopen the part that has gone out.
	brokenOffAt *int64
	// oldestPending is at or before the At of every window not yet emitted.
	oldestPending int64
	// resumeAt is the position at which interrupted emitting goes on, as long as the task lives.
	resumeAt  string
	resumeLog *undo.Log[string]
	// due is the closed time at which there is next something to do.
	due int64
	// wholeFrom is the earliest start of a window that is not partial.
	wholeFrom int64
	formerly  formerLayouts
	// emittedAll is whether the last emit has removed every window before the oldest that is pending.
	emittedAll bool
	// result is the slot of the final result being emitted, whose window may have been removed.
	result any
}

func (w *windowed) startClosing(leader *windowed) error {
	name := w.Store.Name
	w.closing = closing{
		leader:         cmp.Or(leader, w),
		keyClosed:      math.MinInt64,
		emittedThrough: w.op.counter(name+ledger.Through, timing.Unknown),
		emittedAfter:   w.op.counter(name+ledger.Partly, 0),
		brokenOffAt:    w.op.counter(name+ledger.Closing, timing.Unknown),
		oldestPending:  w.store.Earliest(),
		resumeLog:      undo.NewLog(&w.op.Journal, func(earlier *string) { w.resumeAt = *earlier }),
		result:         w.store.New(),
	}
	if leader == nil {
		w.clock = w.op.namedClock(name, watermark.ClockConfig{Upstream: &w.op.Upstream, IdleAfter: w.windows.Idle, Wall: w.windows.Wall})
		w.lag = w.windows.Grace + w.windows.Wait() + w.windows.KeyLag
	} else {
		w.clock, w.lag = leader.clock, leader.lag
	}
	w.formerly = w.op.formerLayoutsOf(name)
	w.op.addTimer(w.clock, w)
	w.op.Timing = &Timing{w.clock, w.nextResult}
	w.op.Closers = append(w.op.Closers, Closer{name, w.closed})
	if !w.Final && w.Retention > 0 {
		w.op.beforeCommit = append(w.op.beforeCommit, w.noteClosed)
	}
	if w.Final {
		w.op.Buffered = w.buffered
		w.op.onlyTimed = func() bool {
			return !slices.ContainsFunc(w.aggregator.inputs, func(in *input) bool { return in.late != nil && in.late.attached })
		}
	}
	isNew, err := w.op.checkShape(w.Store)
	if err != nil {
		return err
	}
	if err := w.startKeyClocks(); err != nil {
		return err
	}
	w.wholeFrom = firstWholeStart(w.windows, w.op.wholeFrom(name, isNew))
	if leader != nil {
		return nil
	}
	if emitted, ok := w.op.Foreign[name]; isNew || ok && EmittedThrough(w.windows, emitted) > *w.emittedThrough {
		return w.takeOver()
	}
	return nil
}

// EmittedThrough converts the last close time that Kafka Streams emitted.
func EmittedThrough(windows *timing.Windows, emitted int64) int64 {
	return emitted - min(windows.Wait(), 1)
}

// takeOver sets the clocks for state that came without ours, as Kafka Streams'
// does. That records only the last close time it emitted, which lags its clock.
func (w *windowed) takeOver() error {
	if emitted, ok := w.op.Foreign[w.Store.Name]; ok {
		*w.emittedThrough, *w.emittedAfter = EmittedThrough(w.windows, emitted), 0
		w.clock.Seed(*w.emittedThrough + w.lag - w.windows.KeyLag)
	}
	newest := int64(timing.Unknown)
	for e, err := range w.store.ByTime(storage.Span{Open: true, Reverse: true}) {
		if err != nil {
			return err
		}
		at := w.store.ID(e).At
		if at < newest {
			break // the newest record is in the newest window
		}
		newest = at
		if w.windows.Kind == timing.Session {
			w.clock.Seed(at)
		} else {
			w.clock.Seed(e.Time)
		}
	}
	return nil
}

// closed returns the time at or before which every window end is closed. It
// never goes back, even if the grace has been lengthened.
func (w *windowed) closed() int64 {
	return max(w.clock.Now()-w.lag, *w.emittedThrough, *w.brokenOffAt, *w.leader.emittedThrough)
}

// buffered is the aggregation's Buffered. A key that is behind may yet open any window that is not closed for all.
func (w *windowed) buffered() int64 {
	if w.windows.PerKey && w.oldestPending != timing.Never {
		return max(0, min(w.oldestPending, w.closed()-w.windows.Reach()))
	}
	return w.oldestPending
}

// nextResult is the aggregation's Timing.Due.
func (w *windowed) nextResult() int64 {
	if !w.Final || w.oldestPending == timing.Never {
		return timing.Never
	}
	return w.end(w.oldestPending) + w.lag
}

// noteClosed has a commit record the windows that have closed with nothing falling due, as those that are kept do.
func (w *windowed) noteClosed() { w.op.Journal.Raise(w.emittedThrough, w.closed()) }

// end returns the end of the window with this At.
func (w *windowed) end(at int64) int64 {
	if w.windows.Kind == timing.Session {
		return at
	}
	return w.windows.End(at)
}

// opened notes a new window.
func (w *windowed) opened(at, end int64) {
	w.op.Journal.Lower(&w.oldestPending, at)
	if !w.Final {
		end += w.Retention
	}
	w.op.Journal.Lower(&w.due, end)
}

// Horizon implements watermark.Timer.
func (w *windowed) Horizon() (int64, error) {
	at, err := w.store.Latest()
	if w.Final && w.oldestPending != timing.Never {
		at = max(at, w.oldestPending) // its window may have been deleted
	}
	if at == timing.Unknown || err != nil {
		return timing.Unknown, err
	}
	return w.end(at) + w.lag, nil
}

// Fire implements watermark.Timer.
func (w *windowed) Fire(int64) (done bool, err error) {
	closed := w.closed()
	if closed < w.due {
		return true, nil
	}
	due := int64(timing.Never)
	if w.Final {
		if done, err := w.emit(closed); !done {
			return false, err
		}
		if w.oldestPending != timing.Never {
			due = w.end(w.oldestPending)
		}
	}
	w.op.Journal.Raise(w.emittedThrough, closed)
	if w.emittedAll {
		w.store.ClearedBefore(w.oldestPending)
	} else if done, err := w.expire(closed - w.Retention); !done {
		return false, err
	}
	if oldest := w.store.Earliest(); oldest != timing.Never {
		due = min(due, w.end(oldest)+w.Retention)
	}
	w.op.Journal.Set(&w.due, due)
	return true, nil
}

// emit sends the final result of each window that ends at or before closed.
func (w *windowed) emit(closed int64) (done bool, err error) {
	journal := &w.op.Journal
	from, skip := w.resumeAt, int64(0)
	if from == "" {
		// After a restart, oldestPending is before all the windows that were emitted and are kept.
		from, skip = storage.Position(max(w.oldestPending, *w.emittedThrough-w.windows.Reach())), *w.emittedAfter
	}
	w.emittedAll = w.Retention == 0 && len(from) == storage.TimeBytes && storage.ReadTime(from) <= w.store.Earliest()
	next := int64(timing.Never)
	worked := false
	for e, err := range w.store.ByTime(storage.Span{From: from, Open: true}) {
		if err != nil {
			return false, err
		}
		id := w.store.ID(e)
		end := w.end(id.At)
		if end > closed {
			next = id.At
			break
		}
		w.op.Enter()
		if end <= *w.emittedThrough {
			w.emittedAll = false
			continue
		}
		if end > *w.emittedThrough+1 {
			journal.Set(w.emittedThrough, end-1)
			journal.Set(w.emittedAfter, 0)
			skip = 0
		}
		if skip > 0 {
			skip--
			w.emittedAll = false
			continue
		}
		stop, err := w.op.mustStopIf(worked)
		if err != nil {
			return false, err
		}
		if stop {
			w.setResume(w.store.Position(e))
			journal.Set(&w.oldestPending, id.At)
			journal.Raise(w.brokenOffAt, closed)
			return false, nil
		}
		if err := w.emitOne(e, id); err != nil {
			return false, err
		}
		worked = true
	}
	w.setResume("")
	journal.Set(w.emittedAfter, 0)
	journal.Set(&w.oldestPending, next)
	return true, nil
}

func (w *windowed) setResume(position string) {
	w.resumeLog.Save(w.resumeAt)
	w.resumeAt = position
}

func (w *windowed) emitOne(e *cache.Entry, id storage.ID[string]) error {
	if err := w.decodeKey(id, w.update.Key); err != nil {
		return err
	}
	key, _, end := w.Store.WindowKeys.Split(w.update.Key)
	again, err := w.wasEmitted(id.Key, key, end)
	if err != nil {
		return err
	}
	if w.Retention > 0 {
		w.op.Journal.Set(w.emittedAfter, *w.emittedAfter+1)
	}
	return w.release(e, id, again)
}

// release removes a closed window, unless it is to be kept, and emits it, unless that would be again. Its key must have been decoded.
func (w *windowed) release(e *cache.Entry, id storage.ID[string], again bool) error {
	final := &w.update
	w.store.Assign(w.result, e.Value)
	final.Value, final.Time = w.result, e.Time
	if w.windows.Kind == timing.Session {
		final.Time = id.At
	}
	if w.Retention == 0 {
		w.store.Remove(e, final.Time)
	}
	if start, _ := w.Store.Bounds(id); again || w.isPartial(start) {
		return nil
	}
	return w.op.attempt(func() error { return w.out.send(final) }, func() (wire.Record, error) {
		serdes := codec.Serdes{Key: w.Store.WindowKeys.Serde(w.Store.Key, w.windows), Value: w.Store.Value}
		return w.op.deadLetterOf(serdes, final.Record)
	})
}

// expire removes each window that ends at or before a time.
func (w *windowed) expire(through int64) (done bool, err error) {
	worked := false
	for e, err := range w.store.ByTime(storage.Span{From: storage.Position(w.store.Earliest()), Open: true}) {
		if err != nil {
			return false, err
		}
		at := w.store.ID(e).At
		done = w.end(at) > through
		stop, err := w.op.mustStopIf(worked && !done)
		if err != nil {
			return false, err
		}
		if done || stop {
			w.store.ClearedBefore(at)
			return done, nil
		}
		w.store.Remove(e, e.Time)
		worked = true
	}
	w.store.ClearedBefore(timing.Never)
	return true, nil
}
