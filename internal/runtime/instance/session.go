package instance

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/runtime/worker"
	"github.com/freshet-go/freshet/internal/wire"
)

// session is everything that runs under one lease. It ends with the lease, so no
// uncommitted work can be committed under the next.
type session struct {
	lease   kafka.Lease
	ctx     context.Context
	cancel  context.CancelFunc
	workers []*worker.Worker
	// slots holds at most one slot for each task, and is guarded by Instance.mu.
	slots    map[int]*slot
	fetchers []kafka.Fetcher
	// running counts the workers that have not returned. The last one closes stopped.
	running atomic.Int32
	stopped chan struct{}
}

func (in *Instance) beginSession(lease kafka.Lease) *session {
	sess := &session{lease: lease, slots: map[int]*slot{}, stopped: make(chan struct{})}
	sess.ctx, sess.cancel = context.WithCancel(lease.Context())
	context.AfterFunc(sess.ctx, in.notify)
	sess.running.Store(int32(in.Workers))
	for number := range in.Workers {
		w := in.newWorker(sess, number)
		sess.workers = append(sess.workers, w)
		go func() {
			watched, done := context.WithCancel(context.Background())
			defer done()
			go func() { in.failOnError(watched, w.Watch(watched)) }()
			if err := w.Run(sess.ctx); err != nil {
				in.fail(err)
			}
			if sess.running.Add(-1) == 0 {
				close(sess.stopped)
				in.notify()
			}
		}()
	}
	return sess
}

func (in *Instance) newWorker(sess *session, number int) *worker.Worker {
	workers := int64(in.Workers)
	fetcher := in.Kafka.NewFetcher(kafka.FetcherConfig{Bytes: int(in.FetchBytes / 2 / workers), Now: in.Now})
	sess.fetchers = append(sess.fetchers, fetcher)

	callbacks, interrupt := context.WithCancel(in.callbackCtx)
	context.AfterFunc(sess.ctx, interrupt)
	template := in.Task
	template.Plan, template.Stores, template.Context = in.Plan, in.stores, callbacks
	template.Budget = cache.NewBudget(in.CacheBytes/workers, in.UncommittedBytes/workers)

	producer := kafka.ProducerConfig{TransactionTimeout: in.TransactionTimeout, Bytes: int(in.ProduceBytes / workers)}
	if in.TransactionalID != "" {
		producer.TransactionalID = fmt.Sprintf("%s-%d", in.TransactionalID, number)
	}
	return worker.New(worker.Config{
		Task: template, Now: in.Now, Fetcher: matchedFetcher{fetcher, &in.matchedIDs}, Lease: sess.lease, Logger: in.Logger, Stalls: in.Stalls,
		Describe:       func(topic string) (wire.TopicInfo, error) { return in.Catalog.Writable(callbacks, topic) },
		NewProducer:    func(ctx context.Context) (kafka.Producer, error) { return in.newProducer(ctx, producer) },
		Confirm:        in.Confirm,
		AtLeastOnce:    in.TransactionalID == "",
		CommitInterval: in.CommitInterval, BacklogInterval: in.BacklogInterval, IdleCommitInterval: in.IdleCommitInterval,
		TransactionTimeout: in.TransactionTimeout, CallbackTimeout: in.CallbackTimeout, SpoolDir: in.SpoolDir,
		OnCommit: in.onCommit,
		OnAbort:  func() { in.Meter.update(func(r *Reading) { r.Aborts++ }) },
	})
}

// drained reports whether nothing of the session is left running. The caller holds Instance.mu.
func (sess *session) drained() bool { return sess.running.Load() == 0 && len(sess.slots) == 0 }

// close ends the session. A worker that is stuck in a callback is left behind: it
// finds its context ended if it ever returns.
func (sess *session) close() {
	const timeout = 3 * time.Second
	sess.cancel()
	select {
	case <-sess.stopped:
	case <-time.After(timeout):
	}
	for _, fetcher := range sess.fetchers {
		fetcher.Close()
	}
}

func (in *Instance) hasSlots(sess *session) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(sess.slots) > 0
}
