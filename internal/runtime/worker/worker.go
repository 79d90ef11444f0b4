// Package worker drives tasks: one goroutine feeds them fetched records, sends
// what they write and commits it all in one transaction.
//
// A record's way is worker.go (fetch, process), output.go and commit.go.
// docs/design/progress.md says how each of them is bounded in time.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/processor"
)

// Config configures a Worker.
type Config struct {
	// Task is the template for every task. Its Context, the one that callbacks
	// see, must outlast the jobs' own.
	Task task.Config
	// Describe tells of a topic that a task writes. It is asked often, and should answer from memory.
	Describe func(topic string) (wire.TopicInfo, error)
	Now      func() int64
	Fetcher  kafka.Fetcher
	Lease    kafka.Lease
	// NewProducer starts the worker's producer, and fences any before it. It fails if the process has been replaced.
	NewProducer func(context.Context) (kafka.Producer, error)
	// Confirm, if set, is asked at each commit whether the plan still holds. Its error ends the run, with nothing committed.
	Confirm func(context.Context) error
	// AtLeastOnce says that the producer has no transactions.
	AtLeastOnce bool
	// CommitInterval applies while the tasks keep up, and BacklogInterval while they do not.
	CommitInterval, BacklogInterval time.Duration
	// TransactionTimeout is the producer's. CallbackTimeout is how long Watch lets one callback run.
	TransactionTimeout, CallbackTimeout time.Duration
	// SpoolDir is where output that is too large for memory waits for its step to end.
	SpoolDir string
	Logger   *slog.Logger
	Stalls   *stall.Monitor
	// IdleCommitInterval is how often idle tasks commit too, so that their offsets
	// and the transactional id do not expire. Zero is an hour.
	IdleCommitInterval time.Duration
	// OnCommit and OnAbort are called on the worker's goroutine.
	OnCommit func(offsets map[wire.TopicPartition]wire.Offset, took time.Duration)
	OnAbort  func()
}

// Worker runs the jobs that Host gives it.
type Worker struct {
	Config
	admissions chan *hosted
	wake       chan struct{}
	signal     turn.Signal
	ticker     ticker
	// inside is the task whose code the worker is in, if any.
	inside atomic.Pointer[hosted]
	calls  runningCalls

	// The rest belongs to Run's goroutine.
	producer kafka.Producer
	pace     kafka.Pace
	caution  caution
	tasks    []*hosted
	// next is the index of the task that had the last turn, and quiet counts the turns since one worked.
	next, quiet int
	// long is set while a step is open.
	long *longStep
	// last is the task that last worked, and lastStep its last before a commit.
	last     *hosted
	lastStep task.Step

	lastCommit     time.Time
	lastCommitTook time.Duration
	lastFull       time.Time
	lastAbort      time.Time
	// heldCost is what each held result took in the last commit that had any.
	heldCost time.Duration
	// spilledBytes counts all output that has gone to spools.
	spilledBytes int64
	// firstSent is when the open transaction was first given output.
	firstSent time.Time
	// backlog is set when, since the last commit, a task has worked with more input waiting.
	backlog bool
	// commitNow is set when some task can do no more until a commit.
	commitNow bool
	// replays, pauses and outages outlast the reopening of their tasks.
	replays map[graph.TaskID]task.Replay
	pauses  map[graph.TaskID]pause
	outages map[graph.TaskID]*serviceWait
}

// New returns a worker that has yet to Run.
func New(cfg Config) *Worker {
	cfg.IdleCommitInterval = cmp.Or(cfg.IdleCommitInterval, time.Hour)
	cfg.Task.CanAbort, cfg.Task.AtLeastOnce = true, cfg.AtLeastOnce
	cfg.Task.Budget.Held.Limit, cfg.Task.Budget.Changed.Limit = firstHeldLimit, firstChangedLimit
	w := &Worker{
		Config: cfg, admissions: make(chan *hosted), wake: make(chan struct{}, 1),
		replays: map[graph.TaskID]task.Replay{}, pauses: map[graph.TaskID]pause{}, outages: map[graph.TaskID]*serviceWait{},
	}
	w.Task.Turn = &w.signal
	w.ticker.signal = &w.signal
	return w
}

// errInterrupted marks work that the end of the callbacks' context has left unfit to commit.
var errInterrupted = errors.New("callbacks were interrupted")

// errGoBack marks work that the worker itself gives up, to do it again in another way.
var errGoBack = errors.New("the work must be done again")

// Run works until ctx ends or something fails for good. It then drops whatever
// is uncommitted, so end the jobs first for a clean stop.
func (w *Worker) Run(ctx context.Context) error {
	defer w.closeProducer(ctx)
	defer w.dropAll()
	w.ticker.start()
	defer w.ticker.stop()
	err := w.startProducer(ctx)
	w.lastFull = time.Now()
	for err == nil && ctx.Err() == nil {
		err = w.turn(ctx)
		if err != nil && ctx.Err() == nil {
			err = w.recover(ctx, err)
		}
	}
	if ctx.Err() != nil || errors.Is(err, kafka.ErrLeaseLost) || errors.Is(err, errInterrupted) {
		return nil
	}
	return err
}

