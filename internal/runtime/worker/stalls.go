package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/stall"
)

// serviceWait lasts from a task's first outage until it gets past it, through any reopening.
type serviceWait struct {
	stall.Wait
	// job is the context of the job that met the outage, whose end ends the wait.
	job    context.Context
	detach func() bool
	// inCommit is whether a commit has met the outage. Doing the records again then says nothing of its end.
	inCommit bool
}

func (w *Worker) noteOutage(h *hosted, cause error) {
	if wait := w.outages[h.Plan.ID]; wait != nil && wait.job != h.wanted {
		w.endOutage(h)
	}
	wait := w.outages[h.Plan.ID]
	if wait == nil {
		wait = &serviceWait{job: h.wanted}
		w.outages[h.Plan.ID] = wait
	} else {
		wait.detach()
	}
	wait.inCommit = false
	wait.Note(w.Stalls, stall.Service, time.Now(), fmt.Sprintf("the task that reads %v waits for a service: %v", h.Plan.Inputs[0], cause))
	wait.detach = context.AfterFunc(h.wanted, wait.End)
}

// onStep follows a step that has not failed.
func (w *Worker) onStep(h *hosted, worked bool) {
	if worked && h.task.HasQueued() {
		h.lastTurn.Store(new(time.Now()))
	}
	if wait := w.outages[h.Plan.ID]; wait != nil && !wait.inCommit && (worked || h.isCaughtUp()) {
		w.endOutage(h)
	}
}

// onCommitted follows a commit of the task's.
func (w *Worker) onCommitted(h *hosted) {
	if wait := w.outages[h.Plan.ID]; wait != nil && wait.inCommit && !w.paused(h) {
		w.endOutage(h)
	}
}

func (w *Worker) endOutage(h *hosted) {
	if wait := w.outages[h.Plan.ID]; wait != nil {
		wait.detach()
		wait.End()
		delete(w.outages, h.Plan.ID)
	}
}

// noteCallback says that a task has been in one callback since a time.
func (w *Worker) noteCallback(wait *stall.Wait, h *hosted, since time.Time) {
	culprit := "an operator's set-up"
	if t := h.opened.Load(); t != nil {
		culprit = t.Running()
	}
	wait.Note(w.Stalls, stall.Callback, since, fmt.Sprintf("a callback or serde of %s has not returned, in the task that reads %v", culprit, h.Plan.Inputs[0]))
}

// watchLongStep lasts until the step ends.
func (w *Worker) watchLongStep(step *longStep) {
	message := fmt.Sprintf("one step of the task that reads %v is holding up its worker: %v", step.Plan.Inputs[0], step.task.Step().Blame(errFansOut))
	step.wait.Note(w.Stalls, stall.Callback, step.began, message)
}

// oldest is a stall.Probe for concurrent calls. A slow one is no stall while its task's earlier records still have their turns.
func (r *runningCalls) oldest() stall.Stall {
	r.mu.Lock()
	defer r.mu.Unlock()
	var oldest *runningCall
	for call := range r.all {
		if oldest == nil || call.holdsUpSince().Before(oldest.holdsUpSince()) {
			oldest = call
		}
	}
	if oldest == nil {
		return stall.Stall{}
	}
	message := fmt.Sprintf("a call of MapValuesConcurrently has not returned, in the task that reads %v", oldest.hosted.Plan.Inputs[0])
	return stall.Stall{Cause: stall.Callback, For: time.Since(oldest.holdsUpSince()), Message: message}
}

func (c *runningCall) holdsUpSince() time.Time {
	if turn := c.hosted.lastTurn.Load(); turn != nil && turn.After(c.began) {
		return *turn
	}
	return c.began
}
