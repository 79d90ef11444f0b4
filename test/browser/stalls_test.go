//go:build browser

package browser

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

var raisedCauses = regexp.MustCompile(`(?m)^freshet_stalled\{.*cause="(\w+)"\} 1$`)

func (in *instance) stalledBy() (causes string) {
	for _, found := range raisedCauses.FindAllStringSubmatch(in.get("/metrics"), -1) {
		causes += found[1]
	}
	return causes
}

// expectStall follows what has just caused one, and checks that it alone shows in the metric, the page, the probe and the log.
func (s *site) expectStall(in *instance, b *tab, cause engine.StallCause, page string) {
	s.Helper()
	began := time.Now()
	kafkatest.WaitFor(s, "a stall", func() bool { return in.stalledBy() != "" })
	s.Logf("the metric rose after %v", time.Since(began).Round(100*time.Millisecond))
	if got := in.stalledBy(); got != string(cause) {
		s.Fatalf("it is stalled by %s: %v", got, in.Stats().Stalls)
	}
	b.await("#state, #stalls", "^stalled "+page)
	b.photograph("stalled-" + string(cause))
	if got := in.get("/readyz"); !strings.Contains(got, "\nstalled by "+string(cause)) {
		s.Errorf("the probe says %q", got)
	}
	kafkatest.WaitFor(s, "the log", func() bool { return strings.Contains(in.log.String(), "cause="+string(cause)) })
}

func (s *site) expectRecovery(in *instance, b *tab) {
	s.Helper()
	kafkatest.WaitFor(s, "the stall to end", func() bool { return in.stalledBy() == "" })
	b.await("#state, #stalls", "^running$")
	b.expectQuiet()
}

func (s *site) copying(b *stream.Builder) { b.Stream(s.in.Name(), amounts).To(s.out.Name()) }

func TestAnOutageOfKafkaShowsAndItsStaleFiguresSaySo(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.StartCluster(t, kafkatest.ClusterConfig{})
	s := newSite(t, cluster.Addrs())
	in := s.start(s.copying)
	b := s.show(in)
	s.write(0, amount{Key: "a"})
	b.await("#state, #totals", "^running Records in 1 ")

	cluster.Kill(0)
	s.expectStall(in, b, engine.StallKafka, `Waiting for Kafka for \d+ s .*broker 127.0.0.1`)
	b.await(".tile:nth-child(n+4):nth-child(-n+5)", "^Lag unknown Event-time delay unknown$")
	b.await("#tasks tbody", `^0_0 cut off .* 0 \([\d.]+ s ago\)`)

	must(t, cluster.Start(0))
	s.write(0, amount{Key: "a"})
	s.expectRecovery(in, b)
	b.await("#totals", "^Records in 2 ")
}

func TestAQuotaShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.RealBrokers(t))
	admin, err := sarama.NewClusterAdmin(s.brokers, nil)
	must(t, err)
	defer admin.Close()
	entity := []sarama.QuotaEntityComponent{{EntityType: sarama.QuotaEntityClientID, MatchType: sarama.QuotaMatchExact, Name: s.id}}
	must(t, admin.AlterClientQuotas(entity, sarama.ClientQuotasOp{Key: "producer_byte_rate", Value: 20 << 10}, false))
	in := s.start(s.copying)
	b := s.show(in)
	b.await("#state", "^running$")

	var backlog []amount
	for range 50_000 {
		backlog = append(backlog, amount{Key: fmt.Sprint(rand.Uint64()), Value: rand.Int64()})
	}
	s.write(0, backlog...)
	s.expectStall(in, b, engine.StallQuota, "Throttled by a quota .* producer_byte_rate")
	must(t, admin.AlterClientQuotas(entity, sarama.ClientQuotasOp{Key: "producer_byte_rate", Remove: true}, false))
	s.expectRecovery(in, b)
}

func TestAServiceThatIsDownShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	var up atomic.Bool
	in := s.start(func(b *stream.Builder) {
		b.Stream(s.in.Name(), amounts).TryForEach(func(context.Context, string, int64) error {
			if up.Load() {
				return nil
			}
			return fmt.Errorf("the registry is down: %w", serde.ErrUnavailable)
		})
	})
	b := s.show(in)
	b.await("#state", "^running$")
	s.write(1, amount{Key: "a"})
	s.expectStall(in, b, engine.StallService, "Waiting for a service .* partition 1 .*the registry is down")
	up.Store(true)
	s.expectRecovery(in, b)
}

func TestACallbackThatDoesNotReturnShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	held, release := context.WithCancel(t.Context())
	defer release()
	in := s.start(func(b *stream.Builder) {
		b.Stream(s.in.Name(), amounts).Filter(func(string, int64) bool { return true }).Peek(func(string, int64) { <-held.Done() }).To(s.out.Name())
	})
	b := s.show(in)
	b.await("#state", "^running$")
	s.write(1, amount{Key: "a"})
	s.expectStall(in, b, engine.StallCallback, `Waiting for a callback .* Peek at browser/stalls_test.go:\d+ .* partition 1`)
	release()
	s.expectRecovery(in, b)
}

func TestASilentPartitionThatHoldsWindowsUpShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	minutes := window.Tumbling(time.Minute)
	in := s.start(func(b *stream.Builder) {
		b.Stream(s.in.Name(), amounts).GroupByKey().WindowedBy(minutes).EmitFinal().Count("by-sensor").ToStream().
			SelectKey(func(window.Key[string], int64) string { return "all" }).WithKeySerde(serde.String()).
			GroupByKey().WindowedBy(minutes).EmitFinal().Count("overall").ToStream().
			SelectKey(func(key window.Key[string], _ int64) string { return key.Key }).To(s.out.Name(), produced.With(serde.String(), serde.Int64()))
	})
	b := s.show(in)
	s.write(1, amount{Key: "silent", Time: nine})
	b.await("#clocks tbody", "Count by-sensor 1 2026-06-01 09:00:00 Its next result comes when the clock reaches 2026-06-01 09:01:00, 1 min on.")

	for minute := range 5 {
		s.write(0, amount{Key: "live", Time: nine.Add(time.Duration(minute) * time.Minute)})
	}
	s.expectStall(in, b, engine.StallWatermark, `Event time is held back .*"overall" .* the task of partition 1 that writes topic`)
	b.await("#clocks tbody", `^Count overall \d 2026-06-01 09:00:00 A result is due at 2026-06-01 09:01:00, and waits. .* held back by the task of partition 1`)
	s.write(1, amount{Key: "silent", Time: nine.Add(4 * time.Minute)})
	s.expectRecovery(in, b)
}

func TestANewVersionThatWaitsForTheOldOneShows(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Brokers(t))
	old := s.start(s.copying)
	must(t, old.WaitUntilRunning(t.Context()))
	more := s.newTopic("more", 2)
	in := s.start(func(b *stream.Builder) {
		s.copying(b)
		b.Stream(more.Name(), amounts).To(s.out.Name())
	})
	b := s.show(in)
	s.expectStall(in, b, engine.StallRollout, "Waiting for a rollout .* other inputs or stores")
	old.stop()
	s.expectRecovery(in, b)
	b.await("#tasks tbody", "1_1 running")
}
