//go:build !quick

package upgrades_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// victimEnv makes the test program one that rescales everyKind, and is killed. It holds the id, the brokers and the number of topics to create first.
const victimEnv = "FRESHET_TEST_RESCALE"

func TestMain(m *testing.M) {
	if spec := strings.Fields(os.Getenv(victimEnv)); len(spec) == 3 {
		left, _ := strconv.Atoi(spec[2])
		cfg := configure(spec[0], strings.Split(spec[1], ","), "")
		cfg.Logger = slog.New(onLog(func(message string) {
			if message != topicCreated {
				return
			}
			if left--; left == 0 {
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Kill()
			}
		}))
		app, err := newApp(names{spec[0]}.everyKind, cfg)
		if err == nil {
			err = app.Rescale(context.Background())
		}
		fmt.Println("the rescale ended with", err)
		return
	}
	m.Run()
}

func (r *rig) killDuringRescale(topicsCreated int) {
	r.Helper()
	victim := exec.CommandContext(r.ctx, os.Args[0])
	victim.Env = append(os.Environ(), fmt.Sprintf("%s=%s %s %d", victimEnv, r.id, strings.Join(r.brokers, ","), topicsCreated))
	if printed, err := victim.CombinedOutput(); err == nil || len(printed) > 0 {
		r.Fatalf("it was not killed: %v, %s", err, printed)
	}
}

var everyInput = []string{"in", "others", "children", "parents"}

func pair(a, b string) string { return a + "+" + b }

func (n names) everyKind(b *stream.Builder) {
	in, grace := n.in(b), 2*time.Second
	tens := window.Tumbling(10 * time.Second).Grace(grace)
	grouped := in.GroupByKey()
	n.emitAs("tumbling ", grouped.WindowedBy(tens).EmitFinal().Reduce(pair, materialized.As("tumbling", text).KeepAfterClose(time.Minute)).ToStream())
	n.emitAs("session ", grouped.WindowedBySession(window.Session(3*time.Second).Grace(grace)).EmitFinal().Count("sessions").ToStream())
	n.emitAs("sliding ", grouped.WindowedBy(window.Sliding(4*time.Second).Grace(grace)).EmitFinal().Count("sliding").ToStream())
	n.emitAs("suppressed ", grouped.WindowedBy(tens).Count("updates").Suppress("closed", stream.UntilWindowCloses()).ToStream())
	n.emitAs("latest ", grouped.Count("totals").Suppress("rarely", stream.UntilTimeLimit(20*time.Second)).ToStream())
	n.emitAs("reordered ", in.Reorder("in-order", window.Wait(15*time.Second)))
	byLength := in.GroupBy(func(key, value string) string { return key[:2] + strconv.Itoa(len(value)) }, repartitioned.With(text, text))
	n.emitAs("rekeyed ", byLength.WindowedBy(tens).EmitFinal().Count("rekeyed").ToStream())

	// Records of two topics come in any order while they flow, so only a long grace gives two runs the same pairs.
	around := window.Around(3*time.Second, 3*time.Second).Grace(24 * time.Hour)
	n.emitAs("pair ", in.LeftJoin(b.Stream(n.topic("others"), asTexts), func(a string, b *string) string {
		if b == nil {
			return a
		}
		return pair(a, *b)
	}, around, "pairs"))
	children, parents := b.Table(n.topic("children"), asTexts, "children"), b.Table(n.topic("parents"), asTexts, "parents")
	families := children.JoinForeignKey(parents, func(parent string) (string, bool) { return parent, true }, pair, "families")
	families.ToStream().To(n.topic("out"), produced.With(text, text))

	previous := processor.NewKeyValueStore("previous", text, text)
	n.emitAs("step ", in.ProcessValues("steps", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		values := previous.Open(c)
		return func(rec record.Record[string, string]) error {
			before, _, err := values.Get(rec.Key)
			err = errors.Join(err, values.Put(rec.Key, rec.Value))
			rec.Value = pair(before, rec.Value)
			return errors.Join(err, c.Forward(rec))
		}, nil
	}, previous))
	n.everyKindOfEventTime(in, children)
}

