package engine_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
	"github.com/freshet-go/freshet/window"
)

func operatorNamed(stats engine.Stats, name string) engine.OperatorStats {
	return stats.Operators[slices.IndexFunc(stats.Operators, func(op engine.OperatorStats) bool { return op.Name == name })]
}

func (r *rig) writeTo(partition int32, records ...number) {
	to := partitioner.Func[string, int64](func(string, number, int32) partitioner.Choice { return partitioner.One(partition) })
	r.check(r.in.WithStreamPartitioner(to).Write(r.ctx, records...))
}

func atMinute(minute int64) time.Time { return time.Unix(60*minute, 0).UTC() }

func TestDropsSayWhereTheyHappened(t *testing.T) {
	r := newRig(t, 2)
	r.writeTo(1, number{Key: "a", Time: atMinute(5)}, number{Key: "a", Time: atMinute(1)}, number{Key: "a", Time: atMinute(2)})
	stats := r.runToEnd(r.build(func(b *stream.Builder) {
		grouped := b.Stream(r.in.Name(), readNumbers).GroupByKey()
		grouped.WindowedBy(window.Tumbling(time.Minute)).Count("losing")
		keeping := grouped.WindowedBy(window.Tumbling(time.Minute))
		keeping.Count("keeping")
		keeping.Late().To(r.out.Name())
	}), r.config()).Stats()
	for name, kept := range map[string]bool{"losing": false, "keeping": true} {
		want := []engine.DropStats{{Reason: record.DropLate, Kept: kept, Topic: r.in.Name(), Partition: 1, Offset: 2, Records: 2}}
		if got := operatorNamed(stats, name).Drops; !slices.Equal(got, want) {
			t.Errorf("%s has dropped %+v, want %+v", name, got, want)
		}
	}
	where := "operator=" + strconv.Quote(`Count "losing" at `+operatorNamed(stats, "losing").Site) + " topic=" + r.in.Name() + " partition=1 offset=2"
	if r.log.count(where) != 1 || r.log.count("after their window had closed") != 1 {
		t.Errorf("the log should warn once, with %s", where)
	}
}

func TestLateRecordsAndDeadLettersOutlastTheirTopicsRetention(t *testing.T) {
	r := newRig(t, 1)
	aside := r.client.Topic(r.id+"-aside", serde.String(), serde.Int64())
	r.check(aside.Create(r.ctx, topic.Settings{Partitions: 1, Retention: 24 * time.Hour}))
	now := time.Now().Truncate(time.Millisecond)
	lastWeek, lastHour := now.AddDate(0, 0, -7), now.Add(-time.Hour)
	r.writeTo(0, number{Key: "on time", Time: now}, number{Key: "old", Time: lastWeek}, number{Key: "recent", Time: lastHour}, number{Key: "bad", Time: lastWeek})
	r.runToEnd(r.build(func(b *stream.Builder) {
		b.SetErrorPolicy(processor.DeadLetter(aside.Name()))
		windowed := b.Stream(r.in.Name(), readNumbers).TryPeek(func(_ context.Context, key string, _ int64) error {
			if key == "bad" {
				return errors.New("it is bad")
			}
			return nil
		}).GroupByKey().WindowedBy(window.Tumbling(time.Minute))
		windowed.Count("counts")
		windowed.Late().Filter(func(string, int64) bool { return true }).To(aside.Name())
	}), r.config())
	var keys []string
	for rec, err := range aside.Read(r.ctx) {
		r.check(err)
		keys = append(keys, rec.Key)
		own, restamped := rec.Headers.Last("freshet.timestamp")
		if rec.Key == "recent" && (restamped || !rec.Time.Equal(lastHour)) {
			t.Errorf("a record that has most of its retention left has become %+v", rec)
		}
		if rec.Key != "recent" && (rec.Time.Before(now) || string(own) != strconv.FormatInt(lastWeek.UnixMilli(), 10)) {
			t.Errorf("an old record has become %+v", rec)
		}
	}
	if got := strings.Join(keys, " "); got != "old recent bad" {
		t.Errorf("the topic has %s", got)
	}
}

// The later windows of such a chain are always behind the earlier ones' results, and that is no stall.
func TestAClockIsStalledOnlyByAWindowThatGetsNoRecords(t *testing.T) {
	r := newRig(t, 2)
	var ahead atomic.Int64
	cfg := r.config()
	cfg.Clock = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	instance := r.start(r.build(func(b *stream.Builder) {
		b.Stream(r.in.Name(), readNumbers).GroupByKey().WindowedBy(window.Hopping(time.Hour, 10*time.Minute)).EmitFinal().Count("hours").ToStream().
			SelectKey(func(window.Key[string], int64) string { return "all" }).WithKeySerde(serde.String()).
			GroupByKey().WindowedBy(window.Tumbling(time.Minute)).EmitFinal().Count("minutes")
	}), cfg)
	instance.awaitTasks(4, 0)
	sent := int64(0)
	// tick lets a second pass, in which the partitions get a record each.
	tick := func(minute int64, partitions ...int32) {
		for _, partition := range partitions {
			r.writeTo(partition, number{Key: key(int(partition)), Time: atMinute(minute)})
			sent++
		}
		instance.await("the records", func(s engine.Stats) bool { return operatorNamed(s, "hours").Records == sent })
		ahead.Add(int64(time.Second))
	}
	tick(109, 0, 1)
	tick(119, 0, 1)
	tick(121, 0)
	for ahead.Load() < int64(70*time.Second) {
		tick(119, 0, 1)
		if s := instance.Stats(); slices.ContainsFunc(s.Warnings, func(w engine.Warning) bool { return strings.Contains(w.Message, "held back") }) || len(s.Stalls) > 0 {
			t.Fatalf("while both partitions get records: %v %v", s.Warnings, s.Stalls)
		}
	}
	instance.await("a clock that is held back", func(s engine.Stats) bool {
		return slices.ContainsFunc(operatorNamed(s, "minutes").Clocks, func(c engine.ClockStats) bool {
			return strings.Contains(c.HeldBy, "partition 1 ") && c.Due.Equal(atMinute(110)) && c.Unheld.Equal(atMinute(119))
		})
	})

	instance.await("the stall", func(s engine.Stats) bool {
		tick(200, 0)
		return len(s.Stalls) == 1 && s.Stalls[0].Cause == engine.StallWatermark && strings.Contains(s.Stalls[0].Message, "task of partition 1 ")
	})
	ahead.Add(int64(time.Minute))
	instance.await("its end, as all the input is now silent", func(s engine.Stats) bool { return len(s.Stalls) == 0 })
}
