package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// CountWindowed is an aggregation over windows of so many records. Its Store has the open window's aggregate for each key.
type CountWindowed struct {
	*Aggregation
	timing.Counts
	// Progress has each open window's time of opening, number of records and earliest timestamp.
	// A deadline in place of the first would outlive a change of the limit.
	Progress   *StoreDef
	WindowKeys *codec.WindowKeys
	// Serdes are the results'.
	codec.Serdes
	Out *Stream
}

type countWindows struct {
	*CountWindowed
	op         *Op
	aggregates *rows
	progress   *cache.Cache
	aggregator *aggregator
	clock      *watermark.Clock
	out        *streamOutlet
	result     codec.Record
	key        any
}

// AggregateCounts emits each window's aggregate as it closes, keyed by its earliest and latest timestamps.
func AggregateCounts(def *CountWindowed) Wire {
	return func(op *Op) (err error) {
		c := &countWindows{CountWindowed: def, op: op, out: op.stream(def.Out), key: def.Store.Key.New()}
		c.clock = op.namedClock(def.Store.Name, watermark.ClockConfig{Upstream: &op.Upstream, IdleAfter: def.Idle, Returns: true})
		if c.aggregates, err = openRows(op, def.Store, def.Table); err != nil {
			return err
		}
		if c.progress, err = op.openAgenda(def.Progress); err != nil {
			return err
		}
		c.result = codec.Record{Key: def.WindowKeys.New(), Value: c.aggregates.New()}
		c.aggregator = newAggregator(op, def.Aggregation, c.aggregates.Cache, false, c.aggregates.keyOf)
		c.aggregator.onRecord(c.add)
		op.addTimer(c.clock, c)
		op.Timing = &Timing{c.clock, c.nextCut}
		op.fansOut()
		op.Buffered = c.buffered
		return nil
	}
}

// buffered is the event time at which the oldest window opened. A record that was older than that was as far behind when it came.
func (c *countWindows) buffered() int64 { return c.progress.Agenda.Earliest() }

// nextCut is when the oldest window's time is up.
func (c *countWindows) nextCut() int64 { return dueAfter(c.buffered(), c.Limit) }

// add has the windows whose time is up go out first, and the record's own even if the watermark holds the clock back.
func (c *countWindows) add(in *input, rec *codec.Record) error {
	now := max(c.clock.Observe(rec.Time), rec.Time)
	if err := c.clock.Fire(); err != nil {
		return err
	}
	aggregate, progress, err := c.find(rec.Key)
	if err == nil && progress.Present && numberIn(progress, 0)+c.Limit <= now {
		if err = c.closeKey(rec.Key); err == nil {
			aggregate, progress, err = c.find(rec.Key)
		}
	}
	if err != nil {
		return err
	}
	opened, records, first := now, int64(1), rec.Time
	if progress.Present {
		opened, records, first = numberIn(progress, 0), numberIn(progress, 1)+1, min(first, numberIn(progress, 2))
	}
	if err := c.aggregate(in, rec, aggregate); err != nil {
		return err
	}
	if err := putNumbers(c.progress, progress, resultTime(progress, rec.Time), opened, records, first); err != nil {
		return err
	}
	if records < c.Records {
		return nil
	}
	return c.closeKey(rec.Key)
}

// closeKey closes a key's window, behind those that the clock has left for later.
func (c *countWindows) closeKey(key any) error {
	if err := c.clock.CatchUp(c.op.pauseIfDue); err != nil {
		return err
	}
	_, progress, err := c.find(key)
	if err != nil || !progress.Present {
		return err
	}
	return c.close(progress)
}

func (c *countWindows) find(key any) (aggregate, progress *cache.Entry, err error) {
	if aggregate, err = c.aggregates.find(key); err != nil {
		return nil, nil, err
	}
	progress, err = c.progress.Load([]byte(aggregate.Key()))
	return aggregate, progress, err
}

func (c *countWindows) aggregate(in *input, rec *codec.Record, e *cache.Entry) error {
	a := c.aggregator
	if err := a.resume(e, rec.Key); err != nil {
		return err
	}
	a.add(in, rec.Key, rec.Value)
	if err := c.aggregates.Update(e, a.result(), resultTime(e, rec.Time)); err != nil {
		return err
	}
	e.History = a.draft.history
	return nil
}

func (c *countWindows) close(progress *cache.Entry) error {
	c.op.Enter()
	first, last := numberIn(progress, 2), progress.Time
	c.progress.Delete(progress, last)
	aggregate, err := c.aggregates.Peek([]byte(progress.Key()))
	if err != nil || !aggregate.Present { // at least once, a crash can part the two stores
		return err
	}
	if err := c.aggregates.keys.decode(aggregate.Key(), c.key); err != nil {
		return err
	}
	result := &c.result
	c.WindowKeys.Set(result.Key, c.key, first, last)
	c.aggregates.Assign(result.Value, aggregate.Value)
	result.Time = last
	c.aggregates.Delete(aggregate, last)
	return c.op.attempt(
		func() error { return c.out.send(result) },
		func() (wire.Record, error) { return c.op.deadLetterOf(c.Serdes, *result) })
}

// Horizon implements watermark.Timer.
func (c *countWindows) Horizon() (int64, error) {
	opened, err := c.progress.Agenda.Latest()
	if opened == timing.Unknown || err != nil {
		return timing.Unknown, err
	}
	return opened + c.Limit, nil
}

// Fire implements watermark.Timer.
func (c *countWindows) Fire(now int64) (done bool, err error) {
	worked := false
	for progress, err := range c.progress.Agenda.Due(now - c.Limit) {
		if err != nil {
			return false, err
		}
		if stop, err := c.op.mustStopIf(worked); stop || err != nil {
			return false, err
		}
		if err := c.close(progress); err != nil {
			return false, err
		}
		worked = true
	}
	if c.op.Clocks.InAdvance() {
		return true, c.progress.Agenda.Refresh() // a window that has filled up must not hold the watermark back
	}
	return true, nil
}