// everyKindOfEventTime has limits so long that no result depends on which keys share a partition's clock.
func (n names) everyKindOfEventTime(in texts, children stream.Table[string, string]) {
	const day = 24 * time.Hour
	grouped := in.GroupByKey()
	own := grouped.WindowedBy(window.Tumbling(5*time.Second).PerKey(day)).EmitFinal().Reduce(pair, "own")
	n.emitAs("own ", own.ToStream())
	n.emitAs("rolled ", own.RollUp(window.Tumbling(20*time.Second), pair, "rolled").ToStream())
	n.emitAs("batch ", grouped.WindowedByCount(window.Count(4, day)).Reduce(pair, "batches"))
	n.emitAs("distinct ", in.Distinct("seen", func(second string) string { return second[len(second)-1:] }, day))

	byParent := children.GroupBy(func(child, parent string) (string, string) { return parent, child }, repartitioned.With(text, text))
	top := byParent.TopN(2, func(child string) string { return child }, materialized.As("top", serde.JSON[[]string]()))
	top.MapValues(func(children []string) string { return fmt.Sprint(children) }).ToStream().Nullable().
		Map(func(parent string, children *string) (string, string) {
			return "latest of " + parent, *cmp.Or(children, new(""))
		}).
		To(n.topic("out"), produced.With(text, text))

	alarms := processor.NewTimerStore("alarms", text, processor.StreamTime)
	n.emitAs("alarm ", in.ProcessValues("alarm", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		timers := alarms.Open(c)
		timers.OnFire(func(key string, at time.Time) error {
			return c.Forward(record.Record[string, string]{Key: key, Value: at.UTC().String()})
		})
		return func(rec record.Record[string, string]) error {
			if _, isSet, err := timers.Get(rec.Key); isSet || err != nil {
				return err
			}
			return timers.Set(rec.Key, rec.Time.Add(day))
		}, nil
	}, alarms))
}

// secondOfEveryInput returns a second's events by topic. Children change seldom, so most results depend on subscriptions that have been moved.
func secondOfEveryInput(second int) map[string][]event {
	random := rand.New(rand.NewPCG(uint64(second), 3))
	some := func(prefix string, of, count int, value func() string) (events []event) {
		for _, key := range random.Perm(of)[:count] {
			events = append(events, event{fmt.Sprint(prefix, key), value(), second})
		}
		return events
	}
	now := func() string { return strconv.Itoa(second) }
	parentOrNone := func() string { return []string{"", fmt.Sprint("p", random.IntN(20))}[min(1, random.IntN(8))] }
	return map[string][]event{
		"in": some("k", 40, 8, now), "others": some("k", 40, 4, now), "children": some("family ", 400, 3, parentOrNone), "parents": some("p", 20, 1, now),
	}
}

// results leaves out what depends on timing: the order of a key's pairs, and all but a table's last value.
func (r *rig) results() map[string][]string {
	got := r.output()
	for key, values := range got {
		switch kind, _, _ := strings.Cut(key, " "); kind {
		case "pair":
			slices.Sort(values)
		case "family", "latest":
			if got[key] = values[len(values)-1:]; got[key][0] == "" {
				delete(got, key)
			}
		}
	}
	return got
}

