package watermark

import (
	"slices"

	"github.com/freshet-go/freshet/internal/timing"
)

// Timer is work that falls due as a Clock moves.
type Timer interface {
	// Fire does what is due at event time now. It may stop early, when its task
	// must send or commit, if it reports that it is not done.
	Fire(now int64) (done bool, err error)
	// Horizon returns the event time at which all that it now holds will have fallen due.
	Horizon() (int64, error)
}

// Follower is a Timer that may share another's clock, and so must not have it moved in vain.
type Follower interface {
	// HorizonWithin is Horizon for a clock that cannot go beyond a bound.
	HorizonWithin(bound int64) (int64, error)
}

// ClockConfig describes an operator's clock.
type ClockConfig struct {
	Upstream *Upstream
	// Time is the event time, and Seen the greatest timestamp before the watermark
	// limits it. Both are committed counters. Seen is nil if nothing can limit it.
	Time, Seen *int64
	// NextDue is set for a clock that follows the task's stream time, where its Upstream
	// is InStep. It returns a time at or before that of its timers' next work.
	NextDue func() int64
	// Wall makes it the wall clock, which only never goes back.
	Wall bool
	// IdleAfter, if above 0, is the silence after which the clock runs on to its timers' horizon.
	IdleAfter int64
	// Returns has it only lend that horizon to its timers. It is for an operator that finds no
	// record late, and that would otherwise time its next ones from a moment that has not come.
	Returns bool
	// Enter is called before the clock moves of its own accord, so that a failure names its operator.
	Enter func()
	// After has the clocks of all operators upstream.
	After []*Clock
}

// Clock is an operator's event time: the greatest timestamp that it has seen,
// but no later than its inputs' low watermark or a result that is held back upstream.
type Clock struct {
	ClockConfig
	// Eager is whether a record that moves the clock could overtake what its timers leave for later. So they leave nothing then.
	Eager bool

	clocks *Clocks
	low    int64
	// lent is the horizon that a clock which Returns has run to since the last record, or timing.Unknown.
	lent   int64
	timers []Timer
	// trailing counts the timers that stay behind those added later.
	trailing int
	// lastRecord is the wall time of the last record, or of the task's start.
	lastRecord int64
	// behind is whether the timers may not have done all that is due.
	behind bool

	// noted is the event time as of the wall time movedAt.
	noted, movedAt int64
	// startedAt and stuckSince are wall times. The second is timing.Never unless it is stuck.
	startedAt, stuckSince int64
}

// Add has t fired as the clock moves, after the timers added before it.
func (c *Clock) Add(t Timer) { c.timers = slices.Insert(c.timers, len(c.timers)-c.trailing, t) }

// AddLast has t fired after all other timers.
func (c *Clock) AddLast(t Timer) {
	c.timers = append(c.timers, t)
	c.trailing++
}

// HasOneTimer reports whether nothing but its own operator follows the clock.
func (c *Clock) HasOneTimer() bool { return len(c.timers) == 1 }

// Now returns the event time, or timing.Unknown.
func (c *Clock) Now() int64 { return *c.Time }

// Seed sets a clock that was not committed, from what the operator's state shows.
func (c *Clock) Seed(t int64) { *c.Time = max(*c.Time, t) }

// Observe takes in a record's timestamp and returns the event time.
func (c *Clock) Observe(t int64) int64 {
	journal := c.clocks.Journal
	c.lastRecord, c.lent = *c.clocks.WallTime, timing.Unknown
	if c.Seen != nil {
		journal.Raise(c.Seen, t)
		c.follow()
	} else {
		journal.Raise(c.Time, t)
	}
	return *c.Time
}

func (c *Clock) followsStreamTime() bool { return c.NextDue != nil && c.Upstream.InStep }

// limit is how far the clock may go. A buffer is asked each time, as a record can have entered it.
func (c *Clock) limit() int64 {
	if c.NextDue == nil {
		return min(c.low, c.Upstream.buffered())
	}
	// Timers must fire between the records that a buffer releases, also where that is ahead of the watermark, as after a restart.
	return min(max(c.low, c.Upstream.released()), c.Upstream.buffered())
}

