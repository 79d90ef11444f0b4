package stream_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

func TestAnIdleRollUpLeavesItsPartsOpenUntilItCloses(t *testing.T) {
	r := start(t, config{Start: second(0)}, func(b *stream.Builder) {
		minutes := b.Stream("in", asTexts).GroupByKey().WindowedBy(minute.CloseWhenIdle(time.Second)).EmitFinal().Reduce(concatenate, "minutes")
		labelled(minutes.RollUp(window.Tumbling(time.Hour), concatenate, "hours"))
	})
	r.pipe("a=1@0")
	r.AdvanceWallClock(15 * time.Minute)
	r.pipe("a=2@300", "a=3@600")
	r.AdvanceWallClock(45*time.Minute - time.Second)
	r.want("out")
	r.AdvanceWallClock(time.Second)
	r.want("out", "a/0=123")
}

func TestALongerGraceInPlaceOfKeysClocksReopensNoWindow(t *testing.T) {
	r := start(t, config{}, finalWindows(minute.PerKey(time.Hour)))
	r.pipe("a=1@0", "a=2@60")
	r.want("out", "a/0=1")
	wantError(t, r.tryUpgrade(finalWindows(minute.Grace(time.Hour))), "PerKey(0)")
	r.upgrade(finalWindows(minute.PerKey(0)))
	r.upgrade(finalWindows(minute.Grace(time.Hour)))
	r.pipe("a=late@1")
	r.CloseWindows()
	r.want("out", "a/60=2")
}

func TestKeysLoseTheirClocksAtOnceWhereNoWindowIsKept(t *testing.T) {
	r := start(t, config{}, finalWindows(minute.PerKey(time.Hour)))
	r.pipe("a=1@0", "b=1@0", "a=2@60")
	r.upgrade(finalWindows(minute))
	r.want("out", "a/0=1", "b/0=1")
}

// batchesByMinute puts the results of count windows into minutes.
func batchesByMinute(counts window.Counts) func(*stream.Builder) {
	return func(b *stream.Builder) {
		batches := b.Stream("in", asTexts).GroupByKey().WindowedByCount(counts).Reduce(concatenate, "batches")
		finals(batches.SelectKey(func(k window.Key[string], _ string) string { return k.Key }).WithKeySerde(text), minute)
	}
}

func TestACountWindowsNewLimitAppliesToThoseThatAreOpen(t *testing.T) {
	r := start(t, config{}, batchesByMinute(window.Count(2, time.Hour)))
	r.pipe("a=1@0")
	r.upgrade(batchesByMinute(window.Count(2, time.Minute)))
	r.pipe("b=1@100", "b=2@101")
	r.want("out", "a/0=1")
	r.wantDropped(record.DropLate, 0)
}

func TestClosingCountWindowsEarlyMakesNoLaterOneLate(t *testing.T) {
	r := start(t, config{}, batchesByMinute(window.Count(2, time.Hour)))
	r.pipe("a=1@0")
	r.CloseWindows()
	r.pipe("a=2@100", "b=1@200", "b=2@201")
	r.CloseWindows()
	r.want("out", "a/0=1", "a/60=2", "b/180=12")
}

func TestFiringTimersEarlyFiresNoLaterOneEarly(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) {
		b.Stream("in", asTexts).ProcessValues("watch", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
			timers := streamTimers.Open(c)
			timers.OnFire(func(key string, at time.Time) error { return c.Forward(rec{Key: key, Value: fmt.Sprint(at.Unix())}) })
			return func(r rec) error {
				patience, err := time.ParseDuration(r.Value)
				if err != nil {
					return err
				}
				return timers.Set(r.Key, r.Time.Add(patience))
			}, nil
		}, streamTimers).To("out")
	})
	r.pipe("slow=1h@0")
	r.CloseWindows()
	r.pipe("a=1m@10", "a=1m@20", "b=1m@80")
	r.want("out", "slow=3600", "a=80")
}

