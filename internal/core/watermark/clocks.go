package watermark

import (
	"slices"

	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/timing"
)

// Clocks are those of one task's operators.
type Clocks struct {
	Journal              *undo.Journal
	WallTime, StreamTime *int64
	// CloseAtEnd fires all that timers hold once their inputs have finished.
	CloseAtEnd bool

	all []*Clock
	// watched are those that can have work before or after a record that does not reach them.
	watched []*Clock
	// unfinished is whether something may be due that waits for Advance.
	unfinished bool
	// stopped is whether a timer has stopped early since the last Advance began. No other
	// then fires, so that results come in the order that they would have had without the stop.
	stopped bool
	// advancing is the clock that is being fired between records, if any. inAdvance is whether by Advance.
	advancing *Clock
	inAdvance bool
}

// New adds a clock.
func (cs *Clocks) New(config ClockConfig) *Clock {
	c := &Clock{ClockConfig: config, clocks: cs, low: timing.Unknown, lent: timing.Unknown, lastRecord: *cs.WallTime}
	c.noted, c.startedAt, c.stuckSince = *c.Time, *cs.WallTime, timing.Never
	cs.all = append(cs.all, c)
	return c
}

// Advance resumes the timers that had stopped, and then brings every clock up to date with its watermark.
func (cs *Clocks) Advance() error {
	cs.unfinished, cs.stopped, cs.inAdvance = false, false, true
	defer func() { cs.advancing, cs.inAdvance = nil, false }()
	// What a buffer now releases must find the timers after it free to fire first.
	for _, c := range cs.watched {
		if c.NextDue != nil {
			c.low = c.Upstream.Low()
		}
	}
	for c := cs.nextBehind(); c != nil && !cs.stopped; c = cs.nextBehind() {
		c.behind, cs.advancing = false, c
		c.Enter()
		if err := c.Fire(); err != nil {
			return err
		}
	}
	for _, c := range cs.all {
		if cs.stopped {
			break
		}
		cs.advancing = c
		if err := c.advance(); err != nil {
			return err
		}
	}
	return nil
}

// nextBehind returns the first clock to resume. An operator must finish before those upstream send it more.
func (cs *Clocks) nextBehind() (next *Clock) {
	for _, c := range cs.all {
		if c.behind && (next == nil || slices.Contains(c.After, next)) {
			next = c
		}
	}
	return next
}

// Interrupt leaves the clocks Unfinished until the next Advance.
func (cs *Clocks) Interrupt() {
	cs.unfinished = true
	for _, c := range cs.all {
		c.behind = true
	}
}

// InAdvance reports whether Advance is under way. That is seldom enough for a timer to tidy up in.
func (cs *Clocks) InAdvance() bool { return cs.inAdvance }

// Stopped reports whether a timer has stopped early, as the one that feeds it then should.
func (cs *Clocks) Stopped() bool { return cs.stopped }

// Unfinished reports whether something that is due waits for Advance.
func (cs *Clocks) Unfinished() bool { return cs.unfinished }

// Wired must follow the last New, once every Upstream is complete.
func (cs *Clocks) Wired() {
	for _, c := range cs.all {
		if c.Seen != nil && len(c.Upstream.Buffers) > 0 || c.NextDue != nil {
			cs.watched = append(cs.watched, c)
		}
	}
}

// NeedsWatching reports whether DueBefore or Release can ever have anything to do.
func (cs *Clocks) NeedsWatching() bool { return len(cs.watched) > 0 }

// DueBefore reports whether stream time's moving on to a record's makes timers due, which must fire before the record.
func (cs *Clocks) DueBefore(timestamp int64) bool {
	for _, c := range cs.watched {
		if c.followsStreamTime() && c.NextDue() <= min(timestamp, c.limit()) {
			return true
		}
	}
	return false
}

// Release follows a record. It moves the clocks that a buffer no longer holds, and fires the timers that
// the record has left due. Left to the next Advance, what is late would depend on when that falls.
func (cs *Clocks) Release() error {
	defer func() { cs.advancing = nil }()
	for _, c := range cs.watched {
		if cs.unfinished {
			break
		}
		before := c.Now()
		c.follow()
		if c.Now() == before && (c.NextDue == nil || c.NextDue() > before) {
			continue
		}
		cs.advancing = c
		c.Enter()
		if err := c.Fire(); err != nil {
			return err
		}
	}
	return nil
}
