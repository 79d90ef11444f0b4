package watermark

import "github.com/freshet-go/freshet/internal/timing"

// A clock often waits for a window upstream, which is as it should be while that window's
// own clock goes on. Such a hold is live. This file tells it from one that nothing will end.

const (
	// silentAfter is how long a buffer's clock may have no record and no move, and still be live.
	silentAfter = 2000
	// markerLasts is how long a marker that says "live" is believed.
	markerLasts = 3000
	// allSilentAfter is when a job counts as having no input at all. Its last windows then wait, as those of any idle job do.
	allSilentAfter = 30_000
)

// Hold is what keeps a clock from going further: an input's slowest writer, or a buffer in the task.
type Hold struct {
	// Input and Buffer are both nil if nothing does.
	Input  *Watermark
	Buffer *Buffer
	// liveUntil is the wall time until which it can be expected to move by itself.
	liveUntil int64
}

// hold returns what sets the least of the inputs' Low and the buffers' Oldest.
func (u *Upstream) hold() (hold Hold) {
	least := int64(timing.Never)
	for _, in := range u.Inputs {
		if in.Low < least {
			least, hold = in.Low, Hold{Input: in, liveUntil: in.LiveUntil}
		}
	}
	for i := range u.Buffers {
		if buffer := &u.Buffers[i]; buffer.Oldest() < least {
			least, hold = buffer.Oldest(), Hold{Buffer: buffer, liveUntil: buffer.liveUntil()}
		}
	}
	return hold
}

// liveUntil counts what feeds the buffer too, as one behind an hourly window gets records only each hour.
func (b *Buffer) liveUntil() int64 {
	if b.Clock == nil {
		return timing.Never // the next commit releases it
	}
	until := b.Clock.liveUntil()
	for _, earlier := range b.Clock.Upstream.Buffers {
		if earlier.Clock != nil {
			until = max(until, earlier.Clock.liveUntil())
		}
	}
	for _, in := range b.Clock.Upstream.Inputs {
		if in.Buffered != timing.Never {
			until = max(until, in.LiveUntil)
		}
	}
	return until
}

func (c *Clock) liveUntil() int64 {
	if c.Wall || c.IdleAfter > 0 {
		return timing.Never
	}
	return max(c.lastRecord, c.movedAt) + silentAfter
}

// noteMove follows each advance and no record, which spares records the work.
func (c *Clock) noteMove() {
	if c.noted != *c.Time {
		c.noted, c.movedAt, c.stuckSince = *c.Time, *c.clocks.WallTime, timing.Never
	}
}

// Reading is a clock at one time.
type Reading struct {
	// Time is the event time, and Reach what it would be if nothing held it back.
	Time, Reach int64
	Hold
	// StuckFor is how long a hold that is not live has kept it from something that is due.
	StuckFor int64
}

// Read must be called about each second. due is the event time at which its operator next emits, or timing.Never.
func (c *Clock) Read(due int64) Reading {
	r := Reading{Time: *c.Time, Reach: *c.Time}
	// others is how far the inputs' other writers have come, if that counts for this clock.
	others := int64(timing.Unknown)
	if c.Seen != nil {
		if c.Upstream.Direct {
			others = c.Upstream.Watermark().High
		}
		r.Reach = max(r.Time, *c.Seen, others)
	}
	if r.Reach > r.Time {
		r.Hold = c.Upstream.hold()
	}
	now, busyAt := *c.clocks.WallTime, c.Upstream.Watermark().BusyAt
	getsRecords := c.lastRecord > max(r.liveUntil, c.startedAt)
	if getsRecords {
		busyAt = max(busyAt, c.lastRecord)
	}
	isDue := due > r.Time && (due <= others || due <= r.Reach && getsRecords)
	keptWaiting := isDue && now-busyAt < allSilentAfter
	if !keptWaiting || now < r.liveUntil {
		c.stuckSince = timing.Never
		return r
	}
	c.stuckSince = min(c.stuckSince, now)
	r.StuckFor = now - c.stuckSince
	return r
}
