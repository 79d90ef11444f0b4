package restore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang/mock/gomock"
	"go.uber.org/goleak"

	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/kafka/kafkamock"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

func TestMain(m *testing.M) {
	// sarama's metrics start one goroutine for the life of the process.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

// rig is a store, and a changelog for it on a broker.
type rig struct {
	*testing.T
	Restorer
	ctx    context.Context
	client *kafka.Client
	store  Store
	tp     wire.TopicPartition
	log    bytes.Buffer
	last   Progress
}

func newStore(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Timeout)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, tp: wire.TopicPartition{Topic: kafkatest.Name(t, "changelog")}}
	r.Disk = new(storage.Memory)
	r.Logger = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.Report = func(p Progress) { r.last = p }
	shard := storage.NewStores(r.Disk).Shard(storage.Spec{Name: "counts", Layout: storage.KeyValue}, 0)
	r.store = Store{Name: "counts", Shard: shard, Topic: r.tp.Topic, Partitions: []int32{0}}
	return r
}

func newRig(t *testing.T, settings map[string]string) *rig {
	r := newStore(t)
	var err error
	r.client, err = kafka.Dial(r.ctx, kafka.Config{Brokers: kafkatest.Brokers(t)})
	r.check(err)
	t.Cleanup(r.client.Close)
	r.Admin = r.client
	r.Fetcher = r.client.NewFetcher(kafka.FetcherConfig{Bytes: 1 << 20})
	t.Cleanup(r.Fetcher.Close)
	r.create(settings)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) create(settings map[string]string) {
	r.check(r.client.Create(r.ctx, kafka.TopicSpec{Name: r.tp.Topic, Partitions: 1, Settings: settings}))
	info, err := r.client.Identify(r.ctx, r.tp.Topic)
	r.check(err)
	r.store.TopicID = info.ID
}

// entries turns "k=v" into records, and "k" into a tombstone.
func entries(texts ...string) (records []wire.Record) {
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		records = append(records, wire.Record{Key: []byte(key), Value: append([]byte(nil), value...), Time: time.Now().UnixMilli()})
	}
	return records
}

func (r *rig) write(texts ...string) {
	r.check(r.client.Write(r.ctx, []wire.Batch{{TopicPartition: r.tp, Records: entries(texts...)}}))
}

// begin leaves a transaction open.
func (r *rig) begin(texts ...string) kafka.Producer {
	p, err := r.client.NewProducer(r.ctx, kafka.ProducerConfig{TransactionalID: kafkatest.Name(r, "txn"), TransactionTimeout: time.Minute})
	r.check(err)
	r.Cleanup(func() { p.Close(r.Context()) })
	r.check(errors.Join(p.Send(r.ctx, []wire.Batch{{TopicPartition: r.tp, Records: entries(texts...)}}), p.Flush(r.ctx)))
	return p
}

func (r *rig) commit(texts ...string) {
	_, err := r.begin(texts...).Commit(r.ctx, nil, nil)
	r.check(err)
}

func (r *rig) keepLocally(next int64, texts ...string) {
	r.check(r.store.Shard.Apply(0, entries(texts...), storage.Checkpoint{Next: next, Topic: r.store.TopicID}))
}

// restores checks the values of the keys a, b and c after a restore, and how often it started over.
func (r *rig) restores(want map[string]string, rebuilds int) {
	r.Helper()
	r.check(r.CatchUp(r.ctx, r.store))
	got := map[string]string{}
	for _, key := range []string{"a", "b", "c"} {
		value, _, found, err := r.store.Shard.Reader().Get([]byte(key))
		r.check(err)
		if found {
			got[key] = string(value)
		}
	}
	if !maps.Equal(got, want) {
		r.Errorf("restored %v, want %v", got, want)
	}
	if n := strings.Count(r.log.String(), "rebuilding a store"); n != rebuilds {
		r.Errorf("rebuilt %d times, want %d:\n%s", n, rebuilds, &r.log)
	}
	if r.last.Next != r.last.End {
		r.Errorf("the last report is %+v", r.last)
	}
}

func TestRestoreEndsOnAMarkerAndOnAnAbortedTail(t *testing.T) {
	r := newRig(t, nil)
	r.commit("a=1", "b=1", "b")
	r.restores(map[string]string{"a": "1"}, 0)
	r.check(r.begin("a=2", "c=2").Reset(r.ctx))
	r.restores(map[string]string{"a": "1"}, 0)
}

func TestRestoreReadsOnlyTheTail(t *testing.T) {
	r := newRig(t, nil)
	r.write("a=1", "b=1", "a=2")
	r.keepLocally(2, "a=1", "b=1")
	r.restores(map[string]string{"a": "2", "b": "1"}, 0)
	if r.last.From != 2 || r.last.Records != 1 {
		t.Errorf("the last report is %+v", r.last)
	}
}

