//go:build browser

package browser

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest/connect"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/plugin/console"
	freshetprom "github.com/freshet-go/freshet/plugin/prometheus"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
)

var (
	amounts = consumed.With(serde.String(), serde.Int64())
	nine    = time.Date(2026, time.June, 1, 9, 0, 0, 0, time.UTC)
)

// site is an application on some brokers, with an input of two partitions and an output.
type site struct {
	*testing.T
	id      string
	brokers []string
	client  *topic.Client
	in, out topic.Topic[string, int64]
}

func newSite(t *testing.T, brokers []string) *site {
	s := &site{T: t, id: kafkatest.Name(t, "app"), brokers: brokers, client: connect.Topics(t, brokers)}
	s.in, s.out = s.newTopic("in", 2), s.newTopic("out", 2)
	return s
}

func (s *site) newTopic(role string, partitions int32) topic.Topic[string, int64] {
	created := s.client.Topic(kafkatest.Name(s, role), serde.String(), serde.Int64())
	must(s.T, created.Create(s.Context(), topic.Settings{Partitions: partitions, Retention: topic.Forever}))
	return created
}

// write puts records on one partition of the input, whatever their keys.
func (s *site) write(partition int32, records ...amount) {
	to := partitioner.Func[string, int64](func(string, amount, int32) partitioner.Choice { return partitioner.One(partition) })
	must(s.T, s.in.WithStreamPartitioner(to).Write(s.Context(), records...))
}

// instance is one that runs, with its console at /, its metrics, its probe and its queries.
type instance struct {
	*engine.App
	http.Handler
	log     *kafkatest.Buffer
	queries *httptest.Server
	stop    func()
}

func (s *site) start(define func(*stream.Builder), configure ...func(*engine.Config)) *instance {
	builder := stream.NewBuilder()
	define(builder)
	topology, err := builder.Build()
	must(s.T, err)
	in := &instance{log: new(kafkatest.Buffer), queries: httptest.NewUnstartedServer(nil)}
	cfg := engine.Config{
		ApplicationID: s.id, Brokers: s.brokers, StateDir: s.TempDir(), Workers: 2, Logger: slog.New(slog.NewTextHandler(in.log, nil)),
		QueryURL: "http://" + in.queries.Listener.Addr().String() + "/", ShutdownTimeout: 5 * time.Second,
	}
	cfg.Connection.ClientID = s.id
	for _, change := range configure {
		change(&cfg)
	}
	in.App, err = engine.New(topology, cfg)
	must(s.T, err)
	in.queries.Config.Handler, err = in.QueryHandler(engine.QueryConfig{})
	must(s.T, err)
	in.queries.Start()
	s.Cleanup(in.queries.Close)
	page, err := console.New(in.App, console.Config{})
	must(s.T, err)
	registry := prometheus.NewRegistry()
	registry.MustRegister(freshetprom.NewCollector(in.App))
	mux := http.NewServeMux()
	mux.Handle("/", page)
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/readyz", in.ReadinessHandler())
	in.Handler = mux

	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := in.Run(ctx); err != nil && ctx.Err() == nil {
			s.Error(err)
		}
	})
	in.stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(func() {
		in.stop()
		if s.Failed() {
			s.Logf("an instance's log:\n%s", in.log)
		}
	})
	return in
}

func (in *instance) get(path string) string {
	response := httptest.NewRecorder()
	in.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response.Body.String()
}

func (s *site) show(in *instance) *tab {
	b := newTab(s.T, in)
	b.open("/")
	return b
}