// follow moves the clock as near to what it has seen as it may go.
func (c *Clock) follow() {
	journal := c.clocks.Journal
	if c.followsStreamTime() {
		journal.Raise(c.Seen, *c.clocks.StreamTime)
	}
	if *c.Seen > *c.Time {
		journal.Raise(c.Time, min(*c.Seen, c.limit()))
	}
}

// Fire has the timers do what is due, or as much as they can before the task must stop.
func (c *Clock) Fire() error {
	if !c.clocks.stopped || c.Eager {
		if done, err := c.fire(); done || err != nil {
			return err
		}
	}
	c.Stop()
	return nil
}

// MayStop reports whether the timers may leave work for later.
func (c *Clock) MayStop() bool { return !c.Eager || c.clocks.advancing == c }

// Stop notes that one of the timers has left work for later.
func (c *Clock) Stop() {
	c.behind = true
	c.clocks.unfinished, c.clocks.stopped = true, true
}

// CatchUp has the timers do what they have left, for an operator whose next result
// must not overtake that. It calls between each time that they stop.
func (c *Clock) CatchUp(between func() error) error {
	if !c.behind {
		return nil
	}
	return c.FireAll(between)
}

// FireAll is CatchUp for timers that have not been fired since the clock moved.
func (c *Clock) FireAll(between func() error) error {
	for {
		if done, err := c.fire(); done || err != nil {
			return err
		}
		if err := between(); err != nil {
			return err
		}
	}
}

// Behind reports whether the timers may have left work for later.
func (c *Clock) Behind() bool { return c.behind }

func (c *Clock) fire() (done bool, err error) {
	for _, t := range c.timers {
		if done, err := t.Fire(max(*c.Time, c.lent)); !done || err != nil {
			return false, err
		}
	}
	return true, nil
}

// advance moves the clock for every reason other than a record.
func (c *Clock) advance() error {
	defer c.noteMove()
	c.Enter()
	c.lent = timing.Unknown
	mark := c.Upstream.Watermark()
	if c.Seen != nil {
		c.low = mark.Low
		c.follow()
		if c.Upstream.Direct {
			c.clocks.Journal.Raise(c.Time, min(mark.High, c.low))
		}
		c.reportStalls()
	}
	if c.Wall {
		c.Seed(*c.clocks.WallTime) // not through the journal, or an idle task would never stop committing
	}
	var err error
	switch {
	case mark.Finished && c.clocks.CloseAtEnd:
		err = c.runToHorizon(mark.Buffered)
	case c.IdleAfter > 0 && mark.CaughtUp-c.lastRecord >= c.IdleAfter:
		err = c.runToHorizon(min(mark.Buffered, mark.CaughtUp))
	}
	if err != nil {
		return err
	}
	return c.Fire()
}

func (c *Clock) reportStalls() {
	if *c.Seen <= *c.Time {
		return
	}
	for _, buffer := range c.Upstream.Buffers {
		staysOpen := buffer.Clock != nil && buffer.Clock.IdleAfter == 0 && !buffer.Clock.Wall
		if staysOpen && c.lastRecord-buffer.Clock.lastRecord >= warnAfter && buffer.Oldest() <= *c.Time && c.lastRecord >= buffer.liveUntil() {
			buffer.OnStall()
		}
	}
}

// runToHorizon goes no further than the timers need, which leaves later windows open for later records.
func (c *Clock) runToHorizon(bound int64) error {
	for _, t := range c.timers {
		horizon, err := horizonOf(t, bound)
		switch {
		case err != nil:
			return err
		case c.Returns:
			c.lent = max(c.lent, min(horizon, bound))
		default:
			c.clocks.Journal.Raise(c.Time, min(horizon, bound))
		}
	}
	return nil
}

func horizonOf(t Timer, bound int64) (int64, error) {
	if follower, ok := t.(Follower); ok {
		return follower.HorizonWithin(bound)
	}
	return t.Horizon()
}
