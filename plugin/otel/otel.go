// Package freshetotel continues W3C trace context through a topology, with OpenTelemetry.
//
// Each record that a task reads gets a consumer span, the child of the one that its traceparent
// header names. Callbacks find that span in their context, and the record's results name it in theirs.
package freshetotel

import (
	"context"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
)

// NewTracer returns a tracer for the Builder's SetTracer. The provider samples and exports its
// spans, and is yours to shut down. For a nil provider it returns nil, which Build refuses.
func NewTracer(provider trace.TracerProvider) processor.Tracer {
	if provider == nil {
		return nil
	}
	return tracer{provider.Tracer("github.com/freshet-go/freshet/plugin/otel")}
}

type tracer struct{ spans trace.Tracer }

func (tracer) Extract(ctx context.Context, headers record.Headers) context.Context {
	// A record that names no trace starts its own, whatever span the application runs in.
	ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	return propagation.TraceContext{}.Extract(ctx, &carrier{headers})
}

// Start names the span and its attributes as OpenTelemetry's conventions for messaging do.
func (t tracer) Start(ctx context.Context) (context.Context, func(error)) {
	rec, _ := processor.RecordOf(ctx)
	ctx, span := t.spans.Start(ctx, "process "+rec.Topic, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String("messaging.system", "kafka"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", rec.Topic),
		attribute.String("messaging.destination.partition.id", strconv.Itoa(int(rec.Partition))),
		attribute.Int64("messaging.kafka.offset", rec.Offset),
	))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

func (tracer) Inject(ctx context.Context, headers record.Headers) record.Headers {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return headers
	}
	// The state of an earlier span must not stay beside a new parent that has none.
	out := &carrier{headers.Without("tracestate")}
	propagation.TraceContext{}.Inject(ctx, out)
	return out.headers
}

// carrier shows headers to a propagator.
type carrier struct{ headers record.Headers }

func (c *carrier) Get(key string) string {
	value, _ := c.headers.Last(key)
	return string(value)
}

func (c *carrier) Set(key, value string) { c.headers = c.headers.Without(key).With(key, []byte(value)) }

func (c *carrier) Keys() []string {
	keys := make([]string, len(c.headers))
	for i, header := range c.headers {
		keys[i] = header.Key
	}
	return keys
}
