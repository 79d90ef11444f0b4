package operator

import (
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
)

// Timing shows what an operator's results wait for.
type Timing struct {
	Clock *watermark.Clock
	// Due returns the time on the clock at which the next is emitted, or timing.Never.
	Due func() int64
}

// Closer is the store of a windowed aggregation.
type Closer struct {
	Name string
	// Closed returns the time at or before which every window end is closed.
	Closed func() int64
}

// dueAfter returns when something of a time, which may be timing.Never, has waited out a delay.
func dueAfter(time, delay int64) int64 {
	if time == timing.Never {
		return timing.Never
	}
	return time + delay
}
