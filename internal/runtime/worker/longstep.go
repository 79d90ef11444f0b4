package worker

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/stall"
)

// longStep is a step that has outlasted its task's turn. One record's fan-out is kept or rolled back
// whole, so it cannot be committed in parts. Its task is left out of the commits until it ends.
//
// No other task has a turn meanwhile: the step's callbacks may hold a lock, or have lent out a buffer.
type longStep struct {
	*hosted
	began, warned time.Time
	// call is the processor's callback that the step is in, and inCall how long that has run.
	call   int64
	inCall time.Duration
	wait   stall.Wait
}

var errFansOut = errors.New("it fans out to many callbacks")

const (
	// pauseGrace lets a step end, before a stop, that has only one slow callback.
	pauseGrace = 100 * time.Millisecond
	// warnOfLongStep is the time between warnings.
	warnOfLongStep = 30 * time.Second
)

// onPause notes that a task's step is still open after a turn that took so long.
func (w *Worker) onPause(h *hosted, took time.Duration) error {
	if w.long == nil {
		w.long = &longStep{hosted: h, began: time.Now(), warned: time.Now()}
		w.watchLongStep(w.long)
	}
	step := w.long
	step.addTurn(h.task.OpenCall(), took)
	if step.inCall > w.CallbackTimeout {
		return fatal{fmt.Errorf("%w: the task that reads %v has been in one call of a processor for %v, counting all that it forwards to; "+
			"forward less in each call, or raise CallbackTimeout", stall.ErrStuck, h.Plan.Inputs[0], w.CallbackTimeout)}
	}
	if time.Since(step.began) > w.TransactionTimeout/10 {
		w.caution.hold() // so that the next such step finds nothing of its task in the transaction
	}
	if time.Since(step.warned) > warnOfLongStep {
		step.warned = time.Now()
		w.Logger.Warn("one step is holding up its worker", "for", time.Since(step.began).Round(time.Second),
			"step", h.task.Step().Blame(errFansOut))
	}
	return nil
}

// addTurn leaves out the turn in which a call began, as other callbacks may have taken most of that.
func (s *longStep) addTurn(call int64, took time.Duration) {
	if call == 0 || call != s.call {
		s.call, s.inCall = call, 0
		return
	}
	s.inCall += took
}

func (w *Worker) endLongStep() {
	if w.long != nil {
		w.long.wait.End()
		w.long = nil
	}
}

// inCallback reports whether a processor's callback is paused. It may hold what others' need, so only serdes may be called.
func (w *Worker) inCallback() bool { return w.long != nil && w.long.call != 0 }

// commitIsBlocked reports whether the other tasks cannot be committed before the long step ends.
func (w *Worker) commitIsBlocked() bool {
	if w.long == nil {
		return false
	}
	return w.long.sent && !w.AtLeastOnce || w.inCallback() && w.Task.Budget.Held.Count > 0
}

// cancelLongStep gives up a step that a stop, a handover or the transaction cannot wait for.
func (w *Worker) cancelLongStep() error {
	if w.long == nil {
		return nil
	}
	h := w.long.hosted
	outOfTime := w.commitIsBlocked() && w.transactionIsOpen() && time.Since(w.firstSent) > w.TransactionTimeout/2
	// No task can be closed while a processor's callback is paused.
	holdsUpHandover := h.leaving() || w.inCallback() && w.handoverIsWanted()
	leaving := holdsUpHandover && time.Since(w.long.began) >= pauseGrace
	if !outOfTime && !leaving {
		return nil
	}
	w.cancelStep(h)
	w.endLongStep()
	h.reopen = true // what its processors hold in memory has not been rolled back
	switch {
	case h.task.Committable():
	case h.sent && !w.AtLeastOnce:
		return fmt.Errorf("%w: a long step could not be taken back alone", errGoBack)
	default:
		w.tasks = slices.DeleteFunc(w.tasks, func(other *hosted) bool { return other == h })
		w.drop(h)
	}
	return nil
}
