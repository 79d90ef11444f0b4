package freshetprom

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest/connect"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// busy has every metric, and no two figures alike.
func busy() engine.Stats {
	return engine.Stats{
		ApplicationID: "app", State: engine.Restoring,
		Processed: 11, Written: 12, Retried: 13, Misplaced: 14, CacheHits: 15, CacheMisses: 16, Aborts: 17, Rebalances: 18, Restored: 19,
		Dropped: map[record.DropReason]int64{record.DropLate: 20}, Warnings: []engine.Warning{{Message: "one"}, {Message: "two"}},
		Commits: engine.Latency{Count: 5, Total: 1500 * time.Millisecond, Buckets: []engine.Bucket{{UpTo: 10 * time.Millisecond, Count: 3}}},
		Stalls:  []engine.Stall{{Cause: engine.StallQuota}},
		Operators: []engine.OperatorStats{
			{Kind: "Count", Name: "n", Site: "a.go:1", Drops: []engine.DropStats{{Reason: record.DropLate, Topic: "in", Partition: 1, Records: 12}}},
			{Kind: "Count", Name: "n", Site: "a.go:1", Drops: []engine.DropStats{{Reason: record.DropLate, Topic: "in", Partition: 1, Records: 8}}},
		},
		Restores: []engine.RestoreProgress{{Store: "s", Partition: 2, From: 100, Next: 130, End: 200}},
		Tasks: []engine.TaskStats{
			{Partition: 1, Ready: true, Inputs: []engine.InputStats{{Topic: "in", Lag: 21, EventTime: time.UnixMilli(22_500), Delay: 250 * time.Millisecond}}},
			{Partition: 2, Inputs: []engine.InputStats{{Topic: "in", Lag: 23}}},
			{Subtopology: 1, Partition: 3, Standby: true, Lag: 24, Inputs: []engine.InputStats{{Topic: "other"}}},
		},
	}
}

func pedantic(collectors ...prometheus.Collector) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	return registry
}

// samples scrapes one application's lines, less the prefix and the label that they share.
func samples(t *testing.T, registry *prometheus.Registry, application string) (lines []string) {
	t.Helper()
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	if response.Code != http.StatusOK {
		t.Fatal(response.Body)
	}
	label := fmt.Sprintf("application=%q", application)
	shorten := strings.NewReplacer("freshet_", "", "{"+label+"}", "", label+",", "", `"`, "", "\n", "")
	for line := range strings.Lines(response.Body.String()) {
		if strings.Contains(line, label) {
			lines = append(lines, shorten.Replace(line))
		}
	}
	return lines
}

func TestEachFigureReachesItsMetric(t *testing.T) {
	want := strings.Split(`aborts_total 17
cache_hits_total 15
cache_misses_total 16
commit_duration_seconds_bucket{le=0.01} 3
commit_duration_seconds_bucket{le=+Inf} 5
commit_duration_seconds_sum 1.5
commit_duration_seconds_count 5
input_event_delay_seconds{partition=1,subtopology=0,topic=in} 0.25
input_event_timestamp_seconds{partition=1,subtopology=0,topic=in} 22.5
input_lag_offsets{partition=1,subtopology=0,topic=in} 21
input_lag_offsets{partition=2,subtopology=0,topic=in} 23
keys_misplaced_total 14
operator_records_dropped_total{kept=false,operator=Count n,partition=1,reason=late,site=a.go:1,topic=in} 20
rebalances_total 18
records_dropped_total{reason=dead-letter} 0
records_dropped_total{reason=duplicate} 0
records_dropped_total{reason=future} 0
records_dropped_total{reason=late} 20
records_dropped_total{reason=no-key} 0
records_dropped_total{reason=no-match} 0
records_dropped_total{reason=no-partition} 0
records_dropped_total{reason=no-value} 0
records_dropped_total{reason=partial} 0
records_dropped_total{reason=skipped} 0
records_processed_total 11
records_restored_total 19
records_retried_total 13
records_written_total 12
restore_remaining_offsets{partition=2,store=s} 70
restore_size_offsets{partition=2,store=s} 100
stalled{cause=callback} 0
stalled{cause=kafka} 0
stalled{cause=quota} 1
stalled{cause=rollout} 0
stalled{cause=service} 0
stalled{cause=watermark} 0
standby_lag_offsets{partition=3,subtopology=1} 24
state{state=created} 0
state{state=joining} 0
state{state=restoring} 1
state{state=running} 0
state{state=stopped} 0
state{state=stopping} 0
task_ready{partition=1,role=active,subtopology=0} 1
task_ready{partition=2,role=active,subtopology=0} 0
task_ready{partition=3,role=standby,subtopology=1} 0
warnings 2`, "\n")
	if diff := cmp.Diff(want, samples(t, pedantic(newCollector(busy)), "app")); diff != "" {
		t.Errorf("samples (-want +got):\n%s", diff)
	}
}

