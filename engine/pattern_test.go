package engine_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest/connect"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
	"github.com/freshet-go/freshet/window"
)

type tenant = topic.Topic[string, int64]

// tenants matches every name that starts with the id, and so those of the application's own topics too.
func (r *rig) tenants(b *stream.Builder, tasks int32) numbers {
	return b.StreamMatching("tenants", regexp.MustCompile("^"+r.id), tasks, readNumbers)
}

func (r *rig) summingTenants(tasks int32) *stream.Topology {
	return r.build(func(b *stream.Builder) { r.sum(r.tenants(b, tasks)) })
}

// minutes writes the sum of each key's minute as it closes.
func (r *rig) minutes(tasks int32) *stream.Topology {
	return r.build(func(b *stream.Builder) {
		r.tenants(b, tasks).GroupByKey().WindowedBy(window.Tumbling(time.Minute)).EmitFinal().Reduce(add, "minutes").ToStream().
			SelectKey(func(k window.Key[string], _ int64) string { return k.Key }).To(r.out.Name(), writeNumbers)
	})
}

func (r *rig) newTenant(name string, partitions int32) tenant {
	r.Helper()
	created := r.client.Topic(r.id+"."+name, serde.String(), serde.Int64())
	r.check(created.Create(r.ctx, topic.Settings{Partitions: partitions}))
	return created
}

// sendTo is send for another topic.
func (r *rig) sendTo(to tenant, keys, times int) {
	r.Helper()
	var records []number
	for i := range keys * times {
		records = append(records, number{Key: key(i % keys), Value: 1})
	}
	r.check(to.Write(r.ctx, records...))
}

// yesterday is recent enough for the brokers' retention.
var yesterday = time.Now().Add(-24 * time.Hour).Truncate(time.Hour)

func (r *rig) sendAt(to tenant, key string, seconds ...int64) {
	r.Helper()
	for _, at := range seconds {
		r.check(to.Write(r.ctx, number{Key: key, Value: 1, Time: yesterday.Add(time.Duration(at) * time.Second)}))
	}
}

func (r *rig) startListing(topology *stream.Topology, cfg engine.Config, every time.Duration) *running {
	app := r.newApp(topology, cfg)
	app.ListEvery(every)
	return r.startApp(app)
}

// awaitCounts waits for the output that counted checks.
func (i *running) awaitCounts(keys, times int) {
	i.rig.Helper()
	i.await("the counts", func(engine.Stats) bool {
		total := 0
		for _, values := range i.rig.output() {
			total += len(values)
		}
		return total >= keys*times
	})
	i.rig.counted(keys, times)
}

func readsTopic(stats engine.Stats, topic string) bool {
	return slices.ContainsFunc(stats.Tasks, func(task engine.TaskStats) bool {
		return slices.ContainsFunc(task.Inputs, func(in engine.InputStats) bool { return in.Topic == topic })
	})
}

// commitAsTool commits an offset from outside the group.
func (r *rig) commitAsTool(topic string, offset wire.Offset) {
	r.Helper()
	producer, err := r.admin.NewProducer(r.ctx, kafka.ProducerConfig{})
	r.check(err)
	defer producer.Close(r.ctx)
	_, err = producer.Commit(r.ctx, map[wire.TopicPartition]wire.Offset{{Topic: topic}: offset}, toolLease{r})
	r.check(err)
}

type toolLease struct{ *rig }

func (l toolLease) Context() context.Context { return l.ctx }

func (l toolLease) Member(context.Context) (kafka.Member, error) {
	return kafka.Member{Group: l.id, Generation: -1}, nil
}

const often = 20 * time.Millisecond

func TestAPatternFollowsTopicsThatComeGrowAndGo(t *testing.T) {
	t.Run("exactly once", func(t *testing.T) { followTopics(newRig(t, 1), engine.ExactlyOnce) })
	t.Run("at least once", func(t *testing.T) { followTopics(newRig(t, 1), engine.AtLeastOnce) })
}

func followTopics(r *rig, guarantee engine.Guarantee) {
	const keys = 30
	cfg := r.config()
	cfg.Guarantee = guarantee
	app := r.startListing(r.summingTenants(2), cfg, often)
	app.awaitTasks(4, 0)
	if r.log.count("no topic that the application may describe matches") != 1 {
		r.Error("the start did not say once that no topic matches")
	}

	a, b := r.newTenant("a", 1), r.newTenant("b", 3)
	r.sendTo(a, keys, 2)
	r.sendTo(b, keys, 1)
	app.awaitCounts(keys, 3)
	r.check(r.admin.Widen(r.ctx, b.Name(), 5))
	r.client = connect.Topics(r, r.brokers) // one that knows of the new partitions
	r.sendTo(r.client.Topic(b.Name(), serde.String(), serde.Int64()), keys, 1)
	app.awaitCounts(keys, 4)
	if stats := app.Stats(); stats.Rebalances != 1 || stats.Aborts != 0 || !readsTopic(stats, b.Name()) {
		r.Errorf("after new topics and partitions: %+v", stats)
	}

	r.check(b.Delete(r.ctx))
	app.await("the topic to be let go", func(s engine.Stats) bool { return readsTopic(s, a.Name()) && !readsTopic(s, b.Name()) })
	r.sendTo(a, keys, 1)
	app.awaitCounts(keys, 5)
	r.sendTo(r.newTenant("b", 2), keys, 4)
	app.awaitCounts(keys, 9)
	app.stop()
}

