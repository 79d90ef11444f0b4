//go:build !quick

package upgrades_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// besideAWiderTopic counts in tasks that also read the topic "wide", so that the changelog has its partitions whatever the input's.
func (n names) besideAWiderTopic(placement partitioner.Placement, prepare func(texts) texts, count func(texts) stream.Stream[string, int64]) job {
	return func(b *stream.Builder) {
		wide := b.Stream(n.topic("wide"), asTexts).MapValues(func(string) int64 { return 0 })
		n.emit(count(prepare(b.Stream(n.topic("in"), asTexts.WithPlacement(placement)))).Merge(wide))
	}
}

func countByOperator(s texts) stream.Stream[string, int64] {
	return s.GroupByKey().Count("counts").ToStream()
}

func countByProcessor(s texts) stream.Stream[string, int64] {
	store := processor.NewKeyValueStore("counts", text, serde.Int64())
	return s.ProcessValues("counter", func(c *processor.Context[string, int64]) (processor.Func[string, string], error) {
		counts := store.Open(c)
		return func(rec record.Record[string, string]) error {
			count, _, err := counts.Get(rec.Key)
			counted := record.Record[string, int64]{Key: rec.Key, Value: count + 1, Time: rec.Time}
			return errors.Join(err, counts.Put(rec.Key, counted.Value), c.Forward(counted))
		}, nil
	}, store)
}

func spread(name string, partitions int32) func(texts) texts {
	return func(s texts) texts {
		return s.Repartition(name, repartitioned.With(text, text).WithPartitions(partitions))
	}
}

func TestKeysDoNotMoveWithoutTheirStateInTasksThatReadAWiderTopic(t *testing.T) {
	crc32, murmur2 := partitioner.ByCRC32(), partitioner.ByMurmur2()
	for name, edit := range map[string]struct {
		placement     partitioner.Placement
		before, after func(texts) texts
		count         func(texts) stream.Stream[string, int64]
	}{
		"another hash":              {crc32, asItIs, repartition, countByOperator},
		"another hash, a processor": {crc32, asItIs, repartition, countByProcessor},
		"no repartition":            {murmur2, spread("first", 6), asItIs, countByOperator},
		"no repartition, processor": {murmur2, spread("first", 6), asItIs, countByProcessor},
		"a narrower repartition":    {murmur2, spread("first", 6), spread("second", 3), countByOperator},
		"a wider repartition":       {murmur2, spread("first", 3), spread("second", 6), countByOperator},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			r.create("wide", 6)
			r.placement = edit.placement
			r.write(eachKey(keys, "v", 0)...)
			r.run(r.besideAWiderTopic(r.placement, edit.before, edit.count))
			edited := r.besideAWiderTopic(r.placement, edit.after, edit.count)
			r.refuses(edited, `store "counts"`, "its keys are placed by", "Rescale")
			r.check(r.app(edited).Rescale(r.ctx))
			r.write(eachKey(keys, "v", 1)...)
			r.run(edited)
			r.wantCounts(keys, "1", "2")
		})
	}
}

func TestKeysThatStayInTasksThatReadAWiderTopicAreNotRefused(t *testing.T) {
	r := newRig(t, 3)
	r.create("wide", 6)
	for second, prepare := range []func(texts) texts{asItIs, repartition, spread("second", 3)} {
		r.write(eachKey(keys, "v", second)...)
		r.run(r.besideAWiderTopic(r.placement, prepare, countByProcessor))
	}
	r.wantCounts(keys, "1", "2", "3")
}

func TestAProcessorsStoreIsRescaledInTasksThatReadAWiderTopic(t *testing.T) {
	r := newRig(t, 3)
	r.create("wide", 6)
	counting := r.besideAWiderTopic(r.placement, asItIs, countByProcessor)
	r.write(eachKey(keys, "v", 0)...)
	r.run(counting)
	r.grow("in", 5)
	r.check(r.app(counting).Rescale(r.ctx))
	r.write(eachKey(keys, "v", 1)...)
	r.run(counting)
	r.wantCounts(keys, "1", "2")
}

