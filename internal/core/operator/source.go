package operator

import (
	"fmt"
	"strconv"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// Source decodes a topic into out. Records beyond the future limit go to future, if it is not nil.
func Source(options *option.Source, out, future *Stream) Wire {
	if future == nil {
		future = new(Stream)
	}
	return func(op *Op) error {
		op.NewReader = func(topic string) *Reader {
			serdes := op.bothWatched(codec.Serdes{Key: options.Key.ForOneReader(), Value: options.Value})
			return &Reader{
				options: options, op: op, decoder: codec.NewDecoder(serdes, topic), out: op.stream(out), future: op.stream(future),
				plain: options.Timestamp == nil && options.FutureLimit == nil && options.Due == nil,
			}
		}
		return nil
	}
}

// EventTimes returns a function that gives the event time of a topic's records, as of a wall time. It reports false for one that has none.
// It answers the signal between the callbacks.
func EventTimes(options *option.Source, topic string, now int64, signal *turn.Signal) func(*wire.Record) (int64, bool, error) {
	op := &Op{Env: &Env{Config: Config{Now: now, Turn: signal}}, Policy: &option.Policy{}}
	r := &Reader{options: options, op: op, decoder: codec.NewDecoder(options.Serdes, topic)}
	return func(raw *wire.Record) (int64, bool, error) {
		var head Head
		err := policy.Protect(func() (err error) {
			head, err = r.Load(raw, timing.Unknown)
			return err
		})
		if outage.Blameless(err) {
			return 0, false, err
		}
		return head.Time, err == nil && !head.Timeless, nil
	}
}

// Reader decodes the records of one input partition, one at a time.
type Reader struct {
	options     *option.Source
	op          *Op
	decoder     *codec.Decoder
	out, future *streamOutlet
	// plain is whether the source has no options about time.
	plain    bool
	inFuture bool
	// forward is all that a forwarder's Reader has. It takes the record last loaded.
	forward func(*wire.Record) error
	loaded  *wire.Record
}

// Head is what a task needs to know to decide when a record's turn has come.
type Head struct {
	Time int64
	// Due is the wall time before which it must wait.
	Due int64
	// Timeless marks a record that must move no clock: one beyond the future limit, or one that is only forwarded.
	Timeless bool
}

// Load decodes raw and keeps it. partitionTime is the greatest timestamp before it in its partition.
func (r *Reader) Load(raw *wire.Record, partitionTime int64) (Head, error) {
	r.loaded = raw
	if r.forward != nil {
		return Head{Time: raw.Time, Timeless: true}, nil
	}
	if err := r.decoder.Decode(raw); err != nil {
		if r.op.Policy.Action == option.Fail {
			err = fmt.Errorf("%w (fix the serde, or set an error policy)", err)
		}
		return Head{}, &policy.PermanentError{Err: err}
	}
	if r.plain {
		return Head{Time: raw.Time}, codec.CheckTime(raw.Time)
	}
	return r.applyTimeOptions(raw, partitionTime)
}

func (r *Reader) applyTimeOptions(raw *wire.Record, partitionTime int64) (Head, error) {
	rec := &r.decoder.Record
	present := r.op.Now
	switch {
	case r.options.Timestamp == nil:
	case rec.Value == nil:
		// A tombstone's Kafka timestamp is on another clock, and in a backfill would make all that follows late.
		rec.Time = max(0, partitionTime)
	default:
		r.op.Turn.Answer()
		rec.Time = r.options.Timestamp(rec).UnixMilli()
		if raw.Time >= 0 {
			// A clock that was ahead when the record was written is found out in a replay too.
			present = min(present, raw.Time)
		}
	}
	r.inFuture = r.options.FutureLimit != nil && rec.Time-present > r.options.FutureLimit.Milliseconds()
	if r.inFuture {
		// Restamped, as a broker refuses timestamps far ahead of its clock.
		rec.Headers = rec.Headers.With(wire.TimeHeader, strconv.AppendInt(nil, rec.Time, 10))
		rec.Time = present
	}
	head := Head{Time: rec.Time, Timeless: r.inFuture}
	if r.options.Due != nil && !r.inFuture {
		r.op.Turn.Answer()
		due := r.options.Due(rec)
		head.Due = due.UnixMilli()
		if timing.Time(head.Due).Before(due) {
			head.Due++ // rounded up, so that it never comes early
		}
	}
	return head, codec.CheckTime(rec.Time)
}

// Deliver sends the record last loaded down the topology.
func (r *Reader) Deliver() error {
	if r.forward != nil {
		return r.forward(r.loaded)
	}
	r.op.input = r.loaded
	if r.op.Tracer != nil {
		return r.deliverTraced()
	}
	return r.send(&r.decoder.Record, r.inFuture)
}

func (r *Reader) send(rec *codec.Record, inFuture bool) error {
	if inFuture {
		_ = r.op.drop(record.DropFuture, r.future.attached)
		return r.future.send(rec)
	}
	return r.out.send(rec)
}

// NeedsPartitionTime reports whether Load would use its partitionTime for a record.
func (r *Reader) NeedsPartitionTime(raw *wire.Record) bool {
	return raw.Value == nil && r.options.Timestamp != nil
}