func TestEveryKindOfStateIsRescaledWhileInputFlows(t *testing.T) {
	for _, counts := range [][]int32{{3, 6, 12}, {3, 4, 7}} {
		t.Run(fmt.Sprint(counts), func(t *testing.T) {
			r := newRig(t, counts[0])
			undisturbed := newRigOn(t, r.brokers, counts[0])
			for _, role := range everyInput[1:] {
				r.create(role, counts[0])
				undisturbed.create(role, counts[0])
			}
			growAll := func(partitions int32) {
				for _, role := range everyInput {
					r.grow(role, partitions)
				}
			}
			input := r.flow(50*time.Millisecond, func(second int) (err error) {
				for role, events := range secondOfEveryInput(second) {
					err = errors.Join(err, r.writeTo(role, events))
				}
				return err
			})
			work := func(instance *running) *running {
				before := instance.awaitRunning().Stats().Processed
				input.passAndLimit(15)
				instance.await("progress", func() bool { return instance.Stats().Processed > before+200 })
				return instance
			}

			// The inputs grow under the running application, and the rescale is killed while it copies.
			instance := work(r.start(r.everyKind))
			growAll(counts[1])
			instance.await("the new partitions", func() bool { return slices.Contains(r.internalTopics(), r.topic("parents")+"-forwarded") })
			work(instance).stop()
			r.killDuringRescale(5)
			r.check(r.app(r.everyKind).Rescale(r.ctx))
			work(r.start(r.everyKind)).stop()

			// They grow while it is stopped, and the rescale is killed once some old topics are gone.
			growAll(counts[2])
			input.passAndLimit(2)
			r.killDuringRescale(len(r.internalTopics()) + 5)
			if _, err := r.app(r.everyKind).Check(r.ctx); !strings.Contains(fmt.Sprint(err), "half done") {
				t.Fatalf("after the kill, Check gives %v", err)
			}
			r.check(r.app(r.everyKind).Rescale(r.ctx))
			work(r.start(r.everyKind)).stop()

			all := map[string][]event{}
			for second := range input.stop() {
				for role, events := range secondOfEveryInput(second) {
					all[role] = append(all[role], events...)
				}
			}
			for role, events := range all {
				r.check(undisturbed.writeTo(role, events))
			}
			r.finish(r.everyKind)
			undisturbed.finish(undisturbed.everyKind)
			want := undisturbed.results()
			if diff := gocmp.Diff(want, r.results()); diff != "" || len(want) < 1000 {
				t.Errorf("of %d keys (-want +got):\n%.3000s", len(want), diff)
			}
			for _, name := range r.internalTopics() {
				if got := r.partitions(r.internal(name)); strings.HasSuffix(name, "-moving") || got != counts[2] && !strings.HasPrefix(name, "freshet-") {
					t.Errorf("topic %s is there, with %d partitions", name, got)
				}
			}
		})
	}
}

func TestAStartFinishesARescaleThatWasCutShortOrGoesOnWithoutIt(t *testing.T) {
	// The store and its input's backlog are each staged, and then put in place.
	for cutAt := 1; cutAt <= 4; cutAt++ {
		t.Run(fmt.Sprint(cutAt), func(t *testing.T) {
			r := newRig(t, 2)
			r.write(eachKey(keys, "v", 0)...)
			r.run(r.counting("counts"))
			r.write(eachKey(keys, "v", 1)...)
			r.grow("in", 5)
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			cfg, left := r.cfg, cutAt
			cfg.Logger = slog.New(onLog(func(message string) {
				if message == topicCreated {
					if left--; left == 0 {
						cancel()
					}
				}
			}))
			app, err := newApp(r.counting("counts"), cfg)
			r.check(err)
			if err := app.Rescale(ctx); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v", err)
			}
			r.write(eachKey(keys, "v", 2)...)
			r.run(r.counting("counts"))
			r.wantCounts(keys, "1", "2", "3")
			if got, want := r.partitions(r.internal("counts-changelog")), []int32{2, 2, 5, 5}[cutAt-1]; got != want {
				t.Errorf("the store has %d partitions, want %d", got, want)
			}
		})
	}
}

