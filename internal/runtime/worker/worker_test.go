package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/golang/mock/gomock"
	"go.uber.org/goleak"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/kafka/kafkamock"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

//go:generate go tool mockgen -destination backend_mock_test.go -package worker github.com/freshet-go/freshet/internal/storage Backend

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	in        = wire.TopicPartition{Topic: "in"}
	changelog = wire.TopicPartition{Topic: "app-joined-changelog"}
	ends      = map[wire.TopicPartition]wire.Offset{changelog: {Next: 1}}
	anything  = gomock.Any()
	errBroken = errors.New("broken")
)

// rig is a worker with one task, which joins each key's values, between mocks of
// Kafka and of the disk. A call that the test does not expect fails it.
type rig struct {
	*testing.T
	Config
	producer *kafkamock.MockProducerMockRecorder
	lease    *kafkamock.MockLeaseMockRecorder
	disk     *MockBackendMockRecorder
	fetcher  *kafkamock.MockFetcherMockRecorder
	ctrl     *gomock.Controller
	// jobs is how often the task is hosted, one time after another.
	jobs int
	// feedErr is what the feed says after its one fetch.
	feedErr error
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	b := stream.NewBuilder()
	b.Stream(in.Topic, consumed.With(serde.String(), serde.String()).WithErrorPolicy(processor.Skip())).GroupByKey().
		Aggregate(func(all, one string) string { return all + one }, materialized.As("joined", serde.String())).
		ToStream().To("out", produced.With(serde.String(), serde.String()))
	topology, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	plan, err := graph.Of(topology).Plan("app", map[string]int32{in.Topic: 1})
	if err != nil {
		t.Fatal(err)
	}
	ctrl, logger := gomock.NewController(t), slog.New(slog.DiscardHandler)
	producer, lease, disk := kafkamock.NewMockProducer(ctrl), kafkamock.NewMockLease(ctrl), NewMockBackend(ctrl)
	fetcher := kafkamock.NewMockFetcher(ctrl)
	r := &rig{T: t, producer: producer.EXPECT(), lease: lease.EXPECT(), disk: disk.EXPECT(), fetcher: fetcher.EXPECT(), ctrl: ctrl}
	r.Config = Config{
		Task: task.Config{
			Plan: plan, Context: t.Context(), Stores: storage.NewStores(disk), Budget: cache.NewBudget(1<<20, 1<<20),
			Reporter: task.NewReporter(logger),
		},
		Describe: func(string) (wire.TopicInfo, error) { return wire.TopicInfo{Partitions: 1}, nil },
		Now:      func() int64 { return 0 }, Fetcher: fetcher, Lease: lease, Logger: logger,
		NewProducer: func(context.Context) (kafka.Producer, error) { return producer, nil },
		OnCommit:    func(map[wire.TopicPartition]wire.Offset, time.Duration) {}, OnAbort: func() {},
		TransactionTimeout: time.Minute, CallbackTimeout: time.Minute,
	}
	r.producer.Send(anything, gomock.Len(0)).AnyTimes()
	r.producer.Pace().Return(kafka.Pace{Room: 1 << 20}).AnyTimes()
	r.producer.Close(anything)
	r.addJob()
	return r
}

// addJob expects the task to be opened once more, from the start, and fed one record.
func (r *rig) addJob() {
	r.jobs++
	// The store seems to hold a greater key, so that "k" must be looked up.
	r.disk.Scan(anything, anything, true, anything).Do(func(from, _ []byte, _ bool, visit func(key, value []byte) bool) {
		visit(append(from, 'z'), make([]byte, 8))
	})
	r.disk.Scan(anything, anything, false, anything).MaxTimes(1) // a read in vain has the key filter learn
	feed := kafkamock.NewMockFeed(r.ctrl)
	r.fetcher.Open(in, wire.Offset{}, anything).Return(feed)
	fetched := wire.Fetched{TopicPartition: in, Records: []wire.Record{{Key: []byte("k"), Value: []byte("v")}}, Next: 1, Stable: 1, High: 1}
	feed.EXPECT().Take(anything).Return(fetched, true, nil)
	feed.EXPECT().Take(anything).DoAndReturn(func(int) (wire.Fetched, bool, error) { return wire.Fetched{}, false, r.feedErr }).AnyTimes()
	feed.EXPECT().Close()
}

// errStillRunning is the outcome of a worker that has let go of its jobs and waits for more.
var errStillRunning = errors.New("the worker is still running")

// run returns what the worker ends with, or errStillRunning. Unless its feed fails, a job is ended by its first commit.
func (r *rig) run() error {
	ctx, stop := context.WithCancelCause(r.Context())
	defer stop(nil)
	wanted, release := context.WithCancel(ctx)
	defer release()
	if r.feedErr == nil {
		r.OnCommit = func(map[wire.TopicPartition]wire.Offset, time.Duration) { release() }
	}
	w := New(r.Config)
	go func() {
		for range r.jobs {
			w.Host(wanted, Job{Plan: r.Task.Plan.Tasks[0], Offsets: map[wire.TopicPartition]wire.Offset{in: {}}, OnOpen: func() {}})
		}
		// Only a worker that is idling takes a wake-up. The first may just fill the buffer.
		for range 2 {
			select {
			case w.wake <- struct{}{}:
			case <-ctx.Done():
			}
		}
		stop(errStillRunning)
	}()
	return cmp.Or(w.Run(ctx), context.Cause(ctx))
}

