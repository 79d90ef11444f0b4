//go:build !quick

package freshetprom

import (
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest/connect"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
	"github.com/freshet-go/freshet/window"
)

const shipped = "../../deploy/monitoring/"

// promtool gives it a document, as JSON is YAML too.
func promtool(t *testing.T, document any, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("it needs Prometheus's promtool")
	}
	text, err := json.Marshal(document)
	must(t, err)
	path := filepath.Join(t.TempDir(), "document.yaml")
	must(t, os.WriteFile(path, text, 0o600))
	if printed, err := exec.CommandContext(t.Context(), "promtool", append(args, path)...).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, printed)
	}
}

// expectAlerts checks which alerts fire at some time in an hour of series, which are in promtool's notation with a sample a minute.
func expectAlerts(t *testing.T, series map[string]string, want ...string) {
	t.Helper()
	type object = map[string]any
	rules, err := filepath.Abs(shipped + "alerts.yaml")
	must(t, err)
	var inputs, fired []object
	for name, values := range series {
		inputs = append(inputs, object{"series": name, "values": values})
	}
	for _, name := range want {
		fired = append(fired, object{"labels": fmt.Sprintf("{alertname=%q}", name), "value": 1})
	}
	check := object{"expr": `group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))`, "eval_time": "59m", "exp_samples": fired}
	promtool(t, object{"rule_files": []string{rules}, "tests": []object{{"interval": "1m", "input_series": inputs, "promql_expr_test": []object{check}}}}, "test", "rules")
}

func TestEachAlertFiresForItsTroubleAndNotForItsLookalike(t *testing.T) {
	const late = `freshet_operator_records_dropped_total{kept="false",reason="late"}`
	for _, c := range []struct{ alert, series, trouble, lookalike string }{
		{"FreshetStalled", `freshet_stalled{cause="kafka"}`, "0x5 1x5 0x50", "0x5 1 0x54"},
		{"FreshetRolloutUnfinished", `freshet_stalled{cause="rollout"}`, "1x60", "1x10 0x50"},
		{"FreshetNotRunning", `freshet_state{state="running"}`, "0x60", "0x5 1x55"},
		{"FreshetFallingBehind", `freshet_input_lag_offsets{application="a"}`, "0+50000x60", "9000000-100000x60"},
		{"FreshetLosingRecords", late, "_x20 1x40", "_x60"},
		{"FreshetKeysMisplaced", "freshet_keys_misplaced_total", "0x5 3x55", "0x60"},
		{"FreshetRebalancing", "freshet_rebalances_total", "0+3x60", "0+4x8 32x52"},
	} {
		t.Run(c.alert, func(t *testing.T) {
			expectAlerts(t, map[string]string{c.series: c.trouble}, c.alert)
			expectAlerts(t, map[string]string{c.series: c.lookalike})
		})
	}
	commits := func(quick string) map[string]string {
		const bucket = "freshet_commit_duration_seconds_bucket"
		return map[string]string{bucket + `{le="2.5"}`: quick, bucket + `{le="10"}`: "0+60x60", bucket + `{le="+Inf"}`: "0+60x60"}
	}
	expectAlerts(t, commits("0+10x60"), "FreshetSlowCommits")
	expectAlerts(t, commits("0+59x60"))
}

func TestNoAlertFiresForAJobWhoseOperatorsDropRecordsByDesign(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	client := connect.Topics(t, brokers)
	in := client.Topic(kafkatest.Name(t, "in"), serde.String(), serde.String())
	rows := client.Topic(kafkatest.Name(t, "rows"), serde.String(), serde.String())
	must(t, in.Create(t.Context(), topic.Settings{Partitions: 1, Retention: topic.Forever}))
	must(t, rows.Create(t.Context(), topic.Settings{Partitions: 1}))
	for _, second := range []int64{100, 200, 150} {
		must(t, in.Write(t.Context(), record.Record[string, string]{Key: "a", Value: "x", Time: time.Unix(second, 0)}))
	}
	b, texts := stream.NewBuilder(), consumed.With(serde.String(), serde.String())
	clicks := b.Stream(in.Name(), texts)
	clicks.GroupByKey().WindowedBySession(window.Session(time.Minute).Grace(time.Hour)).Count("visits").ToStream().ForEach(func(window.Key[string], int64) {})
	clicks.DistinctByKey("first", time.Hour).JoinTable(b.Table(rows.Name(), texts, "rows"), func(a, _ string) string { return a }).ForEach(func(string, string) {})
	seconds := clicks.GroupByKey().WindowedBy(window.Tumbling(time.Second))
	seconds.Count("seconds")
	seconds.Late().ForEach(func(string, string) {})
	topology, err := b.Build()
	must(t, err)
	app, err := engine.New(topology, engine.Config{ApplicationID: kafkatest.Name(t, "app"), Brokers: brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	must(t, app.RunToEnd(t.Context(), engine.End{}))
	stats := app.Stats()
	if len(stats.Dropped) != 4 {
		t.Fatalf("it should have dropped a merged session's tombstone, a duplicate, a miss and a late record: %v", stats.Dropped)
	}

	// The job is taken to go on like that each minute.
	stats.State = engine.Running
	response := httptest.NewRecorder()
	registry := pedantic(newCollector(func() engine.Stats { return stats }))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	series := map[string]string{}
	for _, sample := range regexp.MustCompile(`(?m)^(freshet.*) (\S+)$`).FindAllStringSubmatch(response.Body.String(), -1) {
		series[sample[1]] = sample[2] + "x60"
		if strings.Contains(sample[1], "records_") {
			series[sample[1]] = "0+" + sample[2] + "x60"
		}
	}
	expectAlerts(t, series)
}

func TestTheShippedFilesUseMetricsThatExistInQueriesThatParse(t *testing.T) {
	families, err := pedantic(newCollector(busy)).Gather()
	must(t, err)
	var names []string
	for _, family := range families {
		names = append(names, family.GetName())
	}
	dashboardText, err := os.ReadFile(shipped + "dashboard.json")
	must(t, err)
	alertsText, err := os.ReadFile(shipped + "alerts.yaml")
	must(t, err)
	for _, name := range regexp.MustCompile(`freshet_\w+`).FindAllString(string(dashboardText)+string(alertsText), -1) {
		if !slices.Contains(names, strings.TrimSuffix(name, "_bucket")) {
			t.Errorf("%s does not exist", name)
		}
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(dashboardText, &dashboard, json.MatchCaseInsensitiveNames(true)))
	var rules []map[string]string
	for i, panel := range dashboard.Panels {
		rules = append(rules, map[string]string{"record": fmt.Sprint("panel", i), "expr": strings.ReplaceAll(panel.Targets[0].Expr, "$__rate_interval", "1m")})
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	promtool(t, map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}}, "check", "rules")
}
