package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// JoinSide is one stream of a stream-stream join, and the store of its records.
type JoinSide struct {
	In    *Stream
	Store *StoreDef
}

// StreamJoin joins two streams' records of one key that are close in time.
type StreamJoin struct {
	*Joiner
	Name        string
	Left, Right JoinSide
	Window      timing.Join
	// Unmatched holds the outer sides' records until their window closes.
	Unmatched *StoreDef
	Out       *Stream
}

// The numbers of the sides' buffers in Unmatched.
const (
	unmatchedRight = 0
	unmatchedLeft  = 1
)

type streamJoin struct {
	op          *Op
	clock       *watermark.Clock
	left, right *side
	// retention is how far behind the clock a record can still be a partner.
	retention int64
	// wholeFrom is the time before which a starting point may have left partners out, or 0.
	wholeFrom int64
}

// side is a JoinSide in a task.
type side struct {
	records *cache.Timeline
	keys    *keyCodec
	// unmatched is nil unless the side is outer.
	unmatched *buffer
	// A record at t matches partners in [t-before, t+after].
	before, after, grace int64
	// joiner takes this side as the left.
	joiner *Joiner
	out    *streamOutlet
	joined codec.Record
	copied any
}

// JoinStreams runs a StreamJoin.
func JoinStreams(def *StreamJoin) Wire {
	return func(op *Op) (err error) {
		w := def.Window
		j := &streamJoin{op: op, clock: op.newClock(def.Name, w.Idle), retention: w.Before + w.After + w.Grace}
		isNew, err := op.checkShape(def.Left.Store)
		if err != nil {
			return err
		}
		j.wholeFrom = op.wholeFrom(def.Name, isNew)
		if j.left, err = def.openSide(op, def.Left.Store, def.Joiner, unmatchedLeft); err != nil {
			return err
		}
		if j.right, err = def.openSide(op, def.Right.Store, def.swapped(), unmatchedRight); err != nil {
			return err
		}
		j.left.before, j.left.after = w.Before, w.After
		j.right.before, j.right.after = w.After, w.Before
		op.addTimer(j.clock, j)
		op.Timing = &Timing{j.clock, func() int64 { return min(j.left.nextAlone(), j.right.nextAlone()) }}
		op.fansOut()
		op.Prefetcher = &cache.Rosters{j.left.records, j.right.records}
		if def.Unmatched != nil {
			op.Buffered = func() int64 { return min(j.left.oldestUnmatched(), j.right.oldestUnmatched()) }
		}
		op.onRecord(def.Left.In, func(rec *codec.Record) error { return j.add(j.left, j.right, rec) })
		op.onRecord(def.Right.In, func(rec *codec.Record) error { return j.add(j.right, j.left, rec) })
		return nil
	}
}

// nextAlone returns the event time at which the side next emits a record that has found no match, or timing.Never.
func (s *side) nextAlone() int64 { return dueAfter(s.oldestUnmatched(), -s.dueThrough(0)) }

func (def *StreamJoin) openSide(op *Op, store *StoreDef, joiner *Joiner, bufferNumber byte) (s *side, err error) {
	s = &side{keys: op.keysOf(store), grace: def.Window.Grace, joiner: joiner, out: op.stream(def.Out), copied: store.Value.New()}
	s.joined.Value = joiner.Result.New()
	if s.records, err = op.openTimeline(store, store.Value); err != nil {
		return nil, err
	}
	if joiner.LeftOuter {
		s.unmatched, err = openBuffer(op, def.Unmatched, store.Serdes, bufferNumber)
	}
	return s, err
}

// add joins a record of one side with the other side's, and keeps it for those to come.
func (j *streamJoin) add(own, other *side, rec *codec.Record) error {
	j.op.Enter()
	if rec.Time > j.clock.Now() {
		// The two sides fall due at different ages, so a later time would put what is left in another order.
		if err := j.clock.CatchUp(j.op.pauseIfDue); err != nil {
			return err
		}
	}
	now := j.clock.Observe(rec.Time)
	if err := j.clock.Fire(); err != nil {
		return err
	}
	switch {
	case rec.Value == nil:
		return j.op.Drop(record.DropNoValue)
	case rec.NoKey && own.unmatched != nil:
		return j.emitAlone(own, rec)
	case rec.NoKey:
		return j.op.Drop(record.DropNoKey)
	}
	key, err := own.keys.encode(rec.Key)
	if err != nil {
		return err
	}
	oldest := now - j.retention
	matched, err := j.match(own, other, key, rec, oldest)
	if err != nil {
		return err
	}
	if rec.Time >= oldest {
		if err := own.keep(key, rec); err != nil {
			return err
		}
	}
	switch {
	case matched:
		return nil
	case own.unmatched == nil && rec.Time < oldest:
		return j.op.Drop(record.DropLate)
	case own.unmatched == nil:
		return nil
	case max(0, rec.Time-own.before) < j.wholeFrom:
		return j.op.Drop(record.DropPartial)
	case rec.Time <= own.dueThrough(now):
		return j.emitAlone(own, rec)
	default:
		return own.unmatched.put(rec.Time, key, rec, false)
	}
}