// turn lets one task work for a moment, and then commits if that is due.
func (w *Worker) turn(ctx context.Context) error {
	if err := w.admit(ctx); err != nil {
		return err
	}
	if err := w.cancelLongStep(); err != nil {
		return err
	}
	h := w.nextTask()
	if h == nil {
		if committed, err := w.commitIfDue(ctx); committed || err != nil {
			return err
		}
		return w.idle(ctx)
	}
	worked, err := w.runTask(ctx, h)
	if err != nil {
		return err
	}
	if !worked && !w.Task.Budget.Full() {
		w.quiet++
		return nil
	}
	w.quiet = 0
	_, err = w.commitIfDue(ctx)
	return err
}

// nextTask returns the task whose turn it is, or nil if it is time to wait.
func (w *Worker) nextTask() *hosted {
	if w.long != nil {
		return w.long.hosted
	}
	if w.quiet >= len(w.tasks) || w.throttled() {
		return nil
	}
	w.next = (w.next + 1) % len(w.tasks)
	return w.tasks[w.next]
}

// runTask gives a task its turn. It stays with a busy one while its state is in the processor's cache.
func (w *Worker) runTask(ctx context.Context, h *hosted) (worked bool, err error) {
	if w.long == nil {
		if h.leaving() || w.paused(h) {
			return false, nil
		}
		if err := w.refreshTopics(h); err != nil {
			return false, err
		}
	}
	// A step that has been paused ends the turn, or the next could pause too and the task be left out of every commit.
	resumes := w.long != nil
	for w.signal.Begin(); ; worked = true {
		more, err := w.step(ctx, h)
		if err != nil || !more {
			return worked, err
		}
		w.last = h
		if resumes || w.signal.Over() || w.long != nil || w.commitNow {
			return true, nil
		}
	}
}

// step feeds one task, lets it work and hands its output over.
func (w *Worker) step(ctx context.Context, h *hosted) (worked bool, err error) {
	behind := false
	if w.long == nil {
		w.takeListing(h)
		behind, err = h.feed()
		if errors.Is(err, kafka.ErrOutOfRange) {
			h.reopen = true // whoever opens it decides where to go on
		} else if err != nil {
			w.commitBeforeFailing(ctx)
			return false, err
		}
	}

	// The limit keeps the output in the processor's cache until it is sent.
	const mostSteps = 1024
	steps, began := 0, time.Now()
	err = w.call(h, func() (err error) {
		steps, err = h.task.Process(w.Now(), mostSteps)
		return err
	})
	if errors.Is(err, task.ErrOverdue) {
		return true, w.onPause(h, time.Since(began))
	}
	worked = steps > 0 || w.long != nil
	// A commit that came during the step has left its task out, and the next may come during the next step.
	w.commitNow = w.commitNow || w.long != nil && !w.lastCommit.Before(w.long.began)
	w.endLongStep()
	if err != nil {
		return false, w.processFailed(ctx, h, err)
	}
	w.onStep(h, worked)
	w.backlog = w.backlog || behind && worked
	w.commitNow = w.commitNow || h.task.CommitIsDue()
	return worked, w.handOver(ctx, h)
}

// processFailed saves the work that came before a failure, if that is possible.
func (w *Worker) processFailed(ctx context.Context, h *hosted, err error) error {
	if _, isFatal := errors.AsType[fatal](err); isFatal {
		return err
	}
	_, blamesRecord := errors.AsType[*processor.RecordError](err)
	interrupted := !blamesRecord && w.Task.Context.Err() != nil
	switch {
	case interrupted && h.task.Committable():
		h.reopen = true
		return nil
	case interrupted:
		return errInterrupted
	case !blamesRecord && outage.Passing(err):
		return w.waitOut(h, err)
	case errors.Is(err, task.ErrReplay):
		return fmt.Errorf("%w: %w", errGoBack, err)
	case blamesRecord && h.task.Committable():
		w.commitBeforeFailing(ctx)
	}
	return fatal{err}
}

// longestWait is short, as an injected clock can jump, but grows with the cost of asking every task for work.
func (w *Worker) longestWait() time.Duration {
	const least, each, most = 50 * time.Millisecond, time.Millisecond, time.Second
	return min(max(time.Duration(len(w.tasks))*each, least), most)
}

// idle waits for input, a job, or the time at which something is due.
func (w *Worker) idle(ctx context.Context) error {
	const shortest = time.Millisecond
	longest := w.longestWait()
	wait, now := longest, w.Now()
	for _, h := range w.tasks {
		if !w.throttled() && h.needsCommit(now) {
			wait = min(wait, w.untilCommit())
		}
		if wake := h.task.NextWake(); wake > now && wake-now < longest.Milliseconds() {
			wait = min(wait, time.Duration(wake-now)*time.Millisecond)
		}
		h.reportFinished()
	}
	if w.throttled() {
		wait = min(wait, w.pace.Wait)
	}
	w.ticker.stop()
	defer w.ticker.start()
	defer w.readPace()
	w.quiet = 0
	select {
	case h := <-w.admissions:
		return w.openBetweenCommits(ctx, h)
	case <-w.wake:
	case <-time.After(max(wait, shortest)):
	case <-ctx.Done():
	}
	return nil
}
