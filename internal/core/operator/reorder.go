package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

type reorder struct {
	*buffer
	grace int64
	out   *streamOutlet
}

// Reorder holds each record until the clock is the delay past it, and releases them in timestamp order.
func Reorder(in *Stream, store *StoreDef, delay timing.Delay, to *Stream) Wire {
	return func(op *Op) error {
		held, err := openBuffer(op, store, store.Serdes, 0)
		if err != nil {
			return err
		}
		r := &reorder{held, delay.Grace, op.stream(to)}
		clock := op.newClock(store.Name, delay.Idle)
		op.addTimer(clock, r)
		op.Timing = &Timing{clock, func() int64 { return dueAfter(held.earliest, r.grace) }}
		op.Buffered = func() int64 { return held.earliest }
		op.fansOut()
		op.onRecord(in, func(rec *codec.Record) (err error) {
			op.Enter()
			if rec.Time <= clock.Now()-r.grace {
				if err := clock.CatchUp(op.pauseIfDue); err != nil {
					return err
				}
			}
			if rec.Time < clock.Now()-r.grace {
				return r.out.send(rec)
			}
			var key []byte
			if !rec.NoKey {
				if key, err = held.keys.encode(rec.Key); err != nil {
					return err
				}
			}
			clock.Observe(rec.Time)
			if err := held.put(rec.Time, key, rec, false); err != nil {
				return err
			}
			return clock.Fire()
		})
		return nil
	}
}

// Fire implements watermark.Timer.
func (r *reorder) Fire(now int64) (bool, error) {
	return r.release(func(at int64) bool { return at <= now-r.grace }, func(raw wire.Record) error {
		return r.attempt(raw, func() error { return r.out.send(&r.released.Record) })
	})
}

// Horizon implements watermark.Timer.
func (r *reorder) Horizon() (int64, error) { return r.horizon(r.grace) }