func TestAnEmptyChangelogIsReadyAtOnce(t *testing.T) {
	r := newRig(t, nil)
	r.restores(nil, 0)
	r.check(r.store.Shard.Wipe())
	r.write("a=1", "b=1")
	r.check(r.client.Purge(r.ctx, r.tp, 2))
	r.restores(nil, 0)
}

func TestRestoreWaitsForAnOpenTransactionThatHidesCommittedState(t *testing.T) {
	r := newRig(t, nil)
	r.write("c=0")
	dead := r.begin("a=dead")
	r.commit("b=1")
	report := r.Report
	r.Report = func(p Progress) {
		report(p)
		if p.Next == 1 { // all that can be read for now
			if err := dead.Reset(r.ctx); err != nil {
				t.Error(err)
			}
		}
	}
	r.restores(map[string]string{"b": "1", "c": "0"}, 0)
}

func TestACheckpointBeforeTheLogStartIsRebuiltOnce(t *testing.T) {
	r := newRig(t, nil)
	r.write("a=1", "a", "b=1")
	r.keepLocally(1, "a=1")
	r.check(r.client.Purge(r.ctx, r.tp, 2))
	r.restores(map[string]string{"b": "1"}, 1)
	r.restores(map[string]string{"b": "1"}, 1)
}

func TestACheckpointBeyondTheLogEndIsRebuilt(t *testing.T) {
	r := newRig(t, nil)
	r.write("b=1")
	r.keepLocally(120, "a=ahead")
	r.restores(map[string]string{"b": "1"}, 1)
}

func TestStateOfARecreatedTopicIsNotUsedEvenIfTheNewLogIsLonger(t *testing.T) {
	r := newRig(t, nil)
	r.write("a=old")
	r.restores(map[string]string{"a": "old"}, 0)
	before := r.store
	r.check(r.client.Delete(r.ctx, r.tp.Topic))
	r.create(nil)
	r.write("b=new", "c=new")
	if err := r.CatchUp(r.ctx, before); !errors.Is(err, kafka.ErrRecreated) {
		t.Errorf("within a run: %v", err)
	}
	r.restores(map[string]string{"b": "new", "c": "new"}, 1)
}

func TestACopyThatMayHaveMissedDeletionsIsRebuilt(t *testing.T) {
	r := newRig(t, map[string]string{"cleanup.policy": "compact"})
	r.write("b=1", "b=2", "b=3")
	r.keepLocally(1, "a=deleted since")
	r.check(r.MarkCurrent(r.store, time.Now().Add(-2*time.Hour)))
	r.restores(map[string]string{"a": "deleted since", "b": "3"}, 0) // tombstones stay for a day
	r.write("b=4", "b=5")
	r.check(r.MarkCurrent(r.store, time.Now().Add(-48*time.Hour)))
	r.restores(map[string]string{"b": "5"}, 1)
}

func TestARestoreThatIsCutShortLeavesTheCopyAsOldAsItWas(t *testing.T) {
	r := newRig(t, map[string]string{"cleanup.policy": "compact"})
	r.write("b=1", "b=2", "b=3")
	r.keepLocally(1, "a=deleted since")
	r.check(r.MarkCurrent(r.store, time.Now().Add(-2*time.Hour)))
	ctx, cancel := context.WithCancel(r.ctx)
	report := r.Report
	r.Report = func(Progress) { cancel() }
	if err := r.CatchUp(ctx, r.store); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	r.Report = report
	// The copy's age passes the retention of tombstones.
	r.check(r.client.Configure(r.ctx, r.tp.Topic, map[string]string{"delete.retention.ms": "3600000"}))
	kafkatest.WaitFor(t, "the setting", func() bool {
		topic, err := r.client.Describe(r.ctx, r.tp.Topic)
		return err == nil && topic.Settings["delete.retention.ms"] == "3600000"
	})
	r.restores(map[string]string{"b": "3"}, 1)
}

func TestRestoreCrossesWhatCompactionLeaves(t *testing.T) {
	kafkatest.RealBrokers(t)
	r := newRig(t, map[string]string{"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"})
	written := 0
	kafkatest.WaitFor(t, "compaction", func() bool {
		written++
		r.check(r.begin("c=aborted").Reset(r.ctx))
		r.commit(fmt.Sprint("a=", written), "b=1", "b")
		var first int64 = -1
		r.check(r.client.Read(r.ctx, r.tp, func(records []wire.Record) error {
			if first < 0 {
				first = records[0].Offset
			}
			return nil
		}))
		return first > 20
	})
	r.keepLocally(3, "a=1")
	r.restores(map[string]string{"a": fmt.Sprint(written)}, 0)
}

