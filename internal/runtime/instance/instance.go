// Package instance runs one process of an application. It follows the allocator's
// assignments, restores each task's stores and hands the task to a worker.
package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/internal/allocation/group"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/storage/restore"
	"github.com/freshet-go/freshet/internal/wire"
)

// Kafka is what an instance needs of the cluster.
type Kafka interface {
	kafka.Admin
	NewFetcher(kafka.FetcherConfig) kafka.Fetcher
	NewProducer(context.Context, kafka.ProducerConfig) (kafka.Producer, error)
}

// Disk is what an instance needs of its state directory.
type Disk interface {
	storage.Backend
	Flush() error
}

// Catalog is what an instance needs to know of its topics. provision.Catalog implements it.
type Catalog interface {
	ID(topic string) wire.TopicID
	Writable(ctx context.Context, topic string) (wire.TopicInfo, error)
	Verify(ctx context.Context) error
}

// Ledger is what an instance needs of the record of its state. launch.Keeper implements it.
type Ledger interface {
	// Resume completes a task's offsets, and returns what task.Config needs beside them.
	Resume(ctx context.Context, planned graph.TaskPlan, offsets map[wire.TopicPartition]wire.Offset) (recorded *task.Recorded, uncommitted bool, err error)
	// ResumeMatched does that for partitions that patterns have found.
	ResumeMatched(ctx context.Context, matched []task.Matched, offsets map[wire.TopicPartition]wire.Offset) error
}

// Config configures an Instance. Nothing in it has a default.
type Config struct {
	Kafka   Kafka
	Disk    Disk
	Plan    *graph.Plan
	Catalog Catalog
	// Lister is needed only for patterns, whose topics it lists every ListingInterval.
	Lister          Lister
	ListingInterval time.Duration
	// Ledger is nil if the application keeps none.
	Ledger Ledger
	// Confirm is as in worker.Config.
	Confirm   func(context.Context) error
	Allocator group.Allocator
	Logger    *slog.Logger
	Stalls    *stall.Monitor
	Now       func() int64

	// Task holds the settings of every task. Its Bound, if set, ends the run.
	Task task.Config
	// Group is the consumer group that offsets are committed to.
	Group string
	// TransactionalID is the prefix of the workers' transactional ids. Empty means at-least-once.
	TransactionalID string
	// Relocate says where to go on when the log no longer leads up to a committed offset.
	Relocate func(tp wire.TopicPartition, committed int64, unread kafka.Extent, cause string) (int64, error)

	// SpoolDir is as in worker.Config.
	SpoolDir string

	Workers       int
	AcceptableLag int64
	// The budgets are for the whole instance, and are split among its workers.
	CacheBytes, UncommittedBytes, FetchBytes, ProduceBytes int64

	CommitInterval, BacklogInterval, TransactionTimeout time.Duration
	CallbackTimeout, ShutdownTimeout                    time.Duration
	// IdleCommitInterval is as in worker.Config.
	IdleCommitInterval time.Duration
	// HousekeepingInterval paces purging, and checks that topics have not changed.
	HousekeepingInterval time.Duration
	// KeepUnusedState is how long a task's state stays after the task has gone.
	KeepUnusedState time.Duration

	// OnStatus is called on Run's goroutine whenever the status may have changed.
	OnStatus  func(Status)
	OnRestore func(restore.Progress)
	Meter     *Meter
}

// Instance runs once.
type Instance struct {
	Config
	stores   *storage.Stores
	restorer *restore.Restorer
	// changed wakes Run's goroutine when the assignment, the session or a slot has changed.
	changed chan struct{}
	// stop begins the shutdown.
	stop context.CancelFunc
	// callbackCtx is the parent of the contexts that user code sees. It ends shortly after the shutdown begins.
	callbackCtx   context.Context
	purgeFailures purgeFailures
	// listing is the latest, and nil if the topology has no pattern.
	listing    atomic.Pointer[listing]
	matchedIDs topicIDs

	mu         sync.Mutex
	assignment group.Assignment
	session    *session
	failure    error
	// globalsLoaded is set while the global tables follow their topics.
	globalsLoaded bool
	// purgeable holds the offsets committed since the last purge.
	purgeable map[wire.TopicPartition]int64
	// lastUsed holds when each task last ran here. A task whose state has been swept has no entry.
	lastUsed map[int]time.Time
}

// New returns an instance that has yet to Run.
func New(cfg Config) *Instance {
	in := &Instance{
		Config: cfg, stores: storage.NewStores(cfg.Disk), changed: make(chan struct{}, 1),
		restorer:  &restore.Restorer{Admin: cfg.Kafka, Disk: cfg.Disk, Logger: cfg.Logger, RunBytes: int(cfg.FetchBytes * 3 / 8)},
		purgeable: map[wire.TopicPartition]int64{}, lastUsed: map[int]time.Time{},
	}
	in.Task.Boards = cfg.Plan.Boards(in.ends())
	for task := range cfg.Plan.Tasks {
		in.lastUsed[task] = time.Now()
	}
	return in
}

