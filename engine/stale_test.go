package engine_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
)

type staleAnswer struct {
	Value   int64 `json:"value"`
	StaleMs int64 `json:"staleMs"`
}

func TestAStandbyAnswersWhileTheOwnerIsAwayAndSaysHowStaleItIs(t *testing.T) {
	r := newRig(t, 1)
	cfg := func() engine.Config {
		cfg := r.config()
		cfg.Standbys = 1
		return cfg
	}
	owner := r.serve(r.summing(nil), cfg())
	owner.awaitTasks(1, 0)
	standby := r.serve(r.summing(nil), cfg())
	standby.awaitTasks(0, 1)

	// The third instance has no copy, and loses its way to the owner.
	var ownerIsAway atomic.Bool
	third := r.newApp(r.summing(nil), cfg())
	bystander := r.serveOn(httptest.NewUnstartedServer(nil), third, &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if ownerIsAway.Load() && strings.Contains(owner.url, addr+"/") {
			return nil, errors.New("no route")
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}})
	ask := func(path string) (status int, got staleAnswer) {
		status, body := bystander.get(path)
		r.check(json.Unmarshal([]byte(body), &got))
		return status, got
	}
	r.send(1, 3)
	bystander.awaitValue("sums", key(0), 3)
	if _, got := ask("sums?stale=true&key=" + key(0)); got != (staleAnswer{Value: 3}) {
		t.Errorf("with the owner there, got %+v", got)
	}

	ownerIsAway.Store(true)
	if status, _ := ask("sums?key=" + key(0)); status != http.StatusServiceUnavailable {
		t.Errorf("a query that has not asked for a standby got %d", status)
	}
	kafkatest.WaitFor(t, "the standby's answer", func() bool {
		status, got := ask("sums?stale=true&key=" + key(0))
		if status == http.StatusOK && got.StaleMs == 0 {
			t.Fatalf("%+v does not say that it is stale", got)
		}
		return got.Value == 3
	})
	if status, got := ask("sums?stale=true&key=absent"); status != http.StatusNotFound || got.StaleMs == 0 {
		t.Errorf("an absent key got %d %+v", status, got)
	}

	// An answer has all that was committed as long ago as it says.
	for sum := int64(4); sum < 20; sum++ {
		r.send(1, 1)
		owner.awaitValue("sums", key(0), sum)
		committedBy := time.Now()
		kafkatest.WaitFor(t, "the standby to catch up", func() bool {
			var value int64
			var stale time.Duration
			asked := time.Now()
			for _, app := range []*engine.App{standby.App, third} { // the copy may have moved
				if got, _, age, err := must(app.Store[string, int64]("sums")).GetStale(r.ctx, key(0)); err == nil {
					value, stale = got, age
				}
			}
			if stale > 0 && value < sum && asked.Add(-stale).After(committedBy.Add(time.Millisecond)) {
				t.Fatalf("%d is said to be %v old, but %d was committed %v ago", value, stale, sum, asked.Sub(committedBy))
			}
			return value == sum
		})
	}
	if _, _, stale, err := must(owner.Store[string, int64]("sums")).GetStale(r.ctx, key(0)); stale != 0 || err != nil {
		t.Errorf("the owner's own answer is %v old: %v", stale, err)
	}
}
