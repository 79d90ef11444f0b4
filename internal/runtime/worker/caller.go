package worker

import (
	"context"
	"sync"
	"time"

	"github.com/freshet-go/freshet/internal/core/task"
)

// caller makes the calls of one task's concurrent mappings, each on a goroutine of its own.
type caller struct {
	worker  *Worker
	hosted  *hosted
	running sync.WaitGroup

	mu       sync.Mutex
	returned []*task.Call
}

// Start implements task.Caller. The deadline counts from here, so a call is not charged for its wait in line.
func (c *caller) Start(call *task.Call) {
	ctx, cancel := context.WithTimeout(call.Context(), call.Timeout())
	running := &runningCall{hosted: c.hosted, ctx: ctx, cancel: cancel, began: time.Now()}
	c.worker.calls.add(running)
	c.running.Go(func() {
		defer c.onReturn(call, running) // deferred, as the callback may end its goroutine
		call.Run(ctx)
	})
}

func (c *caller) onReturn(call *task.Call, running *runningCall) {
	running.cancel()
	c.worker.calls.remove(running)
	c.mu.Lock()
	c.returned = append(c.returned, call)
	c.mu.Unlock()
	c.worker.wakeUp()
}

// Returned implements task.Caller.
func (c *caller) Returned() *task.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.returned) == 0 {
		return nil
	}
	call := c.returned[0]
	c.returned[0] = nil
	c.returned = c.returned[1:]
	return call
}

// stop cancels the calls in flight and waits for them, so that none overlaps those of the task's next owner.
func (c *caller) stop() {
	c.worker.calls.cancel(c.hosted)
	c.running.Wait()
}

// runningCalls are those in flight in all of a worker's tasks. The zero value is ready, and safe for concurrent use.
type runningCalls struct {
	mu  sync.Mutex
	all map[*runningCall]struct{}
}

type runningCall struct {
	hosted *hosted
	ctx    context.Context
	cancel context.CancelFunc
	began  time.Time
	// looks counts those of the watchdog that have found it running after its context had ended.
	looks int
}

func (r *runningCalls) add(call *runningCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all == nil {
		r.all = map[*runningCall]struct{}{}
	}
	r.all[call] = struct{}{}
}

func (r *runningCalls) remove(call *runningCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.all, call)
}

func (r *runningCalls) cancel(h *hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call := range r.all {
		if call.hosted == h {
			call.cancel()
		}
	}
}

// look returns a task with a call that has now been seen overdue more than so many times, or nil.
func (r *runningCalls) look(most int) (stuck *hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call := range r.all {
		if call.ctx.Err() == nil {
			continue // it is within its own timeout, which may be the longer
		}
		call.looks++
		if call.looks > most {
			stuck = call.hosted
		}
	}
	return stuck
}
