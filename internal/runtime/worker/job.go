package worker

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/wire"
)

// Job is a task whose stores are up to date with the offsets to start from.
type Job struct {
	Plan    graph.TaskPlan
	Offsets map[wire.TopicPartition]wire.Offset
	// Recorded and Uncommitted are as in task.Config.
	Recorded    *task.Recorded
	Uncommitted bool
	// Listings is nil unless the task has patterns, and then holds its first listing already.
	Listings <-chan task.Listing
	// OnOpen is called when processing starts, and OnFinished whenever the task
	// reaches or leaves the end of a bounded run. Both run on the worker's goroutine.
	OnOpen     func()
	OnFinished func(bool)
}

// Host has the worker run a job, and returns when the worker has let go of it:
// with a last commit after ctx ends, or without one after an abort. To go on
// after that, bring the stores up to date and call Host again.
func (w *Worker) Host(ctx context.Context, job Job) {
	h := &hosted{Job: job, wanted: ctx, done: make(chan struct{})}
	select {
	case w.admissions <- h:
	case <-ctx.Done():
		return
	}
	defer context.AfterFunc(ctx, w.wakeUp)()
	<-h.done
}

// wakeUp ends the worker's wait, or its next one. Any goroutine may call it.
func (w *Worker) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// hosted is a job in a worker's hands.
type hosted struct {
	Job
	wanted context.Context
	done   chan struct{}
	task   *task.Task
	// opened is the task, for other goroutines.
	opened atomic.Pointer[task.Task]
	// lastTurn is when a record last had its turn while others waited for their concurrent calls.
	lastTurn atomic.Pointer[time.Time]
	caller   *caller
	inputs   []input
	// spool is set while some of the task's output is in a file.
	spool *spool
	// described is when the task was last told of its topics.
	described time.Time
	// sent is set while the transaction holds output of this task.
	sent bool
	// reopen has the job handed back after the next commit.
	reopen   bool
	finished bool
}

type input struct {
	tp   wire.TopicPartition
	feed kafka.Feed
	// behind is whether Kafka has more than the task was given.
	behind bool
	// fetched is whether it has been given anything.
	fetched bool
}

func (w *Worker) admit(ctx context.Context) error {
	if w.long != nil {
		return nil
	}
	select {
	case h := <-w.admissions:
		return w.openBetweenCommits(ctx, h)
	default:
		return nil
	}
}

// openBetweenCommits leaves no transaction open while a task is set up, which runs callbacks and can read a whole store.
func (w *Worker) openBetweenCommits(ctx context.Context, h *hosted) error {
	if w.transactionIsOpen() {
		if err := w.commit(ctx); err != nil {
			close(h.done)
			return err
		}
	}
	if h.leaving() {
		close(h.done)
		return nil
	}
	w.quiet = 0
	return w.open(h)
}

func (w *Worker) newTask(h *hosted) (err error) {
	cfg := w.Task
	cfg.ID, cfg.Offsets = h.Plan.ID, h.Offsets
	cfg.Recorded, cfg.Uncommitted = h.Recorded, h.Uncommitted
	cfg.Replay = w.replays[h.Plan.ID]
	if cfg.Topics, err = w.describeAll(h.Plan.Writes); err != nil {
		return err
	}
	cfg.Now = w.Now()
	h.caller = &caller{worker: w, hosted: h}
	cfg.Caller = h.caller
	h.described = time.Now()
	return w.call(h, func() (err error) {
		h.task, err = task.New(cfg)
		return err
	})
}

func (w *Worker) open(h *hosted) error {
	err := w.newTask(h)
	if outage.Passing(err) {
		w.openLater(h, err)
		return nil
	}
	if err != nil {
		close(h.done)
		if w.Task.Context.Err() != nil {
			return errInterrupted
		}
		return fatal{err}
	}
	for _, tp := range h.Plan.Inputs {
		h.inputs = append(h.inputs, input{tp: tp, feed: w.Fetcher.Open(tp, h.Offsets[tp], w.wake)})
	}
	h.opened.Store(h.task)
	delete(w.replays, h.Plan.ID)
	w.tasks = append(w.tasks, h)
	h.OnOpen()
	return nil
}

// feed tops the task's inputs up, and reports whether any has more waiting in Kafka.
// An input that is not topped up fills its feed, which then stops fetching.
func (h *hosted) feed() (behind bool, err error) {
	for i := range h.inputs {
		in := &h.inputs[i]
		for want := h.task.Wants(in.tp); want > 0; want = h.task.Wants(in.tp) {
			fetched, ok, err := in.feed.Take(want)
			if err != nil {
				return false, err
			}
			if !ok {
				break
			}
			h.task.Add(fetched)
			in.fetched, in.behind = true, fetched.Next < fetched.Stable
		}
		behind = behind || in.behind
	}
	return behind, nil
}

// isCaughtUp reports whether a task that has found nothing to do has had all its input.
func (h *hosted) isCaughtUp() bool {
	return !h.task.HasQueued() && !slices.ContainsFunc(h.inputs, func(in input) bool { return !in.fetched || in.behind })
}

func (h *hosted) leaving() bool { return h.reopen || h.wanted.Err() != nil }

func (w *Worker) handoverIsWanted() bool {
	return slices.ContainsFunc(w.tasks, func(h *hosted) bool { return h.wanted.Err() != nil })
}

func (w *Worker) canLeave(h *hosted) bool { return h.leaving() && !h.task.Paused() && !w.inCallback() }

func (h *hosted) needsCommit(now int64) bool {
	return !h.task.Paused() && (h.sent || h.task.NeedsCommit(now))
}

func (h *hosted) reportFinished() {
	if finished := h.task.Finished(); finished != h.finished {
		h.finished = finished
		h.OnFinished(finished)
	}
}

func (w *Worker) drop(h *hosted) {
	for _, in := range h.inputs {
		in.feed.Close()
	}
	if replay := h.task.Replay(); replay != (task.Replay{}) {
		w.replays[h.Plan.ID] = replay
	}
	w.enter(h)
	h.caller.stop()
	h.task.Close()
	w.leave()
	h.closeSpool()
	if w.last == h {
		w.last = nil
	}
	w.Task.Reporter.Log()
	close(h.done)
}

// dropLeavers must follow a commit.
func (w *Worker) dropLeavers() {
	w.tasks = slices.DeleteFunc(w.tasks, func(h *hosted) bool {
		leaving := w.canLeave(h)
		if leaving {
			w.drop(h)
		}
		return leaving
	})
}

func (w *Worker) dropAll() {
	if w.long != nil {
		w.cancelStep(w.long.hosted) // first, as its callback may hold what the others need to close
		w.endLongStep()
	}
	for _, h := range w.tasks {
		w.drop(h)
	}
	w.tasks = nil
}