func TestAnOffsetOfADeletedTopicIsNotUsedForItsSuccessor(t *testing.T) {
	r := newRig(t, 1)
	copying := r.build(func(b *stream.Builder) { r.tenants(b, 1).To(r.out.Name()) })
	a := r.newTenant("a", 1)
	r.sendTo(a, 1, 3)
	r.runToEnd(copying, r.config())
	r.check(a.Delete(r.ctx))
	r.sendTo(r.newTenant("a", 1), 1, 5)
	r.commitAsTool(a.Name(), wire.Offset{Next: 3, Metadata: ledger.Metadata{}.Encode()})
	r.runToEnd(copying, r.config())
	r.runToEnd(copying, r.config())
	if got := len(r.output()[key(0)]); got != 3+5 {
		t.Errorf("%d records were copied, want 8", got)
	}
}

func TestATopicThatIsReplacedDuringATransactionIsReadOnce(t *testing.T) {
	for name, partitions := range map[string]int32{"replaced": 1, "deleted": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			a, b := r.newTenant("a", 1), r.newTenant("b", 1)
			r.check(a.Write(r.ctx, number{Key: "old", Value: 1}))
			inside, replaced := make(chan struct{}), make(chan struct{})
			hold := sync.OnceFunc(func() {
				close(inside)
				<-replaced
			})
			app := r.startListing(r.build(func(b *stream.Builder) {
				r.tenants(b, 1).Peek(func(string, int64) { hold() }).To(r.out.Name())
			}), r.config(), often)
			<-inside
			r.check(a.Delete(r.ctx))
			want := 1
			if partitions > 0 {
				r.sendTo(r.newTenant("a", partitions), 1, 5)
				want += 5
			}
			close(replaced)
			r.sendTo(b, 1, 1)
			app.await("the records", func(engine.Stats) bool { return len(r.output()[key(0)]) >= want })
			app.stop()
			if got := r.output(); len(got[key(0)]) != want || partitions > 0 && len(got["old"]) > 0 {
				t.Errorf("the output is %v, want %d records of the topics that remain, and none from a transaction that may have mixed two", got, want)
			}
		})
	}
}

// The first instance never lists again, so it is as if it were about to.
func TestEventTimeWaitsForTopicsThatAreYetToBeFound(t *testing.T) {
	r := newRig(t, 1)
	a, cfg := r.newTenant("a", 1), r.config()
	app := r.startListing(r.minutes(1), cfg, time.Hour)
	app.awaitTasks(2, 0)
	r.sendAt(r.newTenant("b", 1), "k", 10)
	for i, at := range []int64{20, 100, 101} {
		r.sendAt(a, "k", at)
		app.awaitProcessed(2 * int64(i+1))
	}
	app.stop()

	app = r.startListing(r.minutes(1), cfg, often)
	app.await("the first minute", func(engine.Stats) bool { return len(r.output()) > 0 })
	app.stop()
	if got := r.output()["k"]; !slices.Equal(got, []int64{2}) || app.Stats().Dropped[record.DropLate] > 0 {
		t.Errorf("the minutes are %v, want one with both topics' records", got)
	}
}

func TestInstancesFindATopicAtDifferentMoments(t *testing.T) {
	const keys = 40
	r := newRig(t, 1)
	quick := r.startListing(r.summingTenants(2), r.config(), often)
	slow := r.startListing(r.summingTenants(2), r.config(), time.Hour)
	quick.awaitTasks(2, 0)
	slow.awaitTasks(2, 0)
	a := r.newTenant("a", 4)
	r.sendTo(a, keys, 2)
	quick.await("its share", func(s engine.Stats) bool { return readsTopic(s, a.Name()) && len(r.output()) > 0 })
	if readsTopic(slow.Stats(), a.Name()) {
		t.Fatal("the slow instance has found the topic")
	}
	slow.stop()
	quick.awaitCounts(keys, 2)
	quick.stop()
}

