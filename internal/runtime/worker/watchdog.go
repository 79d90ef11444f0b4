package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/stall"
)

// enter tells Watch that the worker is in a task's code, until leave.
func (w *Worker) enter(h *hosted) {
	w.signal.Answer()
	w.inside.Store(h)
}

func (w *Worker) leave() { w.inside.Store(nil) }

// Watch returns ErrStuck once one callback has lasted for CallbackTimeout, or nil when ctx ends.
func (w *Worker) Watch(ctx context.Context) error {
	// Counting looks instead of reading the clock spares a process that was suspended.
	interval := max(min(w.CallbackTimeout/10, time.Second), 1)
	looks := int(w.CallbackTimeout / interval)
	defer w.Stalls.Watch(w.calls.oldest)()
	var slow stall.Wait
	defer slow.End()
	for unanswered := 0; ; {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil
		}
		if h := w.calls.look(looks); h != nil {
			return w.stuck(h)
		}
		h := w.inside.Load()
		if answered := w.signal.Ask(); answered || h == nil {
			unanswered = 0
			slow.End()
			continue
		}
		unanswered++
		w.noteCallback(&slow, h, time.Now().Add(-interval))
		if unanswered >= looks {
			return w.stuck(h)
		}
	}
}

func (w *Worker) stuck(h *hosted) error {
	return fmt.Errorf("%w: the task that reads %v has been in one call for %v; "+
		"make the callback honour its context, or raise CallbackTimeout", stall.ErrStuck, h.Plan.Inputs[0], w.CallbackTimeout)
}
