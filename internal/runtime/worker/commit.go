package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

const (
	// closeTimeout bounds the requests of a worker that is about to stop anyway.
	closeTimeout      = 2 * time.Second
	lastCommitTimeout = 30 * time.Second
	windUpInterval    = 10 * time.Millisecond
)

// untilCommit counts from the start of the last commit, but leaves at least half an interval for work.
func (w *Worker) untilCommit() time.Duration {
	interval := w.CommitInterval
	if w.backlog {
		interval = w.BacklogInterval
	}
	if w.isWindingUp() {
		interval = min(interval, windUpInterval)
	}
	return max(interval-w.lastCommitTook, interval/2) - time.Since(w.lastCommit)
}

// isWindingUp reports whether the worker is idle with a bounded run's last commit of some task, for which the tasks downstream wait.
func (w *Worker) isWindingUp() bool {
	awaits := func(h *hosted) bool { return !h.task.Paused() && h.task.AwaitsLastCommit() }
	return w.Task.Bound != nil && w.quiet >= len(w.tasks) && slices.ContainsFunc(w.tasks, awaits)
}

func (w *Worker) commitIsDue() bool {
	if w.commitIsBlocked() {
		return false
	}
	if slices.ContainsFunc(w.tasks, w.canLeave) {
		return true
	}
	// What an open step holds of the budget, no commit can free.
	urgent := w.commitNow || w.Task.Budget.Full() && w.long == nil
	if !urgent && (w.throttled() || w.untilCommit() > 0) {
		return false
	}
	now := w.Now()
	return w.everyTaskIsDue() || slices.ContainsFunc(w.tasks, func(h *hosted) bool { return h.needsCommit(now) })
}

func (w *Worker) everyTaskIsDue() bool { return time.Since(w.lastFull) > w.IdleCommitInterval }

func (w *Worker) commitIfDue(ctx context.Context) (committed bool, err error) {
	if !w.commitIsDue() {
		return false, nil
	}
	if err := w.commit(ctx); err != nil {
		return false, err
	}
	w.dropLeavers()
	w.quiet = 0
	return true, nil
}

// commit makes durable all work so far of the tasks with no open step. It must not be
// blocked. docs/design/commit.md has the order and the reasons.
func (w *Worker) commit(ctx context.Context) error {
	now, began, everyTask := w.Now(), time.Now(), w.everyTaskIsDue()
	committing := slices.DeleteFunc(slices.Clone(w.tasks), func(h *hosted) bool {
		return h.task.Paused() || !everyTask && !h.needsCommit(now)
	})
	if len(committing) > 0 {
		all, err := w.prepare(ctx, committing, now)
		if err != nil {
			return err
		}
		if err := w.makeDurable(ctx, all, committing); err != nil {
			return err
		}
		w.OnCommit(all.Offsets, time.Since(began))
		for _, h := range committing {
			h.reportFinished()
		}
	}
	w.lastCommit, w.lastCommitTook = time.Now(), time.Since(began)
	w.backlog, w.commitNow = false, false
	if everyTask {
		w.lastFull = w.lastCommit
	}
	return nil
}

// prepare runs all of a commit's callbacks before it sends anything, as sending starts the transaction's clock.
func (w *Worker) prepare(ctx context.Context, committing []*hosted, now int64) (*task.Commit, error) {
	w.noteLastStep()
	if err := w.flush(committing, now); err != nil {
		return nil, err
	}
	began := time.Now()
	all := &task.Commit{Offsets: map[wire.TopicPartition]wire.Offset{}}
	for _, h := range committing {
		if h.spool != nil {
			h.spool.truncate(h.task.Spilled())
		}
		var prepared task.Commit
		err := w.call(h, func() (err error) {
			prepared, err = h.task.Prepare(now)
			return err
		})
		if err != nil {
			return nil, w.commitFailed(h, err)
		}
		all.Output = append(all.Output, prepared.Output...)
		all.Writes = append(all.Writes, prepared.Writes...)
		all.Trailing = append(all.Trailing, prepared.Trailing...)
		maps.Copy(all.Offsets, prepared.Offsets) // even unchanged ones: the group fences a transaction by them
	}
	changed := &w.Task.Budget.Changed
	w.learn(changed, changed.Count, time.Since(began))
	for _, h := range committing {
		if err := w.sendSpool(ctx, h); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// commitFailed says what is to become of a task's error in Flush or Prepare.
func (w *Worker) commitFailed(h *hosted, err error) error {
	switch _, isFatal := errors.AsType[fatal](err); {
	case isFatal:
		return err
	case w.Task.Context.Err() != nil:
		return errInterrupted
	case outage.Passing(err):
		err = w.waitOut(h, err)
		w.outages[h.Plan.ID].inCommit = true
		return err
	case errors.Is(err, task.ErrReplay):
		return fmt.Errorf("%w: %w", errGoBack, err)
	}
	return fatal{err}
}

// makeDurable writes Kafka first and then the disk, which so holds only committed state.
func (w *Worker) makeDurable(ctx context.Context, all *task.Commit, committing []*hosted) error {
	ends, err := w.commitToKafka(ctx, all)
	if err != nil {
		return err
	}
	if err := storage.ApplyAll(all.Writes, ends); err != nil {
		return fatal{err}
	}
	for _, h := range committing {
		h.task.Committed(ends)
		h.sent = false
		w.onCommitted(h)
	}
	w.firstSent = time.Time{}
	w.readPace()
	w.Task.Reporter.Log()
	return nil
}

func (w *Worker) commitToKafka(ctx context.Context, all *task.Commit) (ends map[wire.TopicPartition]wire.Offset, err error) {
	send := w.sendInTransaction
	if w.AtLeastOnce {
		send = w.sendInOrder
	}
	if err := send(ctx, all); err != nil {
		return nil, err
	}
	sent := w.producer.Pace().Sent
	if ends, err = w.producer.Commit(ctx, all.Offsets, w.Lease); err == nil {
		w.caution.onCommit(sent)
	}
	return ends, err
}

func (w *Worker) sendInTransaction(ctx context.Context, all *task.Commit) error {
	if err := w.producer.Send(ctx, all.Output); err != nil {
		return err
	}
	if err := w.producer.Send(ctx, append(all.Changelog(), all.Trailing...)); err != nil || w.Confirm == nil {
		return err
	}
	// Whoever sees a change that this check has missed then finds the ledger's entries, and waits for this transaction.
	if err := w.producer.Flush(ctx); err != nil {
		return err
	}
	return w.Confirm(ctx)
}

// sendInOrder lets nothing say that something was written before it was, as nothing can be taken back.
func (w *Worker) sendInOrder(ctx context.Context, all *task.Commit) error {
	if w.Confirm != nil {
		if err := w.Confirm(ctx); err != nil {
			return err
		}
	}
	if err := w.producer.Send(ctx, all.Output); err != nil {
		return err
	}
	for _, state := range [][]wire.Batch{all.Changelog(), all.Trailing} {
		if len(state) == 0 {
			continue
		}
		if err := w.producer.Flush(ctx); err != nil {
			return err
		}
		// A zombie's write would overwrite the next owner's state.
		if _, err := w.Lease.Member(ctx); err != nil {
			return err
		}
		if err := w.producer.Send(ctx, state); err != nil {
			return err
		}
	}
	return nil
}
