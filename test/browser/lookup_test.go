//go:build browser

package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// minutesOfOneKey shows a store in which "k" has the windows from 09:00 to 09:04. The last is open.
func minutesOfOneKey(t *testing.T) (*site, *tab) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	for minute := range int64(4) {
		must(t, s.in.Write(t.Context(), amount{Key: "k", Value: 10 + minute, Time: nine.Add(time.Duration(minute) * time.Minute)}))
	}
	b := s.show(s.start(func(b *stream.Builder) {
		b.Stream(s.in.Name(), amounts).GroupByKey().WindowedBy(window.Tumbling(time.Minute)).
			Reduce(func(a, b int64) int64 { return a + b }, materialized.As("minutes", serde.Int64()).KeepAfterClose(time.Hour))
	}))
	b.await("#totals", "^Records in 4 ")
	return s, b
}

func (b *tab) follow(fragment string) { b.eval[string](fmt.Sprintf("location.hash = %q", fragment)) }

func TestALookupSaysWhatItHasMadeOfItsLinkAndTimes(t *testing.T) {
	_, b := minutesOfOneKey(t)
	const key = "store=minutes&key=k"
	for _, c := range [][2]string{
		{key, `^4 windows`},
		{key + "&to=2026-06-01T09:02:00Z", `^2 windows`},
		{key + "&from=2026-06-01T11:01:00+02:00", `^3 windows`},
		{key + "&from=2026-06-01T09:00:30Z&to=2026-06-01T09:00:31Z", `^1 window of`},
		{key + "&from=2026-06-01T09:02Z&to=2026-06-01T09:01Z", `^From is after To`},
		{key + "&from=2026-06-02", `^None of this key's windows is between From and To. It has 4, from 2026-06-01 09:00:00 to 2026-06-01 09:04:00 UTC.$`},
		{"store=minutes&key=other&from=2026-06-02", `^The store has no windows for this key, at any time.$`},
		{key + "&from=yesterday", `^The link's from, “yesterday”, is not a time`},
		{"store=hours&key=k", `^The link names the store “hours”, which is not served here`},
		{key + "&field=mean", `^The values have no number “mean”, so the plot is of “value”. 4 windows`},
	} {
		b.follow(c[0])
		b.await("#lookup-message, #result-note, #values summary", c[1])
	}

	t.Log("only the last window is open")
	b.await("#readout", "^open 2026-06-01 09:03:00 – 09:04:00 UTC 13$")
	b.eval[bool](`document.querySelector("#values").open = true`)
	b.await("#values tbody", `^2026-06-01 09:03:00 – 09:04:00 open 13 2026-06-01 09:02:00 – 09:03:00 12 `)
	if n := b.count(".point.open"); n != 1 {
		t.Errorf("%d points are drawn as open", n)
	}

	t.Log("the form takes seconds")
	b.choose("#to", "2026-06-01T09:01:01")
	b.lookUp("minutes", "k")
	b.await("#values summary", "^2 windows")
	b.choose("#to", "")
	b.lookUp("minutes", "k")
	b.await("#values summary", "^4 windows")
	b.photograph("open")
	b.expectFitsAPhone()
	b.photograph("phone")
	b.expectQuiet("404")
}

func TestAPinnedPointASelectionTheHistoryAndTheFocusAreKept(t *testing.T) {
	s, b := minutesOfOneKey(t)
	b.lookUp("minutes", "k")
	b.await("#readout", "UTC 13$")
	b.press("#plot", kb.Home+kb.ArrowRight)
	b.await("#readout", "^pinned .* UTC 11$")
	if link := b.eval[string]("location.hash"); !strings.Contains(link, "at=2026-06-01T09%3A01") {
		t.Errorf("the link is %s", link)
	}
	b.do(chromedp.Reload())
	b.await("#readout", "^pinned .* UTC 11$")

	b.eval[bool](`document.querySelector("#values").open = true, getSelection().selectAllChildren(document.querySelector("#values .value")), true`)
	must(t, s.in.Write(t.Context(), amount{Key: "k", Value: 14, Time: nine.Add(4 * time.Minute)}))
	b.await("#values summary", "^5 windows")
	if selected := b.eval[string]("getSelection().toString()"); selected != "13" {
		t.Errorf("the selection is now %q", selected)
	}

	b.press("#key", "ey"+kb.Enter)
	b.await("#lookup-message", "nothing for this key")
	b.eval[bool]("history.back(), true")
	b.await("#readout", "^pinned .* UTC 11$")

	b.press(".node:nth-of-type(2)", kb.Enter)
	b.await("#operator", `^Reduce "minutes" at browser/lookup_test.go:\d+ Combines each key's values`)
	b.eval[bool](`document.activeElement.dataset.old = true`)
	b.do(chromedp.EmulateViewport(700, 900))
	kafkatest.WaitFor(t, "the graph to be drawn again", func() bool { return b.count("[data-old]") == 0 })
	if n := b.count(`.node:nth-of-type(2):focus[aria-pressed="true"]`); n != 1 {
		t.Error("the operator has lost the focus")
	}
	b.expectQuiet("404")
}
