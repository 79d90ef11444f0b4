//go:build browser

package browser

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

func (b *tab) lookUp(store, key string) {
	b.choose("#store", store)
	b.choose("#key", "")
	b.press("#key", key+kb.Enter)
}

func TestSeveralInputsAndStoresAreRestoredAndLookedUpAcrossInstances(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	prices := s.newTopic("prices", 2)
	define := func(b *stream.Builder) {
		priced := b.Stream(s.in.Name(), amounts).JoinTable(b.Table(prices.Name(), amounts, "prices"), func(n, price int64) int64 { return n * price })
		priced.WithValueSerde(serde.Int64()).GroupByKey().Reduce(func(a, b int64) int64 { return a + b }, "sales")
	}
	const keys = 8
	for n := range int64(keys) {
		must(t, prices.Write(t.Context(), amount{Key: fmt.Sprint("key-", n), Value: 100 + n, Time: nine}))
		must(t, s.in.Write(t.Context(), amount{Key: fmt.Sprint("key-", n), Value: 2, Time: nine.Add(time.Second)}))
	}
	first := s.start(define)
	kafkatest.WaitFor(t, "the input", func() bool { return first.Stats().Processed == 2*keys })
	first.stop()

	t.Log("a restore, held at its start")
	held, release := context.WithCancel(t.Context())
	defer release()
	withStandby := func(cfg *engine.Config) { cfg.Standbys = 1 }
	near := s.start(define, withStandby, func(cfg *engine.Config) { cfg.OnRestore = func(engine.RestoreProgress) { <-held.Done() } })
	b := s.show(near)
	b.await("#state, #tasks tbody", `^restoring 0_0 restoring \S+ \S+ 0 0 .* 0% 0_1 restoring .* 0%$`)
	b.await("#tasks .topics", s.in.Name()+".*"+prices.Name()+"|"+prices.Name()+".*"+s.in.Name())
	b.lookUp("sales", "key-0")
	b.await("#lookup-message", "starting, restoring or moving")
	b.photograph("restoring")
	release()
	b.await("#state, #tasks tbody", `^running 0_0 running .* \d+ records 0_1 running .* \d+ records$`)

	t.Log("a key of another instance")
	far := s.start(define, withStandby)
	b.await("#tasks tbody", `running .*standby [^,]|standby [^,].*running`)
	sales, err := near.Store[string, int64]("sales")
	must(t, err)
	var n int
	for ; n < keys; n++ {
		if owner, err := sales.Owner(t.Context(), fmt.Sprint("key-", n)); err == nil && !owner.Local {
			break
		}
	}
	b.lookUp("sales", fmt.Sprint("key-", n))
	b.await("#result-note, #values .value", fmt.Sprintf("^%d$", 2*(100+n)))

	t.Log("another store shows its own value")
	b.choose("#store", "prices")
	b.await("#result-note, #values .value", fmt.Sprintf("^%d$", 100+n))

	t.Log("the standby answers once the owner cannot be reached")
	far.queries.Close()
	b.await("#result-note, #values .value", fmt.Sprintf(`^A standby has answered.* It may lack the last [\d.]+ m?s. %d$`, 100+n))
	b.photograph("standby")
	b.expectQuiet("503")
}

func TestATaskThatIsFarBehindStandsOutAndComesFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	s.in = s.newTopic("wide", 24)
	s.write(20, make([]amount, 5000)...)
	later := amounts.WithDueTime(func(amount) time.Time { return time.Now().Add(time.Hour) })
	b := s.show(s.start(func(b *stream.Builder) { b.Stream(s.in.Name(), later).To(s.out.Name()) }))
	b.await("#tasks tbody", `^0_20 behind \S+ 5,000 .* 0_0 running .* 0_23 running`)
	if n := b.count(".behind"); n != 1 {
		t.Errorf("%d tasks stand out", n)
	}
	b.photograph("behind")
	b.expectFitsAPhone()
	b.expectQuiet()
}

// expectFitsAPhone checks that no cell is cut off, or must be scrolled to sideways.
func (b *tab) expectFitsAPhone() {
	b.do(chromedp.EmulateViewport(390, 800))
	kafkatest.WaitFor(b.t, "the page to fit", func() bool { return b.eval[bool]("document.documentElement.scrollWidth <= 390") })
	wide := b.eval[[]string](`[...document.querySelectorAll(".scroll")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText)`)
	if len(wide) > 0 {
		b.t.Errorf("these tables are cut off: %s", strings.Join(wide, "\n"))
	}
}
