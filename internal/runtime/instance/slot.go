package instance

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/runtime/worker"
	"github.com/freshet-go/freshet/internal/storage/restore"
	"github.com/freshet-go/freshet/internal/wire"
)

// slot runs one task in one role, active or standby. Its goroutine takes turns between
// restoring and a worker, so that the task's stores have one writer at a time.
type slot struct {
	task        int
	subtopology int
	standby     bool
	worker      int
	ctx         context.Context
	stop        context.CancelFunc

	ready, finished atomic.Bool
	// lag is the changelog offsets that a standby has left to read.
	lag atomic.Int64
	// matched are the partitions that the task's patterns have found, in order.
	matched atomic.Pointer[[]wire.TopicPartition]
}

func (s *slot) matchedInputs() []wire.TopicPartition {
	if tps := s.matched.Load(); tps != nil {
		return *tps
	}
	return nil
}

// isReady is false from the moment that the slot is told to stop.
func (s *slot) isReady() bool { return s.ready.Load() && s.ctx.Err() == nil }

// startSlot runs a task until ctx or the session ends. The caller holds mu.
func (in *Instance) startSlot(ctx context.Context, sess *session, task int, standby bool) *slot {
	s := &slot{task: task, subtopology: in.Plan.Tasks[task].ID.Sub, standby: standby}
	s.worker = sess.leastLoadedWorker(s.subtopology)
	s.ctx, s.stop = context.WithCancel(ctx)
	detach := context.AfterFunc(sess.ctx, s.stop)
	go func() {
		if standby {
			in.failOnError(s.ctx, in.runStandby(s))
		} else {
			in.failOnError(s.ctx, in.runActive(s, sess.workers[s.worker]))
		}
		detach()
		s.stop()
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(sess.slots, task)
		in.lastUsed[task] = time.Now()
		in.notify()
	}()
	return s
}

// runActive has a worker run the task, and starts it from the last commit
// whenever the worker lets go of it.
func (in *Instance) runActive(s *slot, w *worker.Worker) error {
	set := func(flag *atomic.Bool, value bool) {
		flag.Store(value)
		in.notify()
	}
	for s.ctx.Err() == nil {
		// Offsets come first. The broker withholds them while a transaction may still change
		// them (KIP-447), so the changelogs read afterwards hold the state that goes with them.
		job, err := in.resume(s.ctx, in.Plan.Tasks[s.task])
		if err != nil {
			return err
		}
		if err := in.catchUp(s.ctx, in.storesOf(s.task)); err != nil {
			return err
		}
		job.OnOpen = func() {
			set(&s.ready, true)
			for _, store := range in.storesOf(s.task) {
				in.restorer.Copies.Drop(store) // its age would be of the standby that it was
			}
		}
		job.OnFinished = func(finished bool) { set(&s.finished, finished) }
		if err := in.host(s, w, job); err != nil {
			return err
		}
		set(&s.finished, false)
		set(&s.ready, false)
	}
	return nil
}

// resume finds out where a task goes on.
func (in *Instance) resume(ctx context.Context, planned graph.TaskPlan) (job worker.Job, err error) {
	job.Plan = planned
	if job.Offsets, err = in.Kafka.Committed(ctx, in.Group, planned.Inputs); err != nil {
		return job, err
	}
	if in.Ledger != nil {
		if job.Recorded, job.Uncommitted, err = in.Ledger.Resume(ctx, planned, job.Offsets); err != nil {
			return job, err
		}
	}
	for _, tp := range planned.Inputs {
		offset, relocated, err := in.resumeInput(ctx, tp, job.Offsets)
		if err != nil {
			return job, err
		}
		job.Offsets[tp] = offset
		job.Uncommitted = job.Uncommitted || relocated // or the next start would relocate again, past what has come since
	}
	return job, nil
}