func TestMetricsFollowTheConventions(t *testing.T) {
	problems, err := testutil.CollectAndLint(newCollector(busy))
	if err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestManualListsEveryMetricAndNoOther(t *testing.T) {
	c := newCollector(busy)
	families, err := pedantic(c).Gather()
	must(t, err)
	if len(families) != len(c.all) {
		t.Fatalf("busy gives %d of the %d metrics", len(families), len(c.all))
	}
	page, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)

	var names []string
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel()[1:] { // the first is the application
			labels = append(labels, label.GetName())
		}
		row := fmt.Sprintf("| `%s` | %s | %s | %s |",
			family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(labels, ", "), family.GetHelp())
		if !strings.Contains(string(page), row) {
			t.Errorf("the manual lacks the row\n%s", row)
		}
		names = append(names, family.GetName())
	}
	for _, name := range regexp.MustCompile(`freshet_\w+`).FindAllString(string(page), -1) {
		if !slices.Contains(names, strings.TrimSuffix(name, "_bucket")) {
			t.Errorf("the manual names %s, which does not exist", name)
		}
	}
}

func TestTwoApplicationsShareARegistry(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	client := connect.Topics(t, brokers)
	in := client.Topic(kafkatest.Name(t, "in"), serde.String(), serde.String())
	out := client.Topic(kafkatest.Name(t, "out"), serde.String(), serde.Int64())
	must(t, in.Create(t.Context(), topic.Settings{Partitions: 1}))
	must(t, out.Create(t.Context(), topic.Settings{Partitions: 1}))
	type click = record.Record[string, string]
	must(t, in.Write(t.Context(), click{Key: "a", Value: "x"}, click{Key: "a", Value: "y"}, click{NoKey: true, Value: "z"}))

	newApp := func(id string) *engine.App {
		b := stream.NewBuilder()
		b.Stream(in.Name(), consumed.With(serde.String(), serde.String())).GroupByKey().Count("counts").ToStream().To(out.Name())
		topology, err := b.Build()
		must(t, err)
		app, err := engine.New(topology, engine.Config{ApplicationID: id, Brokers: brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
		must(t, err)
		return app
	}
	id := kafkatest.Name(t, "app")
	app := newApp(id)
	registry := pedantic(NewCollector(app), NewCollector(newApp("idle")))
	expect := func(application string, want ...string) {
		t.Helper()
		got := samples(t, registry, application)
		for _, line := range want {
			if !slices.Contains(got, line) {
				t.Errorf("%q is not among %q", line, got)
			}
		}
	}

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := app.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	kafkatest.WaitFor(t, "the commit", func() bool {
		got := samples(t, registry, id)
		return slices.Contains(got, "records_processed_total 3") && slices.Contains(got, "state{state=running} 1") &&
			!slices.Contains(got, "commit_duration_seconds_count 0")
	})
	expect(id, "records_written_total 2", "records_dropped_total{reason=no-key} 1",
		"task_ready{partition=0,role=active,subtopology=0} 1", "input_lag_offsets{partition=0,subtopology=0,topic="+in.Name()+"} 0")
	expect("idle", "state{state=created} 1", "records_processed_total 0")

	stop()
	running.Wait()
	expect(id, "state{state=stopped} 1", "records_processed_total 3")
}
