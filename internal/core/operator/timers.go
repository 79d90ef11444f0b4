package operator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Timers declares the kind of a processor's store of timers. An entry has a key's deadline.
type Timers struct {
	Wall bool
	// Idle is as in timing.Windows.
	Idle int64
}

// TimerStore is a processor's open store of timers.
type TimerStore struct {
	host  *Host
	def   *StoreDef
	store *cache.Cache
	keys  *keyCodec
	// OnFire is called with the slot of a timer's key.
	OnFire func(key any, at time.Time) error
	key    any
	// firing is the timer whose callback is under way, if any.
	firing   string
	firingAt int64
}

// timerQueue fires all of a processor's timers of one kind, in the order of their times, their stores and their keys.
type timerQueue struct {
	host   *Host
	stores []*TimerStore
	clock  *watermark.Clock
	// round is the wall time up to which timers are being fired, if that was broken off, and
	// rested that at which it then ended. Records have a turn between, or slow timers could starve them.
	round, rested int64
	// last is the time of the last timer that the end of a bounded run fires, once that is known.
	// Those that are set beyond it stay, or one that sets itself again would never let the run end.
	last int64
}

func (h *Host) addTimers(def *StoreDef) error {
	store, err := h.openAgenda(def)
	if err != nil {
		return err
	}
	h.Prefetcher = store // most timers have their record's key
	q := h.queueFor(def.Timers)
	if idle := def.Timers.Idle; idle > 0 {
		q.clock.IdleAfter = min(cmp.Or(q.clock.IdleAfter, idle), idle)
	}
	q.stores = append(q.stores, &TimerStore{host: h, def: def, store: store, keys: h.keysOf(def), key: def.Key.New(), firingAt: timing.Unknown})
	return nil
}

func (h *Host) queueFor(kind *Timers) *timerQueue {
	q := &timerQueue{host: h, last: timing.Never}
	switch {
	case kind.Wall && h.wallTimers != nil:
		return h.wallTimers
	case kind.Wall:
		h.wallTimers = q
		h.Env.wallTimers = append(h.Env.wallTimers, q)
		q.clock = h.addClock(watermark.ClockConfig{Time: new(int64)})
	case h.eventTimers != nil:
		return h.eventTimers
	default:
		h.eventTimers = q
		q.clock = h.namedClock(h.def.Name+"/processor/timers", watermark.ClockConfig{Upstream: &h.Upstream, NextDue: q.earliest, Returns: true})
		h.Buffered, h.timersClock = q.buffered, q.clock
		h.Timing = &Timing{q.clock, q.earliest}
	}
	q.clock.Add(q)
	return q
}

var errForeignTimers = errors.New("it opens timers that are not its own: pass them to Process")

// OpenTimers returns one of the processor's stores of timers.
func (h *Host) OpenTimers(declared *StoreDef) *TimerStore {
	for _, q := range []*timerQueue{h.eventTimers, h.wallTimers} {
		if q == nil {
			continue
		}
		for _, s := range q.stores {
			if declared != nil && s.def.Name == declared.Name && s.def.Key.Is(declared.Key.Type) {
				return s
			}
		}
	}
	_ = h.note(errForeignTimers)
	return &TimerStore{host: h}
}

// check follows the set-up. q may be nil.
func (q *timerQueue) check() error {
	if q == nil {
		return nil
	}
	for _, s := range q.stores {
		if s.OnFire == nil {
			return fmt.Errorf("the timers %q have nothing to call: open them and call OnFire while the processor is set up", s.def.Name)
		}
	}
	return nil
}

// NextWallTimer returns a time at or before that of the first timer on the wall clock, or timing.Never.
func (e *Env) NextWallTimer() int64 {
	next := int64(timing.Never)
	for _, q := range e.wallTimers {
		next = min(next, q.earliest())
	}
	return next
}

func (q *timerQueue) earliest() int64 {
	earliest := int64(timing.Never)
	for _, s := range q.stores {
		earliest = min(earliest, s.store.Agenda.Earliest())
	}
	return earliest
}

func (q *timerQueue) buffered() int64 {
	if earliest := q.earliest(); earliest <= q.last {
		return earliest
	}
	return timing.Never
}

