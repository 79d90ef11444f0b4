//go:build !quick

package upgrades_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/stream"
)

// twiceAMinute has events for each key at seconds 10 and 40 of some minutes.
func twiceAMinute(from, until int) (events []event) {
	for minute := from; minute < until; minute++ {
		for _, second := range []int{60*minute + 10, 60*minute + 40} {
			events = append(events, eachKey(keys, strconv.Itoa(second), second)...)
		}
	}
	return events
}

func (n names) finalsFrom(from consumed.Consumed[string, string], prepare func(texts) texts) job {
	return func(b *stream.Builder) {
		n.emit(prepare(b.Stream(n.topic("in"), from)).GroupByKey().WindowedBy(minute).EmitFinal().Count("counts").ToStream())
	}
}

func TestANewApplicationEmitsNoWindowThatBeganBeforeItsStartingPoint(t *testing.T) {
	// Event time is a year behind Kafka's timestamps, as in a backfill.
	const year = 365 * 24 * 3600
	extracted := asTexts.WithTimestampExtractor(func(rec record.Record[string, string]) time.Time {
		second, _ := strconv.Atoi(rec.Value)
		return at(second - year)
	})
	for name, c := range map[string]struct {
		from   consumed.Consumed[string, string]
		behind int
	}{
		"the end": {asTexts.WithStartAtEnd(), 0}, "a time": {asTexts.WithStartTime(at(61)), 0},
		"the end, extracted": {extracted.WithStartAtEnd(), year}, "a time, extracted": {extracted.WithStartTime(at(71)), year},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			events, finals := twiceAMinute(0, 4), r.finalsFrom(c.from, sameKey)
			r.write(events[:3*keys]...)
			r.run(finals)
			r.grow("in", 4) // whose records all came after the start
			r.write(events[3*keys:]...)
			dropped := r.finish(finals).Stats().Dropped
			r.wantOutput(forEachKey(keys, map[string][]string{fmt.Sprint("/", 120-c.behind): {"2"}, fmt.Sprint("/", 180-c.behind): {"2"}}))
			if dropped[record.DropPartial] != keys || dropped[record.DropLate] != 0 {
				t.Errorf("dropped %v", dropped)
			}
		})
	}
}

func TestInstancesAgreeOnWhereTheEndWas(t *testing.T) {
	r := newRig(t, 4)
	copying := func(b *stream.Builder) { r.emit(b.Stream(r.topic("in"), asTexts.WithStartAtEnd())) }
	r.write(eachKey(keys, "before", 0)...)
	r.start(copying).awaitRunning().stop()
	r.check(r.admin.DeleteGroup(r.ctx, r.id))
	r.write(eachKey(keys, "after", 1)...)
	r.cfg.StateDir = r.TempDir()
	r.run(copying)
	r.wantCounts(keys, "after")
}

func TestAStartingPointIsOnlyForASourceThatIsNew(t *testing.T) {
	withAndWithoutLedger(t, 3, func(r *rig, stopped func()) {
		r.create("more", 3)
		r.write(eachKey(keys, "v", 0)...)
		r.run(r.finals("counts"))
		stopped()
		r.write(eachKey(keys, "v", 1)...)
		r.check(r.writeTo("more", eachKey(keys, "passed over", 2)))
		merging := func(b *stream.Builder) {
			merged := b.Stream(r.topic("in"), asTexts.WithStartAtEnd()).Merge(b.Stream(r.topic("more"), asTexts.WithStartAtEnd()))
			r.emit(merged.GroupByKey().WindowedBy(minute).EmitFinal().Count("counts").ToStream())
		}
		r.run(merging)
		r.check(r.writeTo("more", eachKey(keys, "v", 3)))
		r.finish(merging)
		r.wantOutput(forEachKey(keys, map[string][]string{"/0": {"3"}}))
	})
}

