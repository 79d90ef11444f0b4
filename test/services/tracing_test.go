//go:build kafka && linux

package services

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	freshetotel "github.com/freshet-go/freshet/plugin/otel"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// tracedService returns a call to an HTTP server, which has a span for each request and answers with its path.
func tracedService(t *testing.T, tracer trace.Tracer) func(context.Context, string, string) (string, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, span := tracer.Start(propagation.TraceContext{}.Extract(req.Context(), propagation.HeaderCarrier(req.Header)), "serve "+req.URL.Path)
		span.End()
		_, _ = io.WriteString(w, req.URL.Path)
	}))
	t.Cleanup(server.Close)
	return func(ctx context.Context, _, value string) (string, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/"+value, nil)
		if err != nil {
			return "", err
		}
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
		resp, err := server.Client().Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}
}

func traceparentOf(span trace.SpanContext) string {
	return fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())
}

func TestATraceCrossesARepartitionAndReachesAnHTTPCall(t *testing.T) {
	const orders = 100
	r := newCallsRig(t)
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	tracer := provider.Tracer("test")
	name := kafkatest.Name(t, "traced")
	in, out := r.create(name+"-in"), r.create(name+"-out")

	var input []record.Record[string, string]
	for n := range orders {
		_, span := tracer.Start(t.Context(), fmt.Sprint("send /", n))
		span.End()
		headers := record.Headers{{Key: "traceparent", Value: []byte(traceparentOf(span.SpanContext()))}}
		input = append(input, record.Record[string, string]{Key: fmt.Sprint("order-", n), Value: fmt.Sprint(n), Headers: headers})
	}
	r.check(in.Write(t.Context(), input...))

	b := stream.NewBuilder()
	b.SetTracer(freshetotel.NewTracer(provider))
	b.Stream(in.Name(), consumed.With(serde.String(), serde.String())).
		SelectKey(func(_, value string) string { return "customer-" + value[:1] }).
		Repartition("customers").
		MapValuesConcurrently(tracedService(t, tracer), 8, time.Minute).
		To(out.Name())
	topology, err := b.Build()
	r.check(err)
	app, err := engine.New(topology, engine.Config{ApplicationID: name, Brokers: r.brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	r.check(err)
	r.check(app.RunToEnd(t.Context(), engine.End{}))

	byID, byName := map[trace.SpanID]tracetest.SpanStub{}, map[string]tracetest.SpanStub{}
	for _, span := range exporter.GetSpans() {
		byID[span.SpanContext.SpanID()], byName[span.Name] = span, span
	}
	results := 0
	for result, err := range out.Read(t.Context()) {
		r.check(err)
		results++
		served := byName["serve "+result.Value]
		var path []string
		for span, found := served, true; found && span.SpanContext.TraceID() == served.SpanContext.TraceID(); span, found = byID[span.Parent.SpanID()] {
			path = append(path, span.Name)
		}
		want := []string{"serve " + result.Value, "process " + name + "-customers-repartition", "process " + in.Name(), "send " + result.Value}
		if !slices.Equal(path, want) {
			t.Fatalf("from the server up, the trace is %q, want %q", path, want)
		}
		if got, _ := result.Headers.Last("traceparent"); string(got) != traceparentOf(served.Parent) {
			t.Fatalf("the result names the span %s, want %s", got, traceparentOf(served.Parent))
		}
	}
	if results != orders {
		t.Errorf("there are %d results", results)
	}
}
