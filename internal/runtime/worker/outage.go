package worker

import (
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/outage"
)

// pause keeps a task from running after a serde has asked it to try again later.
// The worker does not wait with it: other tasks and commits go on, so that no
// transaction stays open for the length of the outage.
type pause struct {
	until time.Time
	delay time.Duration
}

func (w *Worker) paused(h *hosted) bool {
	return len(w.pauses) > 0 && time.Now().Before(w.pauses[h.Plan.ID].until)
}

// pauseFor starts a pause, which is longer if it follows closely on another.
func (w *Worker) pauseFor(h *hosted, cause error) time.Duration {
	last := w.pauses[h.Plan.ID]
	if time.Since(last.until) > outage.LongestDelay {
		last.delay = 0
	}
	delay := outage.Delay(last.delay)
	w.pauses[h.Plan.ID] = pause{until: time.Now().Add(delay), delay: delay}
	w.noteOutage(h, cause)
	w.Logger.Warn("a task is waiting for a service", "input", h.Plan.Inputs[0].String(), "retry_in", delay, "error", cause)
	return delay
}

// waitOut pauses a task that met an outage. One that could not take its last step
// back is replayed from the last commit, in such a way that next time it can.
func (w *Worker) waitOut(h *hosted, cause error) error {
	w.pauseFor(h, cause)
	if h.task.Committable() {
		return nil
	}
	return fmt.Errorf("%w: %w", errGoBack, cause)
}

// openLater lets go of a job that met an outage while it was set up, once its pause is over.
func (w *Worker) openLater(h *hosted, cause error) {
	over := time.After(w.pauseFor(h, cause))
	go func() {
		defer close(h.done)
		select {
		case <-over:
		case <-h.wanted.Done():
		}
	}()
}