func sortedAlarms(delay window.Delay) func(*stream.Builder) {
	return func(b *stream.Builder) {
		sorted := b.Stream("in", asTexts).SelectKey(func(string, string) string { return "all" }).Reorder("sorted", delay)
		watch(sorted, streamTimers, func(*processor.Timers[string], string, time.Time) error { return nil })
	}
}

func TestTimersKeepUpWithAReorderThatIsAheadOfTheWatermark(t *testing.T) {
	r := start(t, config{Partitions: 2, Start: second(9000)}, sortedAlarms(window.Wait(0).CloseWhenIdle(time.Millisecond)))
	r.pipeOn(0, "a=1@0", "a=1@600")
	r.AdvanceWallClock(time.Millisecond)
	r.CloseWindows()
	r.want("out", "all=60", "all=660")
}

func TestTimersFireBetweenTheRecordsThatAReorderReleases(t *testing.T) {
	for _, partitions := range []int32{2, 33} {
		r := start(t, config{Partitions: partitions}, sortedAlarms(window.Wait(0)))
		r.Pause()
		r.pipeOn(0, "a=1@0", "a=1@600", "a=1@1200")
		r.pipeOn(1, "b=1@30", "b=1@630", "b=1@1230")
		r.Resume()
		r.CloseWindows()
		r.want("out", "all=90", "all=690", "all=1290")
	}
}

// entrant's name is no part of its order.
type entrant struct {
	Score int
	name  string
}

func TestATablesTopTellsApartRowsThatOnlyTheirSerdeDoes(t *testing.T) {
	entrants := serde.Of(
		func(dst []byte, e entrant) ([]byte, error) { return append(dst, e.name...), nil },
		func(data []byte) (entrant, error) { return entrant{name: string(data)}, nil })
	names := func(top []entrant) (all string) {
		for _, e := range top {
			all += e.name
		}
		return strings.Join(slices.Sorted(strings.SplitSeq(all, "")), "")
	}
	lists := serde.Of(
		func(dst []byte, top []entrant) ([]byte, error) { return append(dst, names(top)...), nil },
		func(data []byte) (top []entrant, _ error) {
			for name := range strings.SplitSeq(string(data), "") {
				top = append(top, entrant{name: name})
			}
			return top, nil
		})
	r := start(t, config{}, func(b *stream.Builder) {
		b.Table("in", asTexts, "rows").MapValues(func(name string) entrant { return entrant{name: name} }).
			GroupBy(func(_ string, e entrant) (string, entrant) { return "all", e }, repartitioned.With(text, entrants)).
			TopN(3, func(e entrant) int { return e.Score }, materialized.As("top", lists)).
			MapValues(names).ToStream().To("out", produced.With(text, text))
	})
	r.pipe("1=b@0", "2=a@0", "3=c@0", "2=-@0")
	r.want("out", "all=b", "all=ab", "all=abc", "all=bc")
}

func TestStateThatHoldsNoValuesTakesNoMigration(t *testing.T) {
	for name, define := range map[string]func(*stream.Builder){
		"seen":   func(b *stream.Builder) { b.Stream("in", asTexts).DistinctByKey("seen", time.Hour) },
		"alarms": alarms(streamTimers, again(time.Hour)),
	} {
		b := stream.NewBuilder()
		define(b)
		b.MigrateStore("old", name, text, func(old string) (string, error) { return old, nil })
		_, err := b.Build()
		wantError(t, err, "RenameStore")
	}
}

func TestAnExpiredRowIsNotFoundThroughAJoinOfTables(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) {
		rows := b.Table("rows", asTexts, materialized.As("rows", text).ExpireAfter(time.Minute))
		history := b.Table("history", asTexts, materialized.As("history", text).Versioned(time.Hour))
		b.Stream("in", asTexts).Reorder("sorted", window.Wait(time.Second)).LeftJoinTable(rows.Join(history, concatenate), orNone).To("out", produced.With(text, text))
	})
	r.pipeTo(r.Input("rows", text, text), "a=row@0")
	r.pipeTo(r.Input("history", text, text), "a=old@0", "a=new@50")
	r.pipe("a=1@40", "a=2@60", "a=3@70")
	r.want("out", "a=1rownew", "a=2-")
}

