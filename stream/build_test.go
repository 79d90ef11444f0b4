package stream_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

func TestBuildReportsEveryMistakeAtItsLine(t *testing.T) {
	want := map[string]string{}
	next := func(mention string) {
		_, _, line, _ := runtime.Caller(1)
		want[fmt.Sprintf("stream/build_test.go:%d: ", line+1)] = mention
	}
	b := stream.NewBuilder()
	in, rows := b.Stream("in", asTexts), b.Table("rows", asTexts, "rows")
	next("no serde is known for its value type int")
	in.MapValues(func(v string) int { return len(v) }).To("lengths")
	next(`"bad topic" is not legal`)
	in.To("bad topic")
	next(`the name "rows" is already used at stream/build_test.go:`)
	in.GroupByKey().Reduce(concatenate, "rows")
	next("the window size is 0s")
	in.GroupByKey().WindowedBy(window.Tumbling(0))
	next("would leave gaps")
	in.GroupByKey().WindowedBy(window.Hopping(time.Second, time.Minute))
	next("more than 10000 windows")
	in.GroupByKey().WindowedBy(window.Hopping(time.Hour, time.Millisecond))
	next("the grace is -1s")
	in.GroupByKey().WindowedBySession(window.Session(time.Second).Grace(-time.Second))
	next("same zone on every machine")
	in.GroupByKey().WindowedBy(window.Daily(time.Local))
	next("its function is nil")
	in.Filter(nil)
	next(`topic "in" is already read`)
	b.Stream("in", asTexts)
	next("another Builder")
	in.Merge(stream.NewBuilder().Stream("other", asTexts))
	next("needs the table of a windowed aggregation")
	rows.Suppress("closed", stream.UntilWindowCloses())
	next("cannot have 0 partitions")
	in.Repartition("none", repartitioned.With(text, text).WithPartitions(0))
	next("KeepAfterClose is for windows")
	in.ToTable(materialized.As("kept", text).KeepAfterClose(time.Hour))
	next("cannot guess")
	in.SelectKey(concatenate).JoinTable(in.ToTable("custom", repartitioned.With(text, text).WithStreamPartitioner(byValue{})), concatenate)
	next("has a name already")
	in.Repartition("one", repartitioned.With(text, text).WithName("another"))
	next("leave WithName out")
	rows.JoinForeignKey(rows, func(v string) (string, bool) { return v, true }, concatenate, "self", repartitioned.With(text, text).WithName("another"))
	next("its store takes no serde")
	b.GlobalTable("global", asTexts, materialized.As("global", text))
	next("cannot follow another")
	b.Stream("twice", asTexts.WithErrorPolicy(processor.Retry([]time.Duration{0}, processor.Retry([]time.Duration{0}, processor.Skip()))))
	next("WithFutureLimit")
	in.Future()
	next("would let newer updates")
	b.Table("retried", asTexts.WithErrorPolicy(processor.Retry(processor.FixedDelays(1, time.Second), processor.DeadLetter("dead"))), "retried")
	next("needs 1 to 32 delays")
	b.SetErrorPolicy(processor.Retry(processor.FixedDelays(1<<30, time.Second), processor.DeadLetter("dead")))

	_, err := b.Build()
	if err == nil {
		t.Fatal("the topology was built")
	}
	for _, line := range strings.Split(err.Error(), "\n") {
		site := line[:strings.Index(line, ": ")+2]
		if mention, ok := want[site]; !ok || !strings.Contains(line, mention) {
			t.Errorf("unexpected: %s", line)
		}
		delete(want, site)
	}
	for site, mention := range want {
		t.Errorf("not reported: %s%s", site, mention)
	}
}

func TestBuildRefusesRetriesThatOutlastAWindowsGrace(t *testing.T) {
	build := func(grace time.Duration) error {
		b := stream.NewBuilder()
		in := b.Stream("in", asTexts.WithErrorPolicy(processor.Retry(processor.ExponentialDelays(3, time.Second, 2, time.Hour), processor.DeadLetter("dead"))))
		finals(in.SelectKey(concatenate), minute.Grace(grace))
		_, err := b.Build()
		return err
	}
	wantError(t, build(6*time.Second), "grace of 6s is shorter than the 7s")
	if err := build(7 * time.Second); err != nil {
		t.Error(err)
	}
}

func TestJoinedTopicsMustHaveTheSamePartitionCount(t *testing.T) {
	b := stream.NewBuilder()
	b.Stream("orders", asTexts).JoinTable(b.Table("customers", asTexts, "customers"), concatenate).To("out")
	topology, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	_, err = streamtest.New(topology, config{Partitions: 6, TopicPartitions: map[string]int32{"customers": 3}})
	wantError(t, err, `"orders" (6 partitions`, `"customers" (3 partitions`)
}

func TestARepartitionTakesTheCountOfWhatItJoins(t *testing.T) {
	r := start(t, config{Partitions: 12, TopicPartitions: map[string]int32{"rows": 3}}, func(b *stream.Builder) {
		b.Stream("in", asTexts).SelectKey(func(_, v string) string { return v }).JoinTable(b.Table("rows", asTexts, "rows"), concatenate).To("out")
	})
	for key := range 20 {
		r.pipeTo(r.Input("rows", text, text), fmt.Sprint(key, "=!"))
		r.pipe(fmt.Sprint("x=", key))
		r.want("out", fmt.Sprint(key, "=", key, "!"))
	}
}

func TestAGlobalTableNeedsNoCoPartitioning(t *testing.T) {
	r := start(t, config{Partitions: 10, TopicPartitions: map[string]int32{"rows": 1}}, func(b *stream.Builder) {
		b.Stream("in", asTexts).JoinGlobal(b.GlobalTable("rows", asTexts, "rows"), func(_, v string) (string, bool) { return v, v != "none" }, concatenate).To("out")
	})
	r.pipeTo(r.Input("rows", text, text), "k=!", "none=?")
	r.pipe("a=k", "-=k", "b=none", "c=missing")
	r.want("out", "a=k!", "-=k!")
}