// beforeResult keeps a record's results behind those of the unmatched records that are due.
func (j *streamJoin) beforeResult() error {
	if err := j.clock.CatchUp(j.op.pauseIfDue); err != nil {
		return err
	}
	return j.op.pauseIfDue()
}

func (j *streamJoin) emitAlone(own *side, rec *codec.Record) error {
	if err := j.beforeResult(); err != nil {
		return err
	}
	return own.emit(rec, row{})
}

// match emits a result for each of a record's partners from the time oldest on.
func (j *streamJoin) match(own, other *side, key []byte, rec *codec.Record, oldest int64) (matched bool, err error) {
	for partner, err := range other.records.OfKey(key, max(rec.Time-own.before, oldest), rec.Time+own.after, false) {
		if err != nil {
			return false, err
		}
		if err := j.beforeResult(); err != nil {
			return false, err
		}
		if other.unmatched != nil {
			if err := other.unmatched.cancel(partner.Time, key); err != nil {
				return false, err
			}
		}
		if err := own.emit(rec, row{partner.Value, partner.Time}); err != nil {
			return false, err
		}
		j.op.Enter()
		matched = true
	}
	return matched, nil
}

// emit sends the result of a record of this side, whose partner may be none.
func (s *side) emit(rec *codec.Record, partner row) error {
	joined := &s.joined
	s.joiner.Join(rec.Value, partner.value, joined.Value)
	joined.Key, joined.NoKey = rec.Key, rec.NoKey
	joined.Time, joined.Headers = max(rec.Time, partner.time), rec.Headers
	return s.out.send(joined)
}

func (s *side) keep(key []byte, rec *codec.Record) error {
	if err := s.records.Clone(s.copied, rec.Value); err != nil {
		return err
	}
	return s.records.Append(key, rec.Time, s.copied)
}

// dueThrough returns the greatest time of a record that can no longer find a partner.
func (s *side) dueThrough(now int64) int64 { return now - s.after - s.grace - 1 }

func (s *side) oldestUnmatched() int64 {
	if s.unmatched == nil {
		return timing.Never
	}
	return s.unmatched.earliest
}

// oldestDue returns the time of the oldest unmatched record if it is due, and otherwise timing.Never.
func (s *side) oldestDue(now int64) int64 {
	if oldest := s.oldestUnmatched(); oldest <= s.dueThrough(now) {
		return oldest
	}
	return timing.Never
}

func (s *side) releaseThrough(through int64) (done bool, err error) {
	return s.unmatched.release(func(at int64) bool { return at <= through }, func(raw wire.Record) error {
		return s.unmatched.attempt(raw, func() error { return s.emit(&s.unmatched.released.Record, row{}) })
	})
}

func (s *side) horizon() (int64, error) {
	if s.unmatched == nil {
		return timing.Unknown, nil
	}
	return s.unmatched.horizon(s.after + s.grace + 1)
}

// Fire implements watermark.Timer. Unmatched records go out in time order, the right side's first.
func (j *streamJoin) Fire(now int64) (done bool, err error) {
	for worked := false; ; worked = true {
		left, right := j.left.oldestDue(now), j.right.oldestDue(now)
		if min(left, right) == timing.Never {
			return true, j.expire(now)
		}
		if stop, err := j.op.mustStopIf(worked); stop || err != nil {
			return false, err
		}
		if left < right {
			done, err = j.left.releaseThrough(min(j.left.dueThrough(now), right-1))
		} else {
			done, err = j.right.releaseThrough(min(j.right.dueThrough(now), left))
		}
		if err != nil || !done {
			return false, err
		}
	}
}

func (j *streamJoin) expire(now int64) error {
	if err := j.left.records.Expire(now-j.retention, j.retention/8); err != nil {
		return err
	}
	return j.right.records.Expire(now-j.retention, j.retention/8)
}

// Horizon implements watermark.Timer.
func (j *streamJoin) Horizon() (int64, error) {
	left, err := j.left.horizon()
	if err != nil {
		return 0, err
	}
	right, err := j.right.horizon()
	return max(left, right), err
}
