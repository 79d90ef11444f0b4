// Package stall gathers what the parts of an instance are waiting for, so
// that one which is not advancing can say why.
package stall

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// After is how long a wait must have lasted to be a stall.
const After = 8 * time.Second

// ErrStuck marks a callback that has not returned.
var ErrStuck = errors.New("a callback is stuck")

// Cause is a kind of wait. Package engine says what each means.
type Cause string

// The causes.
const (
	Kafka     Cause = "kafka"
	Quota     Cause = "quota"
	Service   Cause = "service"
	Callback  Cause = "callback"
	Watermark Cause = "watermark"
	Rollout   Cause = "rollout"
)

// Stall is a wait at one time.
type Stall struct {
	Cause   Cause
	For     time.Duration
	Message string
}

// Probe returns a wait, or one that is shorter than After if there is none. Any goroutine may call it.
type Probe func() Stall

// Monitor is safe for concurrent use. The zero value is ready, and a nil one keeps nothing.
type Monitor struct {
	mu     sync.Mutex
	probes map[*Probe]struct{}
}

// Watch has probe asked whenever the stalls are, until end is called.
func (m *Monitor) Watch(probe Probe) (end func()) {
	if m == nil {
		return func() {}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.probes == nil {
		m.probes = map[*Probe]struct{}{}
	}
	m.probes[&probe] = struct{}{}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.probes, &probe)
	}
}

// Stalls returns the longest of each cause, in the order of the causes' names.
func (m *Monitor) Stalls() []Stall {
	m.mu.Lock()
	probes := slices.Collect(maps.Keys(m.probes))
	m.mu.Unlock()
	var stalls []Stall
	for _, probe := range probes {
		if s := (*probe)(); s.For >= After {
			stalls = append(stalls, s)
		}
	}
	slices.SortFunc(stalls, func(a, b Stall) int { return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(b.For, a.For)) })
	return slices.CompactFunc(stalls, func(a, b Stall) bool { return a.Cause == b.Cause })
}
