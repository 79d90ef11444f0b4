package operator

import (
	"fmt"

	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Suppression says how long a table's updates are held back, and how many.
type Suppression struct {
	// TimeLimit is the wait of a suppression that does not follow windows.
	TimeLimit int64
	// Idle is the silence after which that releases everything; 0 never does.
	Idle int64
	// MaxRecords and MaxBytes bound each task's buffer; 0 does not.
	MaxRecords, MaxBytes int64
	// EmitEarly makes room by emitting the oldest; otherwise a full buffer is an error.
	EmitEarly bool
}

type suppress struct {
	*buffer
	Suppression
	out *tablePorts
	// dueThrough returns the greatest buffer time that is due.
	dueThrough func(now int64) int64
	// indexed is whether each key's buffer time is kept in the store, as it cannot be told from the key.
	indexed bool
}

// The first byte of a key of a Suppress's store.
const (
	suppressedRecords = 0
	bufferTimes       = 1
)

func openSuppress(op *Op, store *StoreDef, limits Suppression, table *Table) (*suppress, error) {
	held, err := openBuffer(op, store, store.Serdes, suppressedRecords)
	if err != nil {
		return nil, err
	}
	if limits.MaxRecords != 0 || limits.MaxBytes != 0 {
		if err := held.count(); err != nil {
			return nil, err
		}
	}
	_, err = op.checkShape(store)
	return &suppress{buffer: held, Suppression: limits, out: op.table(table)}, err
}

// SuppressUntilClosed emits each window's last update as the aggregation upstream closes it.
func SuppressUntilClosed(in *Table, aggregation *Aggregation, store *StoreDef, limits Suppression, table *Table) Wire {
	windowKeys, reach := aggregation.Store.WindowKeys, aggregation.Store.Windows.Reach()
	return func(op *Op) error {
		s, err := openSuppress(op, store, limits, table)
		if err != nil {
			return err
		}
		windows := op.table(aggregation.Table).windows
		s.dueThrough = func(int64) int64 { return windows.closed() }
		op.addTimer(windows.clock, s)
		op.Timing = &Timing{windows.clock, func() int64 { return dueAfter(s.earliest, windows.lag) }}
		op.onlyTimed = func() bool { return limits.MaxRecords == 0 && limits.MaxBytes == 0 }
		op.fansOut()
		op.Buffered = func() int64 {
			if s.earliest == timing.Never {
				return timing.Never
			}
			return max(0, s.earliest-reach)
		}
		op.onUpdate(in, func(u *Update) error {
			op.Enter()
			key, err := s.keys.encode(u.Key)
			if err != nil {
				return err
			}
			_, _, end := windowKeys.Split(u.Key)
			if u.Value == nil {
				return s.cancel(end, key)
			}
			if err := s.put(end, key, &u.Record, true); err != nil {
				return err
			}
			return s.checkLimits(windows.clock.Now())
		})
		return nil
	}
}

// SuppressForTime emits a key's last update once the clock is the time limit past its first.
func SuppressForTime(in *Table, store *StoreDef, limits Suppression, table *Table) Wire {
	return func(op *Op) error {
		s, err := openSuppress(op, store, limits, table)
		if err != nil {
			return err
		}
		s.indexed = true
		s.dueThrough = func(now int64) int64 { return now - limits.TimeLimit }
		clock := op.newClock(store.Name, limits.Idle)
		op.addTimer(clock, s)
		op.Timing = &Timing{clock, func() int64 { return dueAfter(s.earliest, limits.TimeLimit) }}
		op.Buffered = func() int64 { return s.earliest }
		op.fansOut()
		op.onUpdate(in, func(u *Update) error {
			op.Enter()
			if err := s.putSinceFirst(u, clock); err != nil {
				return err
			}
			clock.Observe(u.Time)
			if err := clock.Fire(); err != nil {
				return err
			}
			return s.checkLimits(clock.Now())
		})
		return nil
	}
}

// putSinceFirst holds an update at the time of its key's first that is still held.
func (s *suppress) putSinceFirst(u *Update, clock *watermark.Clock) error {
	key, first, err := s.firstOf(u.Key)
	if err != nil {
		return err
	}
	if clock.Behind() && first.Present && (first.Time <= s.dueThrough(clock.Now()) || s.overfull()) {
		// The update that is held may be due, and must then go out before this one replaces it.
		if err := clock.CatchUp(s.op.pauseIfDue); err != nil {
			return err
		}
		if key, first, err = s.firstOf(u.Key); err != nil {
			return err
		}
	}
	if !first.Present {
		if err := s.store.Set(first, s.store.Zero, u.Time); err != nil {
			return err
		}
	}
	return s.put(first.Time, key, &u.Record, true)
}

// firstOf returns a key's bytes and its bufferTime.
func (s *suppress) firstOf(key any) (encoded []byte, first *cache.Entry, err error) {
	if encoded, err = s.keys.encode(key); err != nil {
		return nil, nil, err
	}
	first, err = s.bufferTime(encoded)
	return encoded, first, err
}

// bufferTime returns the entry whose timestamp is the key's buffer time.
func (s *suppress) bufferTime(key []byte) (*cache.Entry, error) {
	return s.store.Load(append([]byte{bufferTimes}, key...))
}

func (s *suppress) overfull() bool {
	return s.MaxRecords > 0 && s.records > s.MaxRecords || s.MaxBytes > 0 && s.bytes > s.MaxBytes
}

// checkLimits refuses a buffer that is too full even without what is due.
func (s *suppress) checkLimits(now int64) (err error) {
	if !s.overfull() || s.EmitEarly {
		return nil
	}
	for done := false; !done; {
		if done, err = s.Fire(now); err != nil || !s.overfull() {
			return err
		}
		if err := s.op.pauseIfDue(); err != nil {
			return err
		}
	}
	return &policy.OperatorError{Operator: s.op.Label, Fatal: true, Err: fmt.Errorf(
		"the buffer is full, with %d records in %d bytes: raise its limit, or drop the limit, as the buffer is on disk", s.records, s.bytes)}
}

// Fire implements watermark.Timer.
func (s *suppress) Fire(now int64) (bool, error) {
	through := s.dueThrough(now)
	return s.release(func(at int64) bool { return at <= through || s.EmitEarly && s.overfull() }, func(raw wire.Record) error {
		if s.indexed {
			first, err := s.bufferTime(raw.Key)
			if err != nil {
				return err
			}
			s.store.Delete(first, raw.Time)
		}
		return s.attempt(raw, func() error { return s.out.send(&s.released) })
	})
}

// Horizon implements watermark.Timer. One that follows windows leaves it to their aggregation.
func (s *suppress) Horizon() (int64, error) {
	if !s.indexed {
		return timing.Unknown, nil
	}
	return s.horizon(s.TimeLimit)
}
