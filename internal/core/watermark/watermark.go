// Package watermark keeps repartitions and buffers from making records late. Each upstream
// task publishes how far it has come, each reader tracks the slowest, and operators' clocks go
// no further than that or than any result still held back. docs/design/watermark.md has the rules.
package watermark

import "github.com/freshet-go/freshet/internal/timing"

// Watermark is how far one input partition has come. The task keeps it current.
type Watermark struct {
	// Low is the event time that the input's slowest writer has reached, or
	// timing.Never if the input has no writers that can overtake each other.
	Low int64
	// High is the event time that its fastest writer has reached.
	High int64
	// Buffered is the oldest event time that operators upstream have yet to emit, or timing.Never.
	Buffered int64
	// CaughtUp is a wall time at which nothing was unread, here or upstream.
	CaughtUp int64
	// Finished is whether a bounded run has had all that it will get.
	Finished bool
	// Slowest is the writer that sets Low, and LiveUntil the wall time until which it can be expected to move by itself.
	Slowest   int32
	LiveUntil int64
	// BusyAt is the last wall time at which some writer was sending records, or filling a buffer.
	BusyAt int64
}

// Unlimited is the watermark of an input that is not a repartition topic, before its first fetch.
func Unlimited() Watermark {
	return Watermark{Low: timing.Never, High: timing.Unknown, Buffered: timing.Never}
}

// Buffer is an operator that holds results back.
type Buffer struct {
	// Operator is its index in its task.
	Operator int
	// Oldest returns a time at or before all of theirs, or timing.Never.
	Oldest func() int64
	// Clock is the one that releases them, if any does.
	Clock *Clock
	// OnStall is told if it keeps a later clock waiting while it gets no records itself.
	OnStall func()
}

// Upstream is everything in a task from which records can reach an operator.
type Upstream struct {
	Inputs  []*Watermark
	Buffers []Buffer
	// Limited is whether some input has a Low.
	Limited bool
	// Direct is whether the operator reads such inputs and nothing else, with no
	// operator between, so that their writers' event time is its own.
	Direct bool
	// InStep is whether no operator delays or restamps records, so that the task's stream time is theirs.
	InStep bool
}

// Watermark sums it all up as if it were one input.
func (u *Upstream) Watermark() Watermark {
	sum := Unlimited()
	sum.CaughtUp = timing.Never
	sum.Finished = true
	for _, in := range u.Inputs {
		sum.Low = min(sum.Low, in.Low)
		sum.High = max(sum.High, in.High)
		sum.BusyAt = max(sum.BusyAt, in.BusyAt)
		sum.Buffered = min(sum.Buffered, in.Buffered)
		sum.CaughtUp = min(sum.CaughtUp, in.CaughtUp)
		sum.Finished = sum.Finished && in.Finished
	}
	sum.Buffered = min(sum.Buffered, u.buffered())
	return sum
}

// Low is the least of its inputs'.
func (u *Upstream) Low() int64 {
	low := int64(timing.Never)
	for _, in := range u.Inputs {
		low = min(low, in.Low)
	}
	return low
}

// released returns the latest event time of a buffer that all the inputs reach, or timing.Unknown.
func (u *Upstream) released() int64 {
	latest := int64(timing.Unknown)
	for i := range u.Buffers {
		if clock := u.Buffers[i].Clock; clock != nil && !clock.Wall && len(clock.Upstream.Inputs) == len(u.Inputs) {
			latest = max(latest, clock.Now())
		}
	}
	return latest
}

func (u *Upstream) buffered() int64 {
	oldest := int64(timing.Never)
	for i := range u.Buffers {
		oldest = min(oldest, u.Buffers[i].Oldest())
	}
	return oldest
}