// The changelog has six partitions in every version, and the keys come over three and six in turn.
func TestEachChangeOfTheCountThatPlacesKeysIsRefusedUntilRescaled(t *testing.T) {
	type version struct {
		counted, merged string
		prepare         func(texts) texts
	}
	narrow := version{"in", "wide", asItIs}
	for name, versions := range map[string][]version{
		"there and back":              {{"in", "wide", spread("first", 3)}, {"in", "wide", spread("second", 6)}, {"in", "wide", spread("first", 3)}},
		"the inputs change places":    {narrow, {"wide", "in", asItIs}},
		"the wider input alone":       {narrow, {"wide", "", asItIs}},
		"a repartition takes over":    {narrow, {"in", "", spread("first", 6)}},
		"a narrow repartition leaves": {{"in", "wide", spread("first", 3)}, {"wide", "", asItIs}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			r.create("wide", 6)
			var want []string
			for i, v := range versions {
				counting := func(b *stream.Builder) {
					counts := countByProcessor(v.prepare(b.Stream(r.topic(v.counted), asTexts)))
					if v.merged != "" {
						none := b.Stream(r.topic(v.merged), asTexts).FlatMapValues(func(string) []int64 { return nil })
						counts = counts.Merge(none)
					}
					r.emit(counts)
				}
				if i > 0 {
					r.refuses(counting, `store "counts"`, "placed by murmur2 over", "Rescale")
					r.check(r.app(counting).Rescale(r.ctx))
				}
				r.check(r.writeTo(v.counted, eachKey(keys, "v", i)))
				r.run(counting)
				want = append(want, strconv.Itoa(i+1))
			}
			r.wantCounts(keys, want...)
		})
	}
}

func TestAClosedWindowStaysClosedWhenItsKeyMovesAmongAsManyTasks(t *testing.T) {
	r := newRig(t, 3)
	r.create("wide", 6)
	r.create("former", 6)
	windowing := func(role string) job {
		return func(b *stream.Builder) {
			counts := b.Stream(r.topic(role), asTexts).GroupByKey().WindowedBy(minute).EmitFinal().Count("counts").ToStream()
			wide := b.Stream(r.topic("wide"), asTexts).MapValues(func(string) int64 { return 0 })
			r.emit(counts.SelectKey(func(key window.Key[string], _ int64) string { return show(key) }).Merge(wide))
		}
	}
	// The key's task of six is not its task of three, whose clock has never moved.
	events := eachKey(keys, "v", 0)
	key := events[slices.IndexFunc(events, func(e event) bool {
		partition, _ := r.placement.Partition([]byte(e.key), 6)
		return partition >= 3
	})].key
	r.check(r.writeTo("former", []event{{key, "v", 0}, {key, "v", 60}}))
	r.run(windowing("former"))
	narrowed := windowing("in")
	r.check(r.app(narrowed).Rescale(r.ctx))
	r.write(event{key, "late", 1}, event{key, "v", 61})
	r.finish(narrowed)
	r.wantOutput(map[string][]string{key + "/0": {"1"}, key + "/60": {"2"}})
}

func TestAFewBusyKeysDoNotHideOneThatWouldMove(t *testing.T) {
	r := newRig(t, 3)
	r.create("wide", 6)
	// Of three partitions, both keys are on the first.
	onPartition := map[int32]string{}
	for _, e := range eachKey(keys, "", 0) {
		partition, _ := r.placement.Partition([]byte(e.key), 6)
		onPartition[partition] = e.key
	}
	stays, moves := onPartition[0], onPartition[3]
	countWindows := func(s texts) stream.Stream[string, int64] {
		counts := s.GroupByKey().WindowedBy(minute.Grace(48 * time.Hour)).Count("counts").ToStream()
		return counts.SelectKey(func(key window.Key[string], _ int64) string { return show(key) })
	}
	var busy []event
	for i := range 1500 {
		busy = append(busy, event{stays, "v", 60 * i})
	}
	for _, events := range [][]event{busy, {{moves, "v", 90_000}}} {
		r.write(events...)
		r.run(r.besideAWiderTopic(r.placement, asItIs, countWindows))
	}
	r.refuses(r.besideAWiderTopic(r.placement, spread("wider", 6), countWindows), `store "counts"`, "over 3 partitions", "Rescale")
}

func TestAStoreWhoseKeysShowNothingIsRefusedAnotherCount(t *testing.T) {
	for name, then := range map[string]func(r *rig, b *stream.Builder, s texts) texts{
		"behind a re-key":           func(_ *rig, _ *stream.Builder, s texts) texts { return sameKey(s) },
		"merged with a wider topic": func(r *rig, b *stream.Builder, s texts) texts { return s.Merge(b.Stream(r.topic("other"), asTexts)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			r.create("other", 6)
			r.create("wide", 6)
			counting := func(name string, partitions int32) job {
				return func(b *stream.Builder) {
					prepare := func(s texts) texts { return then(r, b, spread(name, partitions)(s)) }
					r.besideAWiderTopic(r.placement, prepare, countByProcessor)(b)
				}
			}
			r.write(eachKey(keys, "v", 0)...)
			r.run(counting("first", 3))
			r.refuses(counting("second", 4), `store "counts"`, "came over [3", "keep the old count")
			if err := r.app(counting("second", 4)).Rescale(r.ctx); !errors.Is(err, engine.ErrIncompatible) {
				t.Errorf("Rescale gave %v, want a refusal", err)
			}
			r.write(eachKey(keys, "v", 1)...)
			r.run(counting("second", 3))
			r.wantCounts(keys, "1", "2")
		})
	}
}

