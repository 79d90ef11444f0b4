package upgrade

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/partitioner"
)

// Watch limits the user's serdes, partitioners and migrations. The zero value sets no limit.
type Watch struct {
	CallbackTimeout, ShutdownTimeout time.Duration
	Stalls                           *stall.Monitor
}

// calls is the way into the user's code. Go cannot stop a goroutine, so one that is stuck there is left behind.
type calls struct {
	Watch
	signal turn.Signal
	// inside names what the running call is for. The watchdog takes it to give the call up.
	inside atomic.Pointer[string]
}

// run makes one call, and turns a panic into an error. It does not return from a call that has been given up.
func (c *calls) run(subject *string, call func() error) error {
	c.signal.Answer()
	c.inside.Store(subject)
	err := policy.Protect(call)
	if c.inside.Swap(nil) == nil {
		runtime.Goexit()
	}
	return err
}

// watch returns work's error, or its own once a call has outlasted CallbackTimeout, or the end of ctx by ShutdownTimeout.
func (c *calls) watch(ctx context.Context, work func() error) error {
	if c.CallbackTimeout == 0 {
		return work()
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	// Counting looks instead of reading the clock spares a process that was suspended.
	interval := max(min(c.CallbackTimeout/10, c.ShutdownTimeout/10, time.Second), time.Millisecond)
	var silent, stopping time.Duration
	var slow stall.Wait
	defer slow.End()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(interval):
		}
		if ctx.Err() != nil {
			stopping += interval
		}
		subject := c.inside.Load()
		if answered := c.signal.Ask(); answered || subject == nil {
			silent = 0
			slow.End()
		} else {
			silent += interval
			slow.Note(c.Stalls, stall.Callback, time.Now().Add(-interval), "a callback or serde has not returned, in the check or move of "+*subject)
		}
		if err := c.overdue(ctx, subject, silent, stopping); err != nil && c.inside.CompareAndSwap(subject, nil) {
			return err
		}
	}
}

func (c *calls) overdue(ctx context.Context, subject *string, silent, stopping time.Duration) error {
	switch {
	case subject == nil:
		return nil
	case silent >= c.CallbackTimeout:
		return fmt.Errorf("%w: the check or move of %s has been in one call for %v; make the callback or serde return, or raise CallbackTimeout",
			stall.ErrStuck, *subject, c.CallbackTimeout)
	case stopping >= c.ShutdownTimeout:
		return fmt.Errorf("%w, and a call in the check or move of %s had not returned after %v", context.Cause(ctx), *subject, c.ShutdownTimeout)
	}
	return nil
}

// keyBytes gives each of the two serdes that convert a key CallbackTimeout to itself.
func (u *Upgrade) keyBytes(keys *graph.KeyBytes) *graph.KeyBytes {
	keys.AfterDecode = u.calls.signal.Answer
	return keys
}

// watchedPlacement makes each of its calls through run.
type watchedPlacement struct {
	partitioner.Placement
	calls   *calls
	subject *string
}

// Partition takes a key for which the placement panics as not hashed. It does so again in a task, which names the record.
func (p watchedPlacement) Partition(key []byte, partitions int32) (partition int32, isHashed bool) {
	_ = p.calls.run(p.subject, func() error {
		partition, isHashed = p.Placement.Partition(key, partitions)
		return nil
	})
	return partition, isHashed
}

func (u *Upgrade) watchedPlacementOf(source *graph.Source) partitioner.Placement {
	return watchedPlacement{source.Placement, u.calls, new(topicNamed(source.Topic))}
}