// script stands in for Kafka. The log has each extent in turn, and then keeps the
// last. Each feed gives its fetches, and then ends out of range.
func (r *rig) script(extents []kafka.Extent, feeds ...[]wire.Fetched) {
	ctrl := gomock.NewController(r.T)
	admin, fetcher := kafkamock.NewMockAdmin(ctrl), kafkamock.NewMockFetcher(ctrl)
	r.Admin, r.Fetcher = admin, fetcher
	admin.EXPECT().Identify(gomock.Any(), r.tp.Topic).AnyTimes()
	for i, extent := range extents {
		if call := admin.EXPECT().Extent(gomock.Any(), r.tp).Return(extent, nil); i == len(extents)-1 {
			call.MinTimes(1)
		}
	}
	for _, fetches := range feeds {
		feed := kafkamock.NewMockFeed(ctrl)
		for _, fetched := range fetches {
			feed.EXPECT().Take(gomock.Any()).Return(fetched, true, nil)
		}
		feed.EXPECT().Take(gomock.Any()).Return(wire.Fetched{}, false, kafka.ErrOutOfRange).AnyTimes()
		feed.EXPECT().Close()
		fetcher.EXPECT().Open(r.tp, gomock.Any(), gomock.Any()).Return(feed)
	}
}

func TestALogCutShortAheadOfTheRestoreEndsItWithAWarning(t *testing.T) {
	r := newStore(t)
	r.script([]kafka.Extent{{High: 100}, {High: 80}}, []wire.Fetched{{Records: entries("a=1"), Next: 80, Stable: 80, High: 80}})
	r.restores(map[string]string{"a": "1"}, 0)
	if !strings.Contains(r.log.String(), "lost records") {
		t.Errorf("logged %q", &r.log)
	}
}

func TestALogCutShortBehindTheRestoreIsRebuilt(t *testing.T) {
	r := newStore(t)
	r.script([]kafka.Extent{{High: 100}, {High: 80}},
		[]wire.Fetched{{Records: entries("a=lost"), Next: 90, Stable: 100, High: 100}},
		[]wire.Fetched{{Records: entries("b=1"), Next: 80, Stable: 80, High: 80}})
	r.restores(map[string]string{"b": "1"}, 1)
}

func TestANewLeadersLaggingWatermarkDoesNotEndTheRestore(t *testing.T) {
	r := newStore(t)
	r.script([]kafka.Extent{{High: 100}}, []wire.Fetched{
		{Records: entries("a=1"), Next: 80, Stable: 80, High: 80},
		{Records: entries("a=2"), Next: 100, Stable: 100, High: 100},
	})
	r.restores(map[string]string{"a": "2"}, 0)
}

func TestALogThatKeepsMovingAwayIsAnError(t *testing.T) {
	r := newStore(t)
	r.script([]kafka.Extent{{High: 100}}, nil, nil, nil, nil, nil)
	if err := r.CatchUp(r.ctx, r.store); !errors.Is(err, kafka.ErrOutOfRange) || !strings.Contains(err.Error(), `"counts"`) {
		t.Errorf("got %v", err)
	}
}

func TestRecordsGatheredIntoOneWriteAreAllCounted(t *testing.T) {
	r := newStore(t)
	r.RunBytes = 1 << 20
	r.script([]kafka.Extent{{High: 3}}, []wire.Fetched{
		{Records: entries("a=1", "b=1"), Next: 2, Stable: 3, High: 3},
		{Records: entries("a=2"), Next: 3, Stable: 3, High: 3},
	})
	r.restores(map[string]string{"a": "2", "b": "1"}, 0)
	if r.last.Records != 3 {
		t.Errorf("%d records were counted", r.last.Records)
	}
}

func TestALocalCopyGainsItsKeyIndexWithoutAReplayOrALossOfPosition(t *testing.T) {
	for name, replay := range map[string]func(*rig){
		"active": func(r *rig) { r.check(r.CatchUp(r.ctx, r.store)) },
		"standby": func(r *rig) {
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			if err := r.Follow(ctx, r.store, func(int64) { cancel() }); !errors.Is(err, context.Canceled) {
				r.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			window := func(start int64, value string) string {
				return string(storage.AppendChangelogKey(nil, storage.TimeWindow, storage.ID[string]{Key: "a", At: start})) + "=" + value
			}
			spec := storage.Spec{Name: "counts", Layout: storage.TimeWindow}
			r.store.Shard = storage.NewStores(r.Disk).Shard(spec, 0)
			r.write(window(1, "replayed"), window(2, "tail"))
			r.keepLocally(1, window(1, "local"))

			spec.KeyIndex = true
			r.store.Shard = storage.NewStores(r.Disk).Shard(spec, 0)
			if position := Position(r.store); position != 1 {
				t.Errorf("the position is %d", position)
			}
			replay(r)
			var got []string
			for row, err := range r.store.Shard.RowsOf(r.ctx, []byte("a"), 0, 10, false) {
				r.check(err)
				got = append(got, string(row.Payload))
			}
			if !slices.Equal(got, []string{"local", "tail"}) {
				t.Errorf("got %q", got)
			}
		})
	}
}