func TestARowDoesNotExpireForARecordThatIsStillInARepartition(t *testing.T) {
	for _, partitions := range []int32{1, 2} {
		r := start(t, config{TopicPartitions: map[string]int32{"in": partitions}}, func(b *stream.Builder) {
			rows := b.Table("rows", asTexts, materialized.As("rows", text).ExpireAfter(time.Minute))
			b.Stream("in", asTexts).SelectKey(func(_, key string) string { return key }).LeftJoinTable(rows, orNone).To("out", produced.With(text, text))
		})
		r.pipeTo(r.Input("rows", text, text), "a=row@0", "b=row@3000")
		r.pipe("k=a@30")
		r.want("out", "a=arow")
	}
}

func TestABufferWaitsForALoneRepartitionThatMeetsAnotherInput(t *testing.T) {
	type texts = stream.Stream[string, string]
	check := func(delay func(texts) texts, want ...string) {
		t.Helper()
		r := start(t, config{Partitions: 1}, func(b *stream.Builder) {
			in := b.Stream("in", asTexts)
			delay(in.MapValues(strings.ToUpper).Repartition("moved").Merge(in)).To("out")
		})
		r.Pause()
		r.pipe("a=x@0", "b=y@10", "c=z@20")
		r.Resume()
		r.CloseWindows()
		r.want("out", want...)
	}
	check(func(both texts) texts {
		return both.Reorder("sorted", window.Wait(time.Second))
	}, "a=x", "a=X", "b=y", "b=Y", "c=z", "c=Z")
	check(func(both texts) texts {
		return both.ToTable("rows").Suppress("held", stream.UntilTimeLimit(time.Second)).ToStream()
	}, "a=X", "b=Y", "c=Z")
	check(func(both texts) texts {
		return both.Repartition("again").Reorder("sorted", window.Wait(time.Second))
	}, "a=x", "a=X", "b=y", "b=Y", "c=z", "c=Z")
}

func TestAVersionedTableKeepsItsHistoryForRecordsThatAreStillInARepartition(t *testing.T) {
	for _, partitions := range []int32{1, 2} {
		r := start(t, config{Partitions: partitions}, func(b *stream.Builder) {
			in := b.Stream("in", asTexts)
			rows := in.MapValues(strings.ToUpper).ToTable(materialized.As("rows", text).Versioned(time.Minute))
			in.Repartition("moved").LeftJoinTable(rows, orNone).To("out", produced.With(text, text))
		})
		r.Pause()
		r.pipe("a=x@0", "a=y@100", "a=z@200")
		r.Resume()
		r.want("out", "a=xX", "a=yY", "a=zZ")

		// Once time has passed them, the old versions go.
		r.AdvanceWallClock(time.Minute)
		r.pipe("a=w@400")
		r.AdvanceWallClock(time.Minute)
		r.pipe("a=v@401", "a=late@100")
		r.want("out", "a=wW", "a=vV", "a=late-")
	}
}

func TestOnlyInputsThatMeetATableMakeItsRowsExpire(t *testing.T) {
	expiring := materialized.As("rows", text).ExpireAfter(time.Minute)
	r := start(t, config{}, func(b *stream.Builder) {
		in := b.Stream("in", asTexts)
		in.GroupByKey().Reduce(concatenate, expiring).ToStream().To("out")
		in.Merge(b.Stream("others", asTexts)).To("all")
	})
	r.pipe("a=1@0")
	r.pipeTo(r.Input("others", text, text), "b=1@600")
	r.pipe("a=2@1", "c=1@61")
	r.want("out", "a=1", "a=12", "c=1", "a=-")

	r = start(t, config{}, func(b *stream.Builder) {
		b.Table("others", asTexts, "others").LeftJoin(b.Table("in", asTexts, expiring), orNone).ToStream().To("out", produced.With(text, text))
	})
	r.pipe("a=1@0")
	r.pipeTo(r.Input("others", text, text), "a=x@59", "a=y@60")
	r.want("out", "a=x1", "a=x-", "a=y-")
}