func TestPartitionsAtDifferentTimesAreMergedWithNothingLateOrRepeated(t *testing.T) {
	for _, partitions := range []int32{2, 4, 6} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			r := newRig(t, 3)
			through := func(count int32) job {
				return r.windowing(minute, func(s texts) texts {
					return s.Repartition("spread", repartitioned.With(text, text).WithPartitions(count))
				})
			}
			var ahead, behind []event
			for _, e := range eachKey(keys, "v", 0) {
				if partition, _ := r.placement.Partition([]byte(e.key), 3); partition == 0 {
					ahead = append(ahead, e)
				} else {
					behind = append(behind, e)
				}
			}
			later := func(events []event, second int) (moved []event) {
				for _, e := range events {
					moved = append(moved, event{e.key, e.value, second})
				}
				return moved
			}
			r.write(slices.Concat(ahead, behind, later(ahead, 600))...)
			r.run(r.windowing(minute))
			r.refuses(through(partitions), "Rescale")
			r.check(r.app(through(partitions)).Rescale(r.ctx))
			r.write(slices.Concat(later(ahead, 1), later(behind, 1))...)
			r.finish(through(partitions))
			want := map[string][]string{}
			for _, e := range ahead {
				want[e.key+"/0"], want[e.key+"/600"] = []string{"1"}, []string{"1"}
			}
			for _, e := range behind {
				want[e.key+"/0"] = []string{"2"}
			}
			r.wantOutput(want)
		})
	}
}

func TestABacklogWithMarkersInItIsMergedInOrder(t *testing.T) {
	r := newRig(t, 1)
	through := func(count int32, gate func(texts) texts) job {
		return r.windowing(window.Tumbling(time.Second), func(s texts) texts {
			return s.Repartition("spread", repartitioned.With(text, text).WithPartitions(count))
		}, gate)
	}
	instance := r.start(through(3, holdingBack(0)))
	r.write(eachKey(keys, "v", 0)...)
	instance.awaitRead("in")
	spread := wire.TopicPartition{Topic: r.internal("spread-repartition")}
	written := r.end(spread)
	instance.await("a heartbeat", func() bool { return r.end(spread) > written+1 }) // one offset may be the commit's own
	r.write(slices.Concat(eachKey(keys, "v", 1), eachKey(keys, "v", 2), eachKey(keys, "v", 3))...)
	instance.awaitRead("in")
	instance.stop()

	open := through(2, holdingBack(100))
	r.check(r.app(open).Rescale(r.ctx))
	r.finish(open)
	r.wantOutput(forEachKey(keys, map[string][]string{"/0": {"1"}, "/1": {"1"}, "/2": {"1"}, "/3": {"1"}}))
}

func TestRescaledRowsExpireOnTimeThoughAnotherPartitionWasAhead(t *testing.T) {
	r := newRig(t, 2)
	expiring := func(b *stream.Builder) {
		r.emit(r.in(b).GroupByKey().Count(materialized.As("counts", serde.Int64()).ExpireAfter(time.Minute)).ToStream())
	}
	var first, second []event
	want := map[string][]string{}
	for _, e := range eachKey(keys, "v", 0) {
		if partition, _ := r.placement.Partition([]byte(e.key), 2); partition == 0 {
			first, want[e.key] = append(first, event{e.key, e.value, 600}), []string{"1"}
		} else {
			first, second, want[e.key] = append(first, e), append(second, event{e.key, e.value, 1}), []string{"1", "2"}
		}
	}
	r.write(first...)
	r.run(expiring)
	r.grow("in", 3)
	r.check(r.app(expiring).Rescale(r.ctx))
	r.write(slices.Concat(second, eachKey(keys, "v", 660))...)
	for key := range want {
		want[key] = append(want[key], "1") // every row has expired by then
	}
	r.run(expiring)
	r.wantOutput(want)
}

func TestOneSideOfAForeignKeyJoinIsRescaledAlone(t *testing.T) {
	for _, grown := range []string{"in", "parents"} {
		t.Run(grown, func(t *testing.T) {
			r := newRig(t, 2)
			r.create("parents", 3)
			joining := func(b *stream.Builder) {
				children, parents := b.Table(r.topic("in"), asTexts, "children"), b.Table(r.topic("parents"), asTexts, "parents")
				r.emit(children.JoinForeignKey(parents, func(parent string) (string, bool) { return parent, true }, pair, "families").ToStream())
			}
			r.check(r.writeTo("parents", []event{{"k1", "old", 0}}))
			r.write(eachKey(keys, "k1", 1)...)
			r.run(joining)
			r.grow(grown, 5)
			r.check(r.app(joining).Rescale(r.ctx))
			r.check(r.writeTo("parents", []event{{"k1", "new", 2}}))
			r.run(joining)
			r.wantCounts(keys, "k1+old", "k1+new")
		})
	}
}

