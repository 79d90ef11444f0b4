package promises_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// The fixtures were written by this topology, from the input in before. Add to
// neither: a new kind of store takes a topology and a fixture of its own.

type texts = record.Record[string, string]

var (
	text  = serde.String()
	start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

type input struct {
	topic, key, value string
	second            int
}

func (in input) record() texts {
	return texts{Key: in.key, Value: in.value, Time: start.Add(time.Duration(in.second) * time.Second)}
}

var (
	before = []input{
		{"rates", "a", "rate", 0}, {"rows", "a", "b", 0}, {"parents", "b", "parent", 0}, {"versions", "a", "old", 0}, {"versions", "a", "new", 9},
		{"jobs", "a", "job", 1}, {"others", "a", "other", 2}, {"others", "c", "alone", 2},
		{"events", "a", "p", 1}, {"events", "b", "q", 3}, {"events", "d", "r", 21}, {"events", "a", "s", 22},
	}
	// after needs all that before has left. Its second record is late only if the clocks were kept.
	after = []input{
		{"parents", "b", "changed", 23}, {"events", "a", "late", 4}, {"events", "a", "t", 24}, {"events", "z", "end", 1000},
	}
)

// emit writes a stream to the output, under the name of what made it.
func emit[K, V any](s stream.Stream[K, V], name string) {
	s.Map(func(key K, value V) (string, string) { return name, fmt.Sprint(key, " ", value) }).To("out", produced.With(text, text))
}

func join(a, b string) string { return a + "+" + b }

// everyKind has every kind of store and internal topic. Its jobs fail unless they are to succeed.
func everyKind(t *testing.T, succeed func() bool) *stream.Topology {
	b, from := stream.NewBuilder(), consumed.With(text, text)
	events, rows := b.Stream("events", from), b.Table("rows", from, "rows")
	grouped := events.GroupByKey()

	emit(events.JoinTable(rows, join), "table")
	emit(events.JoinTable(b.Table("versions", from, materialized.As("versions", text).Versioned(time.Hour)), join), "versioned")
	emit(events.JoinGlobal(b.GlobalTable("rates", from, "rates"), func(key, _ string) (string, bool) { return key, true }, join), "global")
	emit(grouped.Reduce(join, materialized.As("in-memory", text).InMemory()).ToStream(), "in memory")
	emit(events.GroupBy(func(string, string) string { return "all" }, repartitioned.With(text, text)).Reduce(join, "all").ToStream(), "repartition")
	emit(grouped.WindowedBy(window.Tumbling(10*time.Second)).EmitFinal().Reduce(join, "tumbling").ToStream(), "tumbling")
	emit(grouped.WindowedBy(window.Sliding(10*time.Second)).Reduce(join, "sliding").ToStream(), "sliding")
	emit(grouped.WindowedBySession(window.Session(5*time.Second)).EmitFinal().Reduce(join, "sessions").ToStream(), "session")
	emit(grouped.Reduce(join, "totals").Suppress("suppressed", stream.UntilTimeLimit(time.Minute)).ToStream(), "suppress")
	emit(events.Reorder("reordered", window.Wait(time.Minute)), "reorder")
	emit(events.OuterJoin(b.Stream("others", from), func(a, b *string) string {
		return join(*cmp.Or(a, new("-")), *cmp.Or(b, new("-")))
	}, window.Around(time.Minute, time.Minute), "pairs"), "stream join")
	emit(rows.JoinForeignKey(b.Table("parents", from, "parents"), func(parent string) (string, bool) { return parent, true }, join, "families").ToStream(), "foreign key")

	emit(b.Stream("jobs", from.WithErrorPolicy(processor.Retry([]time.Duration{time.Hour}, processor.DeadLetter("out")))).
		TryMapValues(func(_ context.Context, _, job string) (string, error) {
			if !succeed() {
				return "", errors.New("not yet")
			}
			return job, nil
		}), "retry")
	processEveryKind(events)

	topology, err := b.Build()
	check(t, err)
	return topology
}

// processEveryKind puts each record into each of a processor's stores, and emits what they then hold of its key.
func processEveryKind(events stream.Stream[string, string]) {
	values := processor.NewKeyValueStore("own-values", text, text)
	windows := processor.NewWindowStore("own-windows", text, text, time.Second, time.Hour)
	sessions := processor.NewSessionStore("own-sessions", text, text, time.Hour)
	versions := processor.NewVersionedStore("own-versions", text, text, time.Hour)
	events.Process("own", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		values, windows, sessions, versions := values.Open(c), windows.Open(c), sessions.Open(c), versions.Open(c)
		end := start.Add(time.Hour)
		return func(r texts) error {
			return errors.Join(
				values.Put(r.Key+r.Value, r.Value), windows.Put(r.Key, r.Time, r.Value),
				sessions.Put(window.Key[string]{Key: r.Key, Start: r.Time, End: r.Time}, r.Value), versions.Put(r.Key, r.Time, r.Value),
				forward(c, "own values", values.All(processor.Ascending)),
				forward(c, "own windows", windows.Between(start, end, processor.Ascending)),
				forward(c, "own sessions", sessions.Between(start, end, processor.Ascending)),
				forward(c, "own versions", versions.History(r.Key, start, end, processor.Ascending)))
		}, nil
	}, values, windows, sessions, versions).To("out", produced.With(text, text))
}

func forward[K any](c *processor.Context[string, string], name string, entries iter.Seq2[record.Record[K, string], error]) error {
	var held []string
	for entry, err := range entries {
		if err != nil {
			return err
		}
		held = append(held, fmt.Sprint(entry.Key, " ", entry.Value))
	}
	return c.Forward(texts{Key: name, Value: fmt.Sprint(held)})
}
