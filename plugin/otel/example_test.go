package freshetotel_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/freshet-go/freshet/consumed"
	freshetotel "github.com/freshet-go/freshet/plugin/otel"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
)

func ExampleNewTracer() {
	provider := sdktrace.NewTracerProvider() // give it an exporter, with WithBatcher
	geocode := func(ctx context.Context, _, position string) (string, error) {
		fmt.Println("the call is in trace", trace.SpanContextFromContext(ctx).TraceID())
		return "near " + position, nil
	}

	b := stream.NewBuilder()
	b.SetTracer(freshetotel.NewTracer(provider))
	b.Stream("positions", consumed.With(serde.String(), serde.String())).
		MapValuesConcurrently(geocode, 200, 5*time.Second).
		To("places")

	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	driver, err := streamtest.New(topology, streamtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	driver.Input("positions", serde.String(), serde.String()).PipeRecord(record.Record[string, string]{
		Key: "van", Value: "Leeds",
		Headers: record.Headers{{Key: "traceparent", Value: []byte("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")}},
	})
	// Output: the call is in trace 4bf92f3577b34da6a3ce929d0e0e4736
}