// Horizon implements watermark.Timer.
func (q *timerQueue) Horizon() (int64, error) {
	h := q.host
	switch {
	case q == h.wallTimers:
		return timing.Unknown, nil
	case q.last != timing.Never:
		return q.last, nil
	}
	horizon := int64(timing.Unknown)
	for _, s := range q.stores {
		latest, err := s.store.Agenda.Latest()
		if err != nil {
			return 0, err
		}
		horizon = max(horizon, latest)
	}
	if mark := h.Upstream.Watermark(); h.CloseWindows && mark.Finished && mark.Buffered == timing.Never {
		q.last = horizon
	}
	return horizon, nil
}

// Fire implements watermark.Timer.
func (q *timerQueue) Fire(now int64) (done bool, err error) {
	h := q.host
	if q != h.wallTimers {
		return q.fireThrough(now)
	}
	if q.rested == h.Now {
		return true, nil
	}
	q.round = cmp.Or(q.round, h.Now)
	if done, err = q.fireThrough(q.round); done {
		if q.round != h.Now {
			q.rested = h.Now
		}
		q.round = 0
	}
	return done, err
}

func (q *timerQueue) fireThrough(now int64) (done bool, err error) {
	for worked := false; q.earliest() <= now; {
		first := q.first()
		for e, err := range first.store.Agenda.Due(now) {
			if err != nil || worked && q.host.mustStop() {
				return false, err
			}
			if q.first() != first {
				break
			}
			if err := first.fire(e); err != nil {
				return false, err
			}
			worked = true
		}
	}
	return true, q.refresh()
}

func (q *timerQueue) first() *TimerStore {
	return slices.MinFunc(q.stores, func(a, b *TimerStore) int { return cmp.Compare(a.store.Agenda.Earliest(), b.store.Agenda.Earliest()) })
}

// refresh keeps a timer that has been moved or cancelled from holding the watermark back.
func (q *timerQueue) refresh() error {
	if !q.host.Clocks.InAdvance() {
		return nil
	}
	for _, s := range q.stores {
		if err := s.store.Agenda.Refresh(); err != nil {
			return err
		}
	}
	return nil
}

// fire removes a timer first, so that one whose callback fails is not fired again.
func (s *TimerStore) fire(e *cache.Entry) error {
	h, at := s.host, numberIn(e, 0)
	if err := s.keys.decode(e.Key(), s.key); err != nil {
		return err
	}
	s.store.Delete(e, e.Time)
	s.firing, s.firingAt = e.Key(), at
	defer func() { s.firingAt = timing.Unknown }()
	return h.attempt(func() error {
		h.begin(at)
		if !s.def.Timers.Wall {
			h.eventTime = at
		}
		return h.end(s.OnFire(s.key, timing.Time(at)))
	}, func() (wire.Record, error) { return wire.Record{Key: []byte(e.Key()), Time: at}, nil })
}

func (s *TimerStore) load(key any) (*cache.Entry, error) {
	if s.store == nil {
		return nil, errForeignTimers
	}
	encoded, err := s.keys.encode(key)
	if err != nil {
		return nil, err
	}
	return s.store.Load(encoded)
}

// Set gives a key a timer, in place of any that it has.
func (s *TimerStore) Set(key any, at time.Time) error {
	deadline := at.UnixMilli()
	if timing.Time(deadline).Before(at) {
		deadline++ // rounded up, so that it never fires early
	}
	e, err := s.load(key)
	switch {
	case err != nil:
	case codec.CheckTime(deadline) != nil:
		err = fmt.Errorf("a timer of %q is set for %v: it must be between the years 1970 and 9999", s.def.Name, at)
	case deadline <= s.firingAt && e.Key() == s.firing:
		err = fmt.Errorf("a timer of %q sets itself again for %v, which is no later, so it would fire for ever", s.def.Name, at)
	default:
		err = putNumbers(s.store, e, s.host.Time, deadline)
	}
	return s.host.note(err)
}

// Cancel removes a key's timer, if it has one.
func (s *TimerStore) Cancel(key any) error {
	e, err := s.load(key)
	if e != nil {
		s.store.Delete(e, s.host.Time)
	}
	return s.host.note(err)
}

// Get returns the time of a key's timer.
func (s *TimerStore) Get(key any) (at time.Time, found bool, err error) {
	e, err := s.load(key)
	if e == nil || !e.Present {
		return at, false, s.host.note(err)
	}
	return timing.Time(numberIn(e, 0)), true, nil
}
