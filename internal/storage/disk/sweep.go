package disk

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	// leastWaste is the number of dead entries below which a scan counts as healthy.
	leastWaste = 1 << 10
	// sweepWaste is how many scans must step over before it pays to compact, and stepTime about what each takes.
	sweepWaste = 1 << 20
	stepTime   = 100 * time.Nanosecond
)

// sweeper compacts the spans in which scans step over many deleted entries. Pebble compacts as
// writes come in, so a store that is drained and then only read would keep them for ever.
type sweeper struct {
	// ctx ends when the database is to close.
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	running bool
	// wasted counts steps since the last sweep, and lastCost is that sweep's time in steps.
	// The next waits until scans have lost as much, so sweeps at most double their cost.
	wasted, lastCost int
}

// isDue counts a scan's waste. If it returns true, done must follow.
func (s *sweeper) isDue(waste int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running {
		return false
	}
	s.wasted += waste
	s.running = s.wasted >= max(sweepWaste, s.lastCost)
	return s.running
}

func (s *sweeper) done(took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.wasted, s.lastCost = false, 0, int(took/stepTime)
}

// noteScan is told that a scan has passed so many entries between two keys, of which some were live.
func (d *Database) noteScan(from, through []byte, passed, live int) {
	// A live entry has a few older versions as a matter of course.
	const usualVersions = 8
	waste := passed - usualVersions*live
	if waste < leastWaste || !d.sweeper.isDue(waste) {
		return
	}
	go d.sweep(bytes.Clone(from), append(bytes.Clone(through), 0))
}

func (d *Database) sweep(from, to []byte) {
	if d.enter() != nil {
		return
	}
	defer d.mu.RUnlock()
	began := time.Now()
	_ = d.db.Compact(d.sweeper.ctx, from, to, false) // a failure comes to BackgroundError too
	d.sweeper.done(time.Since(began))
}