func TestOneInputsCountBeforeAReKeyedProcessorDoesNotChangeUnnoticed(t *testing.T) {
	for name, counts := range map[string]struct{ before, after [2]int32 }{
		"one of two widens": {[2]int32{3, 3}, [2]int32{6, 3}},
		"they are swapped":  {[2]int32{3, 6}, [2]int32{6, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			r.create("other", 3)
			r.create("wide", 6)
			counting := func(counts [2]int32) job {
				return func(b *stream.Builder) {
					other := spread(fmt.Sprint("other", counts[1]), counts[1])(b.Stream(r.topic("other"), asTexts))
					prepare := func(s texts) texts { return sameKey(spread(fmt.Sprint("in", counts[0]), counts[0])(s).Merge(other)) }
					r.besideAWiderTopic(r.placement, prepare, countByProcessor)(b)
				}
			}
			r.write(eachKey(keys, "v", 0)...)
			r.run(counting(counts.before))
			r.refuses(counting(counts.after), `store "counts"`, "came over [3] partitions and would come over [6]")
		})
	}
}

func TestAnotherHashBeforeAReKeyedProcessorIsWarnedOf(t *testing.T) {
	r := newRig(t, 3)
	r.placement = partitioner.ByCRC32()
	counting := func(prepare func(texts) texts) job {
		return func(b *stream.Builder) {
			r.emit(countByProcessor(sameKey(prepare(b.Stream(r.topic("in"), asTexts.WithPlacement(r.placement))))))
		}
	}
	r.write(eachKey(keys, "v", 0)...)
	r.run(counting(asItIs))
	findings, err := r.app(counting(repartition)).Check(r.ctx)
	r.check(err)
	r.mentions(fmt.Sprint(findings), `warn store "counts"`, "now come by murmur2")
}

// The first release kept no ledger, so only the keys themselves show the count that placed them.
func TestAnEditOfStateWithNoLedgerKeepsKeysWithTheirState(t *testing.T) {
	for name, edit := range map[string]struct {
		counted            string
		prepare            func(texts) texts
		merges, isAccepted bool
	}{
		"none":                  {"in", asItIs, true, true},
		"a re-key":              {"in", sameKey, true, true},
		"another input":         {"other", asItIs, true, false},
		"a repartition of four": {"in", spread("first", 4), true, false},
		"the wider input alone": {"wide", asItIs, false, false},
		"no merge":              {"in", asItIs, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			r.create("wide", 6)
			r.create("other", 4)
			r.write(eachKey(keys, "v", 0)...)
			r.run(r.besideAWiderTopic(r.placement, asItIs, countByOperator))
			r.check(r.admin.Delete(r.ctx, r.internal("freshet-ledger")))
			edited := func(b *stream.Builder) {
				counts := countByOperator(edit.prepare(b.Stream(r.topic(edit.counted), asTexts)))
				if edit.merges {
					counts = counts.Merge(b.Stream(r.topic("wide"), asTexts).MapValues(func(string) int64 { return 0 }))
				}
				r.emit(counts)
			}
			if !edit.isAccepted {
				r.refuses(edited, "counts", "Rescale")
				r.check(r.app(edited).Rescale(r.ctx))
			}
			r.check(r.writeTo(edit.counted, eachKey(keys, "v", 1)))
			r.run(edited)
			r.wantCounts(keys, "1", "2")
		})
	}
}

func TestStateWithNoLedgerGoesOnThoughProducersLeavePartitionsOut(t *testing.T) {
	for name, prepare := range map[string]func(in, other texts) texts{
		"a merge": func(in, other texts) texts { return in.Merge(other) },
		"a join": func(in, other texts) texts {
			return in.LeftJoinTable(other.ToTable(materialized.As("rows", text)), func(value string, _ *string) string { return value })
		},
		"one input": nil,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 6)
			r.create("other", 6)
			r.placement = firstThree{r.placement}
			counting := r.counting("counts")
			if prepare != nil {
				counting = func(b *stream.Builder) {
					r.emit(countByOperator(prepare(r.in(b), b.Stream(r.topic("other"), asTexts))))
				}
			}
			r.run(counting) // a first start that found such records would forward them, as the first release never did
			r.write(eachKey(keys, "v", 0)...)
			if name == "a join" {
				r.check(r.writeTo("other", eachKey(keys, "row", 0)))
			}
			r.run(counting)
			r.check(r.admin.Delete(r.ctx, r.internal("freshet-ledger")))
			r.write(eachKey(keys, "v", 1)...)
			r.run(counting)
			r.wantCounts(keys, "1", "2")
		})
	}
}

type firstThree struct{ partitioner.Placement }

func (p firstThree) Partition(key []byte, _ int32) (int32, bool) {
	return p.Placement.Partition(key, 3)
}