func TestAStartTimeInTheFutureIsRefused(t *testing.T) {
	r := newRig(t, 1)
	r.refuses(r.finalsFrom(asTexts.WithStartTime(time.Now().Add(time.Hour)), asItIs), "in the future")
	r.mentions(fmt.Sprint(r.app(r.counting("counts")).ResetTo(r.ctx, time.Time{})), "between 1970 and now")
}

func TestAReplayReadsStreamsFromItsTimeAndTablesWhole(t *testing.T) {
	r := newRig(t, 3)
	r.create("rows", 3)
	version := func(prefix string) job {
		return func(b *stream.Builder) {
			joined := r.in(b).JoinTable(b.Table(r.topic("rows"), asTexts, "rows"), func(_, row string) string { return row }).WithValueSerde(text)
			r.emitAs(prefix, joined.GroupByKey().WindowedBy(minute).EmitFinal().Count("counts").ToStream())
			r.emitAs(prefix, joined.GroupByKey().Count("running").ToStream())
		}
	}
	r.check(r.writeTo("rows", eachKey(keys, "row", 0)))
	r.write(twiceAMinute(0, 3)...)
	r.finish(version("first "))
	r.check(r.app(version("")).ResetTo(r.ctx, at(90)))
	r.finish(version(""))
	got := r.output()
	maps.DeleteFunc(got, func(key string, _ []string) bool { return strings.HasPrefix(key, "first ") })
	if diff := cmp.Diff(forEachKey(keys, map[string][]string{"/120": {"2"}, "": {"1", "2", "3"}}), got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	r.mentions(r.log.String(), `store \"running\": it has no window`)
}

func TestAReplayFromBeforeTheLogsStartEmitsNoWindowThatRetentionHasCut(t *testing.T) {
	r := newRig(t, 1)
	r.write(twiceAMinute(0, 3)...)
	r.check(r.admin.Purge(r.ctx, wire.TopicPartition{Topic: r.topic("in")}, 3*keys))
	r.check(r.app(r.finals("counts")).ResetTo(r.ctx, at(0)))
	r.finish(r.finals("counts"))
	r.wantOutput(forEachKey(keys, map[string][]string{"/120": {"2"}}))
}

func TestAReplayOverAGrowthFindsEachKeyWhole(t *testing.T) {
	r := newRig(t, 3)
	r.create("rows", 3)
	joining := func(b *stream.Builder) {
		joined := r.in(b).JoinTable(b.Table(r.topic("rows"), asTexts, "rows"), func(_, row string) string { return row }).WithValueSerde(text)
		r.emit(joined.GroupByKey().WindowedBy(minute).EmitFinal().Count("counts").ToStream())
	}
	r.check(r.writeTo("rows", eachKey(keys, "row", 0)))
	r.write(eachKey(keys, "v", 10)...)
	for _, partitions := range []int32{6, 8} {
		r.grow("in", partitions)
		r.grow("rows", partitions)
		r.write(eachKey(keys, "v", 20)...)
	}
	r.check(r.app(joining).ResetTo(r.ctx, at(0)))
	r.run(joining)
	r.check(r.app(joining).Rescale(r.ctx))
	r.write(eachKey(keys, "v", 30)...)
	r.finish(joining)
	r.wantOutput(forEachKey(keys, map[string][]string{"/0": {"4"}}))
}

func TestAReplayOutlastsADropAtItsStart(t *testing.T) {
	r := newRig(t, 1)
	r.write(twiceAMinute(0, 3)...)
	r.check(r.admin.Create(r.ctx, kafka.TopicSpec{Name: r.internal("unlisted-changelog"), Partitions: 1}))
	dropping := declaring(r.finals("counts"), func(b *stream.Builder) { b.DropStore("unlisted") })
	r.check(r.app(dropping).ResetTo(r.ctx, at(120)))
	r.finish(dropping)
	r.wantOutput(forEachKey(keys, map[string][]string{"/120": {"2"}}))
}