func TestAPatternUnderStaticAllocation(t *testing.T) {
	const keys = 20
	r := newRig(t, 1)
	var apps []*running
	for sequence := range 2 {
		cfg := r.config()
		cfg.Static = &engine.Static{Sequence: sequence + 1, Count: 2}
		apps = append(apps, r.startListing(r.summingTenants(2), cfg, often))
		apps[sequence].awaitTasks(2, 0)
	}
	r.sendTo(r.newTenant("a", 5), keys, 2)
	apps[0].awaitCounts(keys, 2)
	for _, app := range apps {
		app.stop()
	}

	cfg := r.config()
	cfg.Static = &engine.Static{Sequence: 1, Count: 1, Partitions: "0"}
	copying := r.build(func(b *stream.Builder) { r.tenants(b, 2).To(r.out.Name()) })
	r.mentions(r.newApp(copying, cfg).Run(r.ctx), "a pattern", "cannot leave partitions out")
}

func TestCheckRescaleAndResetWithAPattern(t *testing.T) {
	const keys = 20
	r := newRig(t, 1)
	a := r.newTenant("a", 3)
	r.sendTo(a, keys, 1)
	r.runToEnd(r.summingTenants(2), r.config())
	r.counted(keys, 1)

	wider := r.newApp(r.summingTenants(3), r.config())
	findings, err := wider.Check(r.ctx)
	r.mentions(err, `pattern "tenants": it has 2 tasks`, "Rescale")
	if !slices.ContainsFunc(findings, func(f engine.Finding) bool { return f.Message == `it reads ["`+a.Name()+`"]` }) {
		t.Errorf("the findings do not list the topic alone: %v", findings)
	}
	r.sendTo(a, keys, 1)
	r.check(wider.Rescale(r.ctx))
	r.runToEnd(r.summingTenants(3), r.config())
	r.counted(keys, 2)

	r.commitAsTool(a.Name(), wire.Offset{})
	if _, err := wider.Check(r.ctx); !errors.Is(err, engine.ErrIncompatible) || !strings.Contains(err.Error(), "moved back") {
		t.Errorf("with an offset moved back, Check gave %v", err)
	}

	r.check(wider.Reset(r.ctx))
	names, err := r.admin.TopicNames(r.ctx)
	r.check(err)
	if left := slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, r.id) }); !slices.Equal(left, []string{a.Name()}) {
		t.Errorf("the reset has left %q", left)
	}
}

func TestAReplayStartsEachMatchedTopicAtItsTime(t *testing.T) {
	r := newRig(t, 1)
	r.sendAt(r.newTenant("a", 2), "k", 10, 70, 100, 130)
	r.sendAt(r.newTenant("b", 1), "k", 20, 140, 150)
	r.check(r.newApp(r.minutes(2), r.config()).ResetTo(r.ctx, yesterday.Add(90*time.Second)))
	stats := r.runToEnd(r.minutes(2), r.config()).Stats()
	if got := r.output()["k"]; !slices.Equal(got, []int64{3}) || stats.Dropped[record.DropPartial] != 1 {
		t.Errorf("the minutes are %v and the drops %v, want only the third minute and one partial record", got, stats.Dropped)
	}
}

func TestAPatternIsRefusedBeforeAnyChangeOnBrokersWithoutTopicIDs(t *testing.T) {
	r := newRig(t, 1)
	r.brokers = kafkatest.Fake(t, kfake.MaxVersions(kafkatest.RedpandaVersions())).ListenAddrs()
	r.admin, r.client = connect.Admin(t, r.brokers), connect.Topics(t, r.brokers)
	refused := func(err error) {
		t.Helper()
		if r.mentions(err, `pattern "tenants"`, "the brokers give topics no ids"); !errors.Is(err, cluster.ErrUnsupported) {
			t.Errorf("got %v, want ErrUnsupported", err)
		}
	}
	r.out = r.newTopic("out", 1)
	app := r.newApp(r.summingTenants(2), r.config())
	_, err := app.Check(r.ctx)
	refused(err)
	refused(app.RunToEnd(r.ctx, engine.End{}))
	if names, err := r.admin.TopicNames(r.ctx); err != nil || len(names) != 1 {
		t.Errorf("the topics are %q (%v), want only the output", names, err)
	}
}

func TestATopicsEventTimeIsThatOfAnyOfItsPartitions(t *testing.T) {
	r := newRig(t, 1)
	a := r.newTenant("a", 8)
	app := r.startListing(r.summingTenants(1), r.config(), often)
	for i := range int64(3) {
		r.sendAt(a, key(int(i)), i)
		app.await("the record's time", func(s engine.Stats) bool {
			return slices.ContainsFunc(s.Tasks, func(task engine.TaskStats) bool {
				return slices.ContainsFunc(task.Inputs, func(in engine.InputStats) bool {
					return in.Topic == a.Name() && in.EventTime.Equal(yesterday.Add(time.Duration(i)*time.Second))
				})
			})
		})
	}
	app.stop()
}