// keeping stores each record under the key that keyOf gives.
func (n names) keeping(prepare func(texts) texts, keyOf func(string) string) job {
	return func(b *stream.Builder) {
		store := processor.NewKeyValueStore("own", text, text)
		prepare(n.in(b)).Process("keep", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
			values := store.Open(c)
			return func(rec record.Record[string, string]) error { return values.Put(keyOf(rec.Key), rec.Value) }, nil
		}, store)
	}
}

func TestAProcessorsFewKeysStillShowThatItsInputIsPlacedByAnotherHash(t *testing.T) {
	r := newRig(t, 3)
	r.placement = partitioner.ByCRC32()
	asGiven := func(key string) string { return key }
	r.write(eachKey(5, "v", 0)...)
	r.run(r.keeping(asItIs, asGiven))
	r.refuses(r.keeping(repartition, asGiven), "Rescale")
}

func TestStateThatNoKnownHashPlacesIsNotRescaled(t *testing.T) {
	custom := func(partitions int32) func(texts) texts {
		return func(s texts) texts {
			byLength := partitioner.Func[string, string](func(_ string, rec record.Record[string, string], n int32) partitioner.Choice {
				return partitioner.One(int32(len(rec.Key)) % n)
			})
			return s.Repartition("spread", repartitioned.With(text, text).WithStreamPartitioner(byLength).WithPartitions(partitions))
		}
	}
	for name, c := range map[string]struct {
		partitions    int32
		before, after func(names) job
		reason        string
	}{
		"a partitioner": {3, func(n names) job { return n.counting("counts", custom(3)) }, func(n names) job { return n.counting("counts", custom(6)) }, "no known hash"},
		"changed keys":  {3, func(n names) job { return n.keeping(sameKey, strings.ToLower) }, nil, "keys have changed"},
		"other keys":    {3, func(n names) job { return n.keeping(asItIs, strings.ToUpper) }, nil, "may not be its records' keys"},
		"one partition": {1, func(n names) job { return n.keeping(asItIs, strings.ToLower) }, nil, "with one partition"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.partitions)
			r.write(eachKey(keys, "v", 0)...)
			r.run(c.before(r.names))
			r.grow("in", 6)
			after, topics := c.before, r.internalTopics()
			if c.after != nil {
				after = c.after
			}
			err := r.app(after(r.names)).Rescale(r.ctx)
			if r.mentions(fmt.Sprint(err), c.reason); !errors.Is(err, engine.ErrIncompatible) {
				t.Errorf("got %v", err)
			}
			kafkatest.WaitFor(t, "the staging topics to go", func() bool { return slices.Equal(r.internalTopics(), topics) })
			r.write(eachKey(keys, "v", 1)...)
			if processed := r.run(c.before(r.names)).Stats().Processed; processed < keys {
				t.Errorf("%d records were processed", processed)
			}
		})
	}
}

// BenchmarkRescale takes a count of 5 million keys from 3 partitions to 6.
func BenchmarkRescale(b *testing.B) {
	const keys, atOnce = 5_000_000, 100_000
	for b.Loop() {
		b.StopTimer()
		r := newRigOn(b, kafkatest.RealBrokers(b), 3)
		r.cfg.Memory, r.cfg.CommitInterval = engine.Memory{}, 0
		counting := func(b *stream.Builder) { r.in(b).GroupByKey().Count("counts") }
		events := make([]event, atOnce)
		for first := 0; first < keys; first += atOnce {
			for i := range events {
				events[i] = event{fmt.Sprint("sensor-", first+i), "v", 0}
			}
			r.write(events...)
		}
		r.run(counting)
		r.grow("in", 6)
		b.StartTimer()
		r.check(r.app(counting).Rescale(r.ctx))
		b.StopTimer()
		began := time.Now()
		r.run(counting)
		b.ReportMetric(time.Since(began).Seconds(), "s/restore")
		b.StartTimer()
	}
}
