//go:build browser

package browser

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest/connect"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/plugin/console"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
	"github.com/freshet-go/freshet/window"
)

type (
	amount = record.Record[string, int64]
	note   = record.Record[string, string]
	total  struct{ Count, Sum int64 }
)

// markup would add an element with the id "injected" if a page took it for HTML.
const markup = `<b id=injected>bold</b>`

// firstPartition puts every key where no hash would.
type firstPartition struct{}

func (firstPartition) Partitions(string, note, int32) partitioner.Choice { return partitioner.One(0) }

func TestConsoleFollowsARunningApplication(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	client := connect.Topics(t, brokers)
	amounts := client.Topic(kafkatest.Name(t, "amounts"), serde.String(), serde.Int64())
	notes := client.Topic(kafkatest.Name(t, "notes"), serde.String(), serde.String())
	must(t, amounts.Create(t.Context(), topic.Settings{Partitions: 2, Retention: topic.Forever}))
	must(t, notes.Create(t.Context(), topic.Settings{Partitions: 2}))

	builder := stream.NewBuilder()
	grouped := builder.Stream(amounts.Name(), consumed.With(serde.String(), serde.Int64())).GroupByKey()
	grouped.WindowedBy(window.Tumbling(time.Minute)).Aggregate(func(sum total, n int64) total { return total{sum.Count + 1, sum.Sum + n} },
		materialized.As("minutes", serde.JSON[total]()).KeepAfterClose(time.Hour))
	grouped.WindowedBySession(window.Session(90 * time.Second).Grace(time.Hour)).Count("visits")
	grouped.Reduce(func(_, latest int64) int64 { return latest }, "latest")
	builder.Table(notes.Name(), consumed.With(serde.String(), serde.String()), "notes")
	topology, err := builder.Build()
	must(t, err)
	app, err := engine.New(topology, engine.Config{
		ApplicationID: kafkatest.Name(t, "app"), Brokers: brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	page, err := console.New(app, console.Config{})
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/ops/console", page)
	b := newTab(t, mux)

	t.Log("the graph and the tasks")
	b.open("/ops/console")
	b.await("#state", "created")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := app.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	b.await("#tasks tbody", `0_0 running .*amounts 0 .*0_1 running .*1_0 running .*notes.*1_1 running`)
	b.await(".node", `Stream 0/s .*Aggregate 0/s minutes`)
	b.await("#drops", "None")
	if got := b.text("#warnings"); got != "" {
		t.Errorf("there is a warning already: %s", got)
	}

	t.Log("rates rise")
	for _, minute := range []int64{0, 1, 2, 3, 6, 7, 8, 12} {
		must(t, amounts.Write(ctx, amount{Key: markup, Value: 10 + minute*minute, Time: nine.Add(time.Duration(minute) * time.Minute)}))
	}
	written, flowing := 8, regexp.MustCompile(`^Records in [\d.]*[1-9][\d.]*/s .*Materialize [\d.]*[1-9][\d.]*/s`)
	kafkatest.WaitFor(t, "rates above 0", func() bool {
		must(t, notes.Write(ctx, note{Key: "steady"}))
		written++
		return flowing.MatchString(b.text(".tile:first-child, .node"))
	})
	b.await("#totals", fmt.Sprintf("Records in %d ", written))
	b.press(".node:nth-of-type(2)", kb.Enter)
	b.await("#operator", "store minutes · sub-topology 0 · 8 records")
	b.await("#tasks tbody", `amounts 0 [\d,.]+ d`)

	t.Log("a windowed key")
	b.lookUp("minutes", markup)
	b.await("#values summary", "^8 windows of “"+markup+"”$")
	b.choose("#field", "Sum")
	b.await("#readout", "2026-06-01 09:12:00 – 09:13:00 UTC 154$")
	b.press("#plot", kb.ArrowLeft)
	b.await("#readout", "09:08:00 – 09:09:00 UTC 74$")
	if rising := b.eval[int](`[...document.querySelectorAll(".point")].filter((p, i, all) =>
		i > 0 && p.cx.baseVal.value > all[i-1].cx.baseVal.value && p.cy.baseVal.value < all[i-1].cy.baseVal.value).length`); rising != 7 {
		t.Errorf("%d points lie above and to the right of the one before, want 7", rising)
	}
	b.press("#plot", kb.Escape)
	b.do(chromedp.Reload())
	b.await("#readout", "UTC 154$")
	b.choose("#from", "2026-06-01T09:06")
	b.lookUp("minutes", markup)
	b.await("#values summary", "^4 windows")
	b.choose("#from", "")

	t.Log("sessions")
	b.lookUp("visits", markup)
	b.await("#values summary", "^3 sessions")
	b.press("#plot", kb.Home)
	b.await("#readout", "09:00:00 – 09:03:00 UTC 4$")
	b.photograph("sessions")

	t.Log("a drop, and a plain key that no float can hold")
	b.lookUp("latest", markup)
	b.await("#readout", "UTC 154$")
	must(t, amounts.Write(ctx, amount{Key: markup, Value: 1<<63 - 1, Time: nine}))
	b.await("#drops", `^late .* Aggregate "minutes" at browser/live_test.go:\d+ 1 from `+amounts.Name()+` partition \d, last at offset 8 1$`)
	b.await("#values tbody", "9223372036854775807 .* 154$")
	b.press("#plot", kb.End)
	b.await("#readout", "UTC 9223372036854775807$")

	t.Log("a warning, and markup in a value")
	must(t, notes.Write(ctx, note{Key: markup, Value: markup}))
	var misplaced []note
	for n := range 50 {
		misplaced = append(misplaced, note{Key: fmt.Sprint("key-", n)})
	}
	must(t, notes.WithStreamPartitioner(firstPartition{}).Write(ctx, misplaced...))
	b.await("#warnings", notes.Name()+".* will not be co-partitioned")
	b.lookUp("notes", markup)
	b.await("#values .value", regexp.QuoteMeta(markup))
	if b.count("#injected") > 0 {
		t.Error("a key or a value became an element")
	}
	b.expectQuiet()

	t.Log("an absent key")
	b.lookUp("notes", "absent")
	b.await("#lookup-message, #result", `^store "notes" has nothing for this key$`)
	b.expectQuiet("404")

	t.Log("a narrow, dark screen")
	b.lookUp("minutes", markup)
	b.await("#readout", "UTC 154$")
	b.darken()
	b.photograph("dark")
	b.do(chromedp.EmulateViewport(375, 700))
	kafkatest.WaitFor(t, "the page to fit", func() bool { return b.eval[bool]("document.documentElement.scrollWidth <= 375") })
	b.photograph("narrow")

	t.Log("a stopped instance, and then none")
	stop()
	b.await("#state, #outage, .tile:first-child", "^stopped The instance has stopped.* Records in –$")
	b.server.Close()
	b.await("#state, #outage", "^unreachable The instance does not answer. The figures below are from")
	b.await("#lookup-message, #result", "^The instance does not answer.$")
}
