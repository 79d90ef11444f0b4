//go:build !quick

package simulation

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/serde"
)

// release says which version of the application a process runs.
type release struct {
	// edited has the topology's edits, and renamed the new names of its stores.
	edited, renamed bool
	// skips is for an application that has ended under Fail, and been given Skip.
	skips bool
	// patient is for one whose processor has outlasted CallbackTimeout, which has been raised.
	patient bool
}

// spell is a condition that lasts until some time.
type spell struct{ until atomic.Int64 }

func (s *spell) cast(length time.Duration) {
	s.until.Store(max(s.until.Load(), time.Now().Add(length).UnixNano()))
}

func (s *spell) left() time.Duration {
	return max(0, time.Duration(s.until.Load()-time.Now().UnixNano()))
}

func (s *spell) holds() bool { return s.left() > 0 }

// sharedDice is dice for several goroutines.
type sharedDice struct {
	mu   sync.Mutex
	dice dice
}

func (d *sharedDice) below(n int64) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.dice.Int64N(n)
}

func (d *sharedDice) oneIn(n int64) bool { return d.below(n) == 0 }

func (d *sharedDice) upTo(most time.Duration) time.Duration {
	return time.Duration(d.below(int64(most)))
}

// host is the machine under one process, as the application's own code meets it.
type host struct {
	release release
	chance  sharedDice
	// object reports a broken rule.
	object func(error)

	frozen, slow, outage spell
	// In an outage one call in outageOdds fails. refused counts those.
	outageOdds, refused atomic.Int64
	// hang is how long the next callback takes, if not 0.
	hang atomic.Int64
	// longestHang is the longest time for which a hang or a freeze has held a callback up.
	longestHang atomic.Int64
	// allHangs is their sum, as one call of a processor can meet them all in what it forwards to.
	allHangs    atomic.Int64
	uncommitted uncommitted
	// asked counts the calls of clock at the instant lastAsked.
	asked, lastAsked atomic.Int64
	// dead is set when the process crashes. Its goroutines go on, but reach nothing.
	dead atomic.Bool
}

// rehearsal returns a host for a topology that is not run.
func rehearsal() *host { return &host{} }

// thaw waits while the process is frozen.
func (h *host) thaw() {
	for h.frozen.holds() && !h.dead.Load() {
		time.Sleep(h.frozen.left())
	}
}

// clock is asked at each of a worker's turns. So it can stop those of a frozen process, and notice one that spins.
func (h *host) clock() time.Time {
	h.thaw()
	now := time.Now()
	if h.lastAsked.Swap(now.UnixNano()) != now.UnixNano() {
		h.asked.Store(0)
	}
	const mostAtOnce = 500_000
	if h.asked.Add(1) > mostAtOnce {
		h.object(fmt.Errorf("%w: a worker spins, and never waits", errProgress))
		time.Sleep(time.Second)
	}
	return now
}

// service is what a callback or a serde depends on.
func (h *host) service() error {
	if hang := h.hang.Swap(0); hang > 0 || h.frozen.holds() {
		h.longestHang.Store(max(h.longestHang.Load(), hang+int64(h.frozen.left())))
		h.allHangs.Add(hang) // a freeze is counted as it begins
		h.thaw()
		time.Sleep(time.Duration(hang))
	}
	if h.slow.holds() {
		time.Sleep(h.chance.upTo(30 * time.Millisecond))
	}
	if h.outage.holds() && h.chance.oneIn(h.outageOdds.Load()) {
		h.refused.Add(1)
		h.uncommitted.forget()
		return serde.ErrUnavailable
	}
	return nil
}

// hostedSerde is a serde that needs a service, as a schema registry's does.
func hostedSerde[T any](h *host, inner serde.Serde[T]) serde.Serde[T] {
	return serde.Of(func(dst []byte, value T) ([]byte, error) {
		if err := h.service(); err != nil {
			return dst, err
		}
		return inner.Append(serde.Context{}, dst, value)
	}, func(data []byte) (value T, err error) {
		if err := h.service(); err != nil {
			return value, err
		}
		return inner.Decode(serde.Context{}, data)
	})
}
