package freshetotel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/freshet-go/freshet/consumed"
	freshetotel "github.com/freshet-go/freshet/plugin/otel"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

type (
	texts   = stream.Stream[string, string]
	rec     = record.Record[string, string]
	service = func(context.Context, string, string) (string, error)
)

var text = serde.String()

type rig struct {
	*testing.T
	*streamtest.Driver
	spans *tracetest.SpanRecorder
}

func start(t *testing.T, policy processor.ErrorPolicy, define func(texts)) *rig {
	spans := tracetest.NewSpanRecorder()
	b := stream.NewBuilder()
	b.SetTracer(freshetotel.NewTracer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	b.SetErrorPolicy(policy)
	define(b.Stream("in", consumed.With(text, text)))
	topology, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	driver, err := streamtest.New(topology, streamtest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t, driver, spans}
}

func traceID(n int) string { return fmt.Sprintf("%032x", n) }

func parent(n int, flags string) record.Header {
	return record.Header{Key: "traceparent", Value: []byte("00-" + traceID(n) + "-00f067aa0ba902b7-" + flags)}
}

func (r *rig) pipe(value string, second int64, headers ...record.Header) {
	r.Input("in", text, text).PipeRecord(rec{Key: value, Value: value, Time: time.Unix(second, 0), Headers: headers})
}

func (r *rig) read(topic string) []record.Located[string, string] {
	records, err := r.Output(topic, text, text).Read()
	if err != nil {
		r.Fatal(err)
	}
	return records
}

func header(headers record.Headers, key string) string {
	value, _ := headers.Last(key)
	return string(value)
}

func traceparent(span trace.SpanContext) string {
	return fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())
}

// inSpan answers with the span that it was called in.
func inSpan(ctx context.Context, _, _ string) (string, error) {
	return traceparent(trace.SpanContextFromContext(ctx)), nil
}

func inBothForms(t *testing.T, test func(t *testing.T, call func(texts, service) texts)) {
	t.Run("in turn", func(t *testing.T) { test(t, func(s texts, f service) texts { return s.TryMapValues(f) }) })
	t.Run("concurrent", func(t *testing.T) {
		test(t, func(s texts, f service) texts { return s.MapValuesConcurrently(f, 10, time.Minute) })
	})
}

func TestEachRecordsSpanReachesItsCallbackAndItsOutput(t *testing.T) {
	// It forwards no headers.
	bare := func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		return func(r rec) error { return c.Forward(rec{Key: r.Key, Value: r.Value}) }, nil
	}
	inBothForms(t, func(t *testing.T, call func(texts, service) texts) {
		r := start(t, processor.Fail(), func(in texts) {
			answers := call(in, inSpan)
			answers.To("out")
			answers.ProcessValues("bare", bare).To("bare")
		})
		r.Pause()
		r.pipe("a", 0, parent(1, "01"), record.Header{Key: "tracestate", Value: []byte("vendor=x")}, record.Header{Key: "tenant", Value: []byte("t")})
		r.pipe("b", 0, parent(2, "01"))
		r.pipe("c", 0, record.Header{Key: "traceparent", Value: []byte("malformed")}, record.Header{Key: "tracestate", Value: []byte("vendor=stale")})
		r.Resume()
		spans, out, bareOut := r.spans.Ended(), r.read("out"), r.read("bare")
		if len(spans) != 3 {
			t.Fatalf("%d spans have ended", len(spans))
		}
		for i, span := range spans {
			want := traceparent(span.SpanContext())
			if out[i].Value != want || header(out[i].Headers, "traceparent") != want || header(bareOut[i].Headers, "traceparent") != want {
				t.Errorf("span %s led to %v and %v", want, out[i], bareOut[i])
			}
			if continues := span.Parent().TraceID().String() == traceID(i+1); continues != (i < 2) {
				t.Errorf("span %d has the parent %v", i, span.Parent())
			}
			if span.Name() != "process in" || !slices.Contains(span.Attributes(), attribute.Int("messaging.kafka.offset", i)) {
				t.Errorf("span %d is %q with %v", i, span.Name(), span.Attributes())
			}
		}
		if got := out[0].Headers; len(got) != 3 || header(got, "tracestate") != "vendor=x" || header(got, "tenant") != "t" || len(out[2].Headers) != 1 {
			t.Errorf("the headers are %q and %q", got, out[2].Headers)
		}
	})
}

func TestAnUnsampledTraceGoesOnUnrecorded(t *testing.T) {
	r := start(t, processor.Fail(), func(in texts) { in.To("out") })
	r.pipe("a", 0, parent(1, "00"))
	got := header(r.read("out")[0].Headers, "traceparent")
	if !strings.Contains(got, traceID(1)) || !strings.HasSuffix(got, "-00") || len(r.spans.Ended()) > 0 {
		t.Errorf("the output names %q, and %d spans were recorded", got, len(r.spans.Ended()))
	}
}

func TestEachFailedAttemptIsASpanOfTheRecordsTrace(t *testing.T) {
	inBothForms(t, func(t *testing.T, call func(texts, service) texts) {
		r := start(t, processor.Retry(processor.FixedDelays(1, time.Second), processor.DeadLetter("dead")), func(in texts) {
			call(in, func(context.Context, string, string) (string, error) { panic("refused") }).To("out")
		})
		r.pipe("a", 0, parent(1, "01"))
		r.AdvanceWallClock(time.Second)
		if letters := r.read("dead"); len(letters) != 1 || header(letters[0].Headers, "traceparent") != string(parent(1, "01").Value) || len(r.spans.Ended()) != 2 {
			t.Fatalf("there are %d spans, and the dead letters %v", len(r.spans.Ended()), letters)
		}
		for _, span := range r.spans.Ended() {
			if span.SpanContext().TraceID().String() != traceID(1) || span.Status() != (sdktrace.Status{Code: codes.Error, Description: "panic: refused"}) {
				t.Errorf("%v has the status %v", span.SpanContext(), span.Status())
			}
		}
	})
}

func TestSpansEndWhenTheirTaskStopsBeforeTheirTurn(t *testing.T) {
	r := start(t, processor.Fail(), func(in texts) {
		in.MapValuesConcurrently(func(context.Context, string, string) (string, error) { return "", errors.New("refused") }, 10, time.Minute).To("out")
	})
	r.Pause()
	r.pipe("a", 0)
	r.pipe("b", 0)
	r.Resume()
	r.Close()
	if started, ended := len(r.spans.Started()), len(r.spans.Ended()); started != 2 || ended != 2 {
		t.Errorf("%d spans have started, and %d ended", started, ended)
	}
}

func TestAHeldRecordStaysInItsOwnTrace(t *testing.T) {
	r := start(t, processor.Fail(), func(in texts) { in.Reorder("sorted", window.Wait(time.Minute)).TryMapValues(inSpan).To("out") })
	r.pipe("held", 0, parent(1, "01"))
	r.pipe("releases it", 100, parent(2, "01"))
	out := r.read("out")
	if len(out) != 1 || !strings.Contains(out[0].Value, traceID(1)) || !strings.Contains(header(out[0].Headers, "traceparent"), traceID(1)) {
		t.Errorf("got %v", out)
	}
}

func TestBuildRefusesANilProvider(t *testing.T) {
	b := stream.NewBuilder()
	b.SetTracer(freshetotel.NewTracer(nil))
	b.Stream("in", consumed.With(text, text)).To("out")
	if _, err := b.Build(); err == nil || !strings.Contains(err.Error(), "the tracer is nil") {
		t.Errorf("got %v", err)
	}
}
