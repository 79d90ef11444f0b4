package properties

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

// A sweep stops at 1 MiB of output, so these make each one stop several times, also among windows of the same end.
const (
	sweptKeys   = 400
	resultBytes = 10 << 10
)

func TestLongSweepReleasesEachResultOnce(t *testing.T) {
	t.Parallel()
	byWindow := func(definition windowing, retention time.Duration, final bool) func(textStream) textStream {
		return func(in textStream) textStream {
			table, _ := definition.fold(in, final, textStore("windows").KeepAfterClose(retention))
			if !final {
				table = table.Suppress("held", stream.UntilWindowCloses())
			}
			return table.ToStream().SelectKey(func(k window.Key[string], _ string) string { return k.Key })
		}
	}
	holders := map[string]func(textStream) textStream{
		"reorder": func(in textStream) textStream { return in.Reorder("wait", window.Wait(ms(50))) },
		"time limit": func(in textStream) textStream {
			return in.ToTable("rows").Suppress("held", stream.UntilTimeLimit(ms(50))).ToStream()
		},
		"unmatched": func(in textStream) textStream {
			even := func(key string) bool { return key[len(key)-1]%2 == 0 }
			odd := func(key string) bool { return !even(key) }
			return in.FilterKeys(even).OuterJoin(in.FilterKeys(odd), pairOuter, window.Around(ms(40), ms(50)), "join")
		},
	}
	for name, definition := range map[string]windowing{
		"tumbling": {windows: new(window.Tumbling(ms(1)).Grace(ms(50)))},
		"sliding":  {windows: new(window.Sliding(ms(1)).Grace(ms(50)))},
		"session":  {sessions: window.Session(ms(50))},
	} {
		holders[name] = byWindow(definition, 0, true)
		holders[name+" retained"] = byWindow(definition, time.Hour, true)
		holders[name+" suppressed"] = byWindow(definition, 0, false)
	}

	var events []event
	var want []string
	for i := range sweptKeys {
		events = append(events, event{"in", fmt.Sprintf("%04d", i), "v", int64(10 + i/150)})
		want = append(want, events[i].Key)
	}
	padding := strings.Repeat(".", resultBytes)
	for name, hold := range holders {
		for _, cause := range []string{"a record", "the end"} {
			t.Run(name+" by "+cause, func(t *testing.T) {
				t.Parallel()
				r := start(t, streamtest.Config{}, func(b *stream.Builder) {
					released := hold(b.Stream("in", fromText))
					released.MapValues(func(string) string { return padding }).To("padded", toText)
					// A count downstream shows whether time there ran ahead of the sweep.
					counts := released.GroupBy(func(_, _ string) string { return "all" }, repartitioned.With(text, text)).
						WindowedBy(window.Tumbling(ms(100))).EmitFinal().Count("counts")
					writeWindows(counts.MapValues(func(count int64) string { return fmt.Sprint(count) }), "counts")
				})
				r.pipe(events...)
				if cause == "a record" {
					r.pipe(event{"in", "last", "v", 1000})
					r.Restart()
				} else {
					r.CloseWindows()
				}
				var got []string
				for _, res := range r.read("padded") {
					got = append(got, res.Key)
				}
				slices.Sort(got)
				same(t, "keys released", want, got)
				r.CloseWindows()
				same(t, "the count downstream", fmt.Sprint(sweptKeys), rowsOf(r.read("counts"))["all@0/100"])
			})
		}
	}
}
