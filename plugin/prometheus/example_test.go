package freshetprom_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	freshetprom "github.com/freshet-go/freshet/plugin/prometheus"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

func ExampleNewCollector() {
	b := stream.NewBuilder()
	b.Stream("clicks", consumed.With(serde.String(), serde.String())).GroupByKey().Count("counts")
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	app, err := engine.New(topology, engine.Config{ApplicationID: "clicks", Brokers: []string{"127.0.0.1:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()

	registry := prometheus.NewRegistry()
	registry.MustRegister(freshetprom.NewCollector(app))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.Contains(line, `state="created"`) {
			fmt.Print(line)
		}
	}
	// Output: freshet_state{application="clicks",state="created"} 1
}