// resumeInput returns where a partition goes on, given the offsets that are committed.
func (in *Instance) resumeInput(ctx context.Context, tp wire.TopicPartition, offsets map[wire.TopicPartition]wire.Offset,
) (next wire.Offset, relocated bool, err error) {
	log, err := in.Kafka.Extent(ctx, tp)
	if err != nil {
		return next, false, err
	}
	offset, committed := offsets[tp]
	if !committed {
		offset.Next = log.Start
	}
	if _, isOwn := ledger.DecodeMetadata(offset.Metadata); !isOwn {
		offset.Epoch = 0 // a tool's may be any: sarama commits the first epoch unless it is given another
	}
	if next, err = in.resumable(ctx, tp, offset, log); err != nil {
		return next, false, err
	}
	in.Task.Reporter.Resumes(tp, next)
	in.Task.Reporter.Saw(tp, log.High, in.Now())
	return next, next != offset, nil
}

// resumable returns an offset, or where to go on if the log no longer leads up to it.
func (in *Instance) resumable(ctx context.Context, tp wire.TopicPartition, at wire.Offset, log kafka.Extent) (wire.Offset, error) {
	relocate := func(unread kafka.Extent, cause string) (wire.Offset, error) {
		next, err := in.Relocate(tp, at.Next, unread, cause)
		return wire.Offset{Next: next, Metadata: at.Metadata}, err
	}
	if at.Epoch != 0 && at.Next >= log.Start {
		surviving, err := in.Kafka.Surviving(ctx, tp, at)
		if err != nil {
			return at, err
		}
		if surviving < at.Next {
			unread := kafka.Extent{Start: min(max(log.Start, surviving), log.High), High: log.High}
			return relocate(unread, fmt.Sprintf("the log was cut back to %d, as by an unclean leader election", surviving))
		}
	}
	if log.Holds(at.Next) {
		return at, nil
	}
	return relocate(log, fmt.Sprintf("the log now holds %d to %d, so records were deleted unread or the topic was replaced", log.Start, log.High))
}

func (in *Instance) catchUp(ctx context.Context, stores []restore.Store) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, store := range stores {
		group.Go(func() error { return in.restorer.CatchUp(ctx, store) })
	}
	return group.Wait()
}

// runStandby follows the task's changelogs, and is ready while within AcceptableLag of their ends.
func (in *Instance) runStandby(s *slot) error {
	stores := in.storesOf(s.task)
	var mu sync.Mutex
	lags := map[int]int64{}
	update := func() {
		var total int64
		for _, lag := range lags {
			total += lag
		}
		s.lag.Store(total)
		warm := len(lags) == len(stores) && total <= in.AcceptableLag
		if wasWarm := s.ready.Swap(warm); wasWarm != warm {
			in.notify()
		}
	}
	update()
	group, ctx := errgroup.WithContext(s.ctx)
	for i, store := range stores {
		group.Go(func() error {
			return in.restorer.Follow(ctx, store, func(lag int64) {
				mu.Lock()
				defer mu.Unlock()
				lags[i] = lag
				update()
			})
		})
	}
	<-ctx.Done() // a task without stores has nothing else to wait for
	return group.Wait()
}

func (in *Instance) storesOf(task int) (stores []restore.Store) {
	for _, store := range in.Plan.Tasks[task].Stores {
		log := store.Changelog
		stores = append(stores, restore.Store{
			Name: store.Spec.Name, Shard: in.stores.Shard(store.Spec, log.Partition),
			Topic: log.Topic, TopicID: in.Catalog.ID(log.Topic), Partitions: []int32{log.Partition},
		})
	}
	return stores
}

func (in *Instance) globals() (stores []restore.Store) {
	for _, global := range in.Plan.Globals {
		store := restore.Store{Name: global.Spec.Name, Shard: in.stores.Shard(global.Spec, 0), Topic: global.Topic, TopicID: in.Catalog.ID(global.Topic)}
		for partition := range global.Partitions {
			store.Partitions = append(store.Partitions, partition)
		}
		stores = append(stores, in.admitting(store, global))
	}
	return stores
}

// loadGlobals restores the global tables. It runs before the instance joins its group,
// so that no task waits for them while it could run elsewhere.
func (in *Instance) loadGlobals(ctx context.Context) error {
	if len(in.Plan.Globals) > 0 {
		in.OnStatus(Status{Phase: Restoring})
	}
	return in.catchUp(ctx, in.globals())
}