// to matches batches bound for one topic.
type to string

func (topic to) Matches(x any) bool {
	batches := x.([]wire.Batch)
	return len(batches) == 1 && batches[0].Topic == string(topic)
}

func (topic to) String() string { return "is bound for " + string(topic) }

// sends expects the record to be processed, and its output and state to be sent.
func (r *rig) sends() *gomock.Call {
	r.disk.Get(anything, anything)
	return r.producer.Send(anything, to(changelog.Topic)).After(r.producer.Send(anything, to("out")))
}

func (r *rig) endsWith(want error, processed int64) {
	r.Helper()
	if err := r.run(); !errors.Is(err, want) {
		r.Errorf("got %v, want %v", err, want)
	}
	if stats := r.Task.Reporter.Stats(); stats.Processed != processed || len(stats.Dropped) > 0 {
		r.Errorf("counted %+v, want %d processed", stats, processed)
	}
}

func TestTheDiskIsWrittenOnlyAfterKafkasCommit(t *testing.T) {
	r := newRig(t)
	gomock.InOrder(r.sends(), r.producer.Commit(anything, gomock.Len(1), r.Lease).Return(ends, nil), r.disk.Write(anything))
	r.endsWith(errStillRunning, 1)
}

func TestAnAbortedCommitLeavesTheDiskAloneAndItsWorkIsDoneAgain(t *testing.T) {
	r := newRig(t)
	r.addJob()
	gomock.InOrder(
		r.sends(), r.producer.Commit(anything, anything, anything).Return(nil, kafka.ErrAborted), r.producer.Reset(anything),
		r.sends(), r.producer.Commit(anything, anything, anything).Return(ends, nil), r.disk.Write(anything),
	)
	r.endsWith(errStillRunning, 1)
}

func TestALostLeaseDropsTheWorkWithoutAnError(t *testing.T) {
	r := newRig(t)
	gomock.InOrder(r.sends(), r.producer.Commit(anything, anything, anything).Return(nil, kafka.ErrLeaseLost))
	r.endsWith(nil, 0)
}

func TestAFencedProducerIsReplaced(t *testing.T) {
	r := newRig(t)
	gomock.InOrder(
		r.sends(), r.producer.Commit(anything, anything, anything).Return(nil, kafka.ErrAborted),
		r.producer.Reset(anything).Return(kafka.ErrFenced),
	)
	r.producer.Close(anything) // its successor's
	r.endsWith(errStillRunning, 0)
}

func TestNothingIsCommittedAfterAFailedSend(t *testing.T) {
	r := newRig(t)
	r.disk.Get(anything, anything)
	r.producer.Send(anything, to("out")).Return(errBroken)
	r.endsWith(errBroken, 0)
}

func TestAFailedReadOfTheStoreIsNoRecordsFaultAndIsNeverSkipped(t *testing.T) {
	r := newRig(t)
	r.disk.Get(anything, anything).Return(nil, false, errBroken)
	r.endsWith(errBroken, 0)
}

func TestAFailedWriteOfTheStoreEndsTheRun(t *testing.T) {
	r := newRig(t)
	gomock.InOrder(r.sends(), r.producer.Commit(anything, anything, anything).Return(ends, nil), r.disk.Write(anything).Return(errBroken))
	r.endsWith(errBroken, 0)
}

func TestAFailedFetchEndsTheRun(t *testing.T) {
	r := newRig(t)
	r.feedErr = errBroken
	gomock.InOrder(r.sends(), r.producer.Commit(anything, anything, anything).Return(ends, nil), r.disk.Write(anything)) // the record before it
	r.endsWith(errBroken, 1)
}

func TestAnOffsetOutOfRangeHandsTheTaskBackCommitted(t *testing.T) {
	r := newRig(t)
	r.feedErr = kafka.ErrOutOfRange
	gomock.InOrder(r.sends(), r.producer.Commit(anything, anything, anything).Return(ends, nil), r.disk.Write(anything))
	r.endsWith(errStillRunning, 1)
}

func TestAtLeastOnceWritesOutputThenStateThenOffsets(t *testing.T) {
	r := newRig(t)
	r.AtLeastOnce = true
	gomock.InOrder(
		r.disk.Get(anything, anything), r.producer.Send(anything, to("out")), r.producer.Flush(anything), r.lease.Member(anything),
		r.producer.Send(anything, to(changelog.Topic)), r.producer.Commit(anything, anything, anything).Return(ends, nil), r.disk.Write(anything),
	)
	r.endsWith(errStillRunning, 1)
}

func TestAtLeastOnceWritesNoStateOnceTheLeaseIsLost(t *testing.T) {
	r := newRig(t)
	r.AtLeastOnce = true
	gomock.InOrder(
		r.disk.Get(anything, anything), r.producer.Send(anything, to("out")), r.producer.Flush(anything),
		r.lease.Member(anything).Return(kafka.Member{}, kafka.ErrLeaseLost),
	)
	r.endsWith(nil, 0)
}
