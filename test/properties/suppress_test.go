package properties

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/freshet-go/freshet/stream"
)

func TestTimeLimitAgreesWithModel(t *testing.T) {
	check(t, func(t *rapid.T) {
		limit, room := drawGrace(t), rapid.IntRange(1, len(keys)).Draw(t, "room")
		r := start(t, drawConfig(t, 1), func(b *stream.Builder) {
			b.Table("in", fromText, "rows").Suppress("held", stream.UntilTimeLimit(ms(limit)).MaxRecords(int64(room))).ToStream().To("out")
		})
		held, since := map[string]result{}, map[string]int64{}
		var clock int64
		release := func() (want []result) {
			oldestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(since[a], since[b]), cmp.Compare(a, b)) }
			for _, key := range slices.SortedFunc(maps.Keys(held), oldestFirst) {
				if since[key] <= clock-limit || len(held) > room {
					want = append(want, held[key])
					delete(held, key)
				}
			}
			return want
		}
		for _, e := range (script{tags: rowTags, disorder: 20}).draw(t) {
			r.pipe(e)
			r.disturb(t)
			if _, waiting := held[e.Key]; !waiting {
				since[e.Key] = e.Time
			}
			held[e.Key], clock = result{e.Key, e.Value, e.Time}, max(clock, e.Time)
			same(t, e, release(), r.read("out"))
		}
		r.CloseWindows()
		clock = math.MaxInt64
		same(t, "at the end", release(), r.read("out"))
	})
}
