package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/stall"
)

// A commit must emit all held results and encode all changed entries, through callbacks
// of any cost. So tasks may gather only as many as earlier commits have shown will be in time.
const (
	firstHeldLimit    = 4
	firstChangedLimit = 256
	// quotaGrowth keeps a few quick calls from standing for many.
	quotaGrowth = 64
)

// learn sets a quota's limit from how long a commit took over some of its work.
func (w *Worker) learn(quota *cache.Quota, done int64, took time.Duration) {
	if done == 0 {
		return
	}
	aim := w.TransactionTimeout / 20
	fitting := max(1, done*int64(aim)/int64(max(took, 1)))
	quick := min(fitting, done*quotaGrowth)
	switch repeating := quota.TakeRepeats() > done/2; {
	case repeating && done >= quota.Limit:
		// Commits that come too soon for these keys to change twice cost a call for each record, and never catch up.
		quota.Limit = max(2*done, quick)
	case took > aim && !repeating:
		quota.Limit = fitting
	default:
		quota.Limit = max(quota.Limit, quick)
	}
}

// flush has the tasks that are about to commit emit what they hold.
func (w *Worker) flush(committing []*hosted, now int64) error {
	held := &w.Task.Budget.Held
	before, began := held.Count, time.Now()
	bytesBefore := w.Task.Budget.Unsent() + w.spilledBytes
	var slow stall.Wait
	defer slow.End()
	for len(committing) > 0 {
		h := committing[0]
		w.signal.Begin()
		err := w.call(h, func() error { return h.task.Flush(now) })
		switch {
		case err == nil:
			committing = committing[1:]
		case !errors.Is(err, task.ErrOverdue):
			return w.commitFailed(h, err)
		default:
			slow.Note(w.Stalls, stall.Callback, began, fmt.Sprintf("a commit waits for callbacks to take the %d results that are held until then", before))
			if err := w.checkFlush(before, time.Since(began)); err != nil {
				w.cancelStep(h)
				return err
			}
		}
	}
	if done := before - held.Count; done > 0 {
		w.heldCost = time.Since(began) / time.Duration(done)
		w.learn(held, done, time.Since(began))
		w.learnHeldBytes((w.Task.Budget.Unsent() + w.spilledBytes - bytesBefore) / done)
	}
	return nil
}

// learnHeldBytes expects no less of a held result until aborted work is committed, or its parts would not be smaller.
func (w *Worker) learnHeldBytes(each int64) {
	if budget := w.Task.Budget; w.caution.aborts == 0 || each > budget.HeldBytes {
		budget.HeldBytes = max(0, each)
	}
}

// checkFlush returns an error if a flush of so many results, which has taken so long, is better given up.
func (w *Worker) checkFlush(results int64, took time.Duration) error {
	held := &w.Task.Budget.Held
	switch {
	case w.Task.Context.Err() != nil:
		return errInterrupted
	case took < w.TransactionTimeout/2 || held.Count <= max(results/2, firstHeldLimit):
		return nil
	case w.handoverIsWanted():
		return fmt.Errorf("%w: a handover cannot wait for %d held results", errGoBack, held.Count)
	case results >= 2*held.Limit || took < 2*w.heldCost*time.Duration(results):
		return nil // one step has made most of them, or they were known to be slow
	}
	held.TakeRepeats()
	w.learn(held, max(1, results-held.Count), took)
	return fmt.Errorf("%w: callbacks have become too slow to emit %d held results in one commit", errGoBack, results)
}
