package stream_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// A second reader makes the aggregation copy at each record.
func TestAnAggregateThatIsCopiedOnceACommitGivesTheSameOldValues(t *testing.T) {
	type m = map[string]int
	for seed := range uint64(12) {
		run := func(shared bool) (out []string) {
			r := start(t, config{ManualCommit: true, CacheBytes: int64(seed%2) << 20}, func(b *stream.Builder) {
				in, store := b.Stream("in", asTexts), materialized.As("agg", serde.JSON[m]())
				if seed%3 == 1 {
					store = store.ExpireAfter(5 * time.Second)
				}
				if seed%3 == 2 {
					in = in.ToTable("t").EmitLatest().ToStream().Merge(in)
				}
				agg := in.GroupByKey().Aggregate(func(a m, v string) m {
					if a == nil {
						a = m{}
					}
					a[v]++
					return a
				}, store)
				if shared {
					agg.ToStream().To("other")
				}
				agg.EmitLatest().GroupBy(func(_ string, a m) (string, string) { return "all", fmt.Sprint(a) }, repartitioned.With(text, text)).
					Aggregate(
						func(a, v string) string { return "+" + v + a[:min(len(a), 60)] },
						func(_, v string) string { return "-" + v },
						materialized.As("sum", text)).
					ToStream().To("out")
			})
			random := rand.New(rand.NewPCG(seed, 1))
			for i := range 200 {
				r.pipe(fmt.Sprintf("%d=%d@%d", random.IntN(4), random.IntN(3), i))
				if random.IntN(8) == 0 {
					r.Commit()
				}
			}
			r.Commit()
			for _, each := range r.read("out") {
				out = append(out, each.Value)
			}
			return out
		}
		if a, b := run(false), run(true); len(a) == 0 || fmt.Sprint(a) != fmt.Sprint(b) {
			t.Fatalf("seed %d\n%.500s\n%.500s", seed, fmt.Sprint(a), fmt.Sprint(b))
		}
	}
}
