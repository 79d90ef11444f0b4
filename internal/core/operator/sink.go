package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/outbox"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
)

// Sink writes each record to a topic.
func Sink(in *Stream, options option.Sink, topic string) Wire {
	return func(op *Op) error {
		to, err := op.Outbox.Topic(topic)
		if err != nil {
			return err
		}
		w := newWriter(op, options)
		op.onRecord(in, func(rec *codec.Record) error {
			op.Enter()
			return w.write(to, rec)
		})
		return nil
	}
}

// DynamicSink writes each record to the topic that topicOf names, unless the application's check refuses that.
func DynamicSink(in *Stream, options option.Sink, topicOf func(*codec.Record) string, checkOf func(application string) func(topic string) error) Wire {
	return func(op *Op) error {
		check := checkOf(op.Application)
		w := newWriter(op, options)
		op.MayPause = true
		var last *outbox.Topic
		op.onRecord(in, func(rec *codec.Record) error {
			op.Enter()
			if topic := topicOf(rec); last == nil || last.Name != topic || last.Forgotten() {
				if err := check(topic); err != nil {
					return err
				}
				to, err := op.describedTopic(topic)
				if err != nil {
					return err
				}
				last = to
			}
			return w.write(last, rec)
		})
		return nil
	}
}

// InternalSink writes an application's internal topic, and has the task publish
// its watermark there. Keys go by placement unless options say otherwise. isMarked
// reports whether a record must name the user's topic that it came from, to keep that one's error policy.
func InternalSink(in *Stream, options option.Sink, topic string, placement partitioner.Placement, isMarked func(from string) bool) Wire {
	return func(op *Op) error {
		to, err := op.Outbox.Topic(op.Application + "-" + topic)
		if err != nil {
			return err
		}
		w := newWriter(op, options)
		w.placer.Placement = placement
		op.Publisher = watermark.NewPublisher(&op.Clocks, &op.Upstream, to, op.Partition, op.counter(topic+"/sent", timing.Unknown))
		op.onRecord(in, func(rec *codec.Record) error {
			op.Enter()
			op.Publisher.OnRecord(rec.Time)
			w.mark = ""
			if isMarked(op.From) {
				w.mark = op.From
			}
			return w.write(to, rec)
		})
		return nil
	}
}

// sourceHeader is the last of a record that InternalSink has marked.
const sourceHeader = "freshet.source"

// Unmarked returns a record of an internal topic without its mark, and the topic that this names, if it has one.
func Unmarked(raw *wire.Record) (plain wire.Record, from []byte) {
	plain = *raw
	from, _ = cutLastHeader(&plain, sourceHeader)
	return plain, from
}

type writer struct {
	op      *Op
	options option.Sink
	encoder *codec.Encoder
	placer  *codec.Placer
	raw     wire.Record
	// mark is the value of the next record's sourceHeader, if it is to have one.
	mark string
	// warned is whether OnExpired has been told.
	warned bool
}

func newWriter(op *Op, options option.Sink) *writer {
	placer := codec.NewPlacer(options.Key, options.Partitioner)
	placer.Spread = uint32(op.Partition)
	return &writer{op: op, options: options, encoder: codec.NewEncoder(op.bothWatched(options.Serdes), &op.arena), placer: placer}
}

func (w *writer) write(to *outbox.Topic, rec *codec.Record) error {
	if err := w.encoder.Encode(&w.raw, to.Name, rec); err != nil {
		return err
	}
	if w.raw.Headers != nil {
		codec.DropStaleSchemaHeaders(&w.raw, w.op.input)
	}
	if w.op.Tracer != nil && w.op.inRecord() {
		w.raw.Headers = w.op.Tracer.Inject(w.op.traced, w.raw.Headers)
	}
	if w.mark != "" {
		w.raw.Headers = w.raw.Headers.With(sourceHeader, []byte(w.mark))
	}
	if to.Retention != 0 {
		w.checkAge(to)
	}
	w.op.Turn.Answer() // a partitioner is a callback of its own
	partitions, err := w.placer.Partitions(to.Name, rec, w.raw.Key, to.Partitions)
	if err != nil {
		return err
	}
	if len(partitions) == 0 {
		return w.op.Drop(record.DropNoPartition)
	}
	for _, partition := range partitions {
		if err := to.Send(partition, &w.raw); err != nil {
			return err
		}
	}
	w.op.Journal.Set(&w.op.Written, w.op.Written+int64(len(partitions)))
	return nil
}

// checkAge saves a late record from the topic's retention, which goes by timestamps. Any other keeps its
// time, as readers compute with that, so all that can be done is to warn.
func (w *writer) checkAge(to *outbox.Topic) {
	switch {
	case w.op.OnlyLate:
		to.Preserve(&w.raw)
	case !w.warned && w.op.Now-w.raw.Time > to.Retention:
		w.warned = true
		w.op.OnExpired(w.op.Label, to.Name)
	}
}