// Tasks describes a plan's tasks to an allocator.
func Tasks(plan *graph.Plan) []group.Task {
	tasks := make([]group.Task, len(plan.Tasks))
	for i, planned := range plan.Tasks {
		tasks[i] = group.Task{Inputs: planned.Inputs, Kind: planned.ID.Sub, Stateful: len(planned.Stores) > 0}
		for _, store := range planned.Stores {
			tasks[i].Stores = append(tasks[i].Stores, store.Spec.Name)
		}
		for _, source := range plan.PatternsOf(planned.ID) {
			tasks[i].Patterns = append(tasks[i].Patterns, source.Source.Pattern.Regexp.String())
		}
	}
	return tasks
}

// Run works until ctx ends, something fails or a bounded run is finished. Then it
// commits what it can and gives its tasks up.
func (in *Instance) Run(ctx context.Context) (finished bool, err error) {
	// The lease and the global tables must outlast ctx, for the last commits.
	lifetime, endLifetime := context.WithCancel(context.WithoutCancel(ctx))
	defer endLifetime()
	ctx, in.stop = context.WithCancel(ctx)
	defer in.stop()
	var interrupt context.CancelFunc
	in.callbackCtx, interrupt = context.WithCancel(lifetime)
	defer interrupt()

	fetcher := in.Kafka.NewFetcher(kafka.FetcherConfig{Bytes: int(in.FetchBytes / 8)})
	defer fetcher.Close()
	in.restorer.Fetcher, in.restorer.Report = fetcher, in.onRestore

	var background sync.WaitGroup
	in.failOnError(ctx, in.startListing(ctx, &background))
	in.failOnError(ctx, in.loadGlobals(ctx))
	if ctx.Err() == nil {
		in.setGlobalsLoaded(true)
		for _, global := range in.globals() {
			background.Go(func() { in.failOnError(lifetime, in.restorer.FollowInUse(lifetime, global)) })
		}
		for tp, board := range in.Task.Boards {
			background.Go(func() { in.failOnError(ctx, in.followBoard(ctx, tp, board)) })
		}
		background.Go(func() { in.failOnError(lifetime, in.Allocator.Run(lifetime, in)) })
		background.Go(func() { in.failOnError(ctx, in.runHousekeeping(ctx)) })
		finished = in.followAssignments(ctx)
	}
	in.stop()
	in.setGlobalsLoaded(false)
	in.OnStatus(Status{Phase: Stopping})
	in.shutDown(interrupt)
	in.purgeOnShutdown(lifetime)
	endLifetime()
	background.Wait()

	in.mu.Lock()
	defer in.mu.Unlock()
	return finished, in.failure
}

// followAssignments keeps the running tasks in line with the assignment.
func (in *Instance) followAssignments(ctx context.Context) (finished bool) {
	for ctx.Err() == nil {
		status := in.reconcile(ctx)
		in.OnStatus(status)
		if status.finished {
			return true
		}
		select {
		case <-in.changed:
		case <-ctx.Done():
		}
	}
	return false
}

// shutDown waits for the tasks, which are stopping, to make their last commits.
func (in *Instance) shutDown(interrupt func()) {
	in.mu.Lock()
	sess := in.session
	in.mu.Unlock()
	if sess == nil {
		return
	}
	// An interrupted callback can cost the whole transaction, and most return at once unasked.
	const grace = time.Second
	defer time.AfterFunc(min(grace, in.ShutdownTimeout/2), interrupt).Stop()
	if !in.awaitSlots(sess) {
		in.fail(fmt.Errorf("tasks had not stopped after %v, so their uncommitted work will be done again: "+
			"Kafka is unreachable, a quota holds the output up, or a callback is stuck", in.ShutdownTimeout))
	}
	sess.close()
}

// awaitSlots reports whether all of a session's slots ended within ShutdownTimeout.
func (in *Instance) awaitSlots(sess *session) bool {
	deadline := time.After(in.ShutdownTimeout)
	for in.hasSlots(sess) {
		select {
		case <-in.changed:
		case <-deadline:
			return false
		}
	}
	return true
}

// failOnError ends the run with err, unless err is nil or only reports the end of ctx.
func (in *Instance) failOnError(ctx context.Context, err error) {
	if err != nil && (ctx.Err() == nil || !errors.Is(err, context.Cause(ctx))) {
		in.fail(err)
	}
}

// fail begins the shutdown. Run returns the first error given here.
func (in *Instance) fail(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure == nil {
		in.failure = err
	}
	in.stop()
}

func (in *Instance) notify() {
	select {
	case in.changed <- struct{}{}:
	default:
	}
}
