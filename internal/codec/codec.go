// Package codec turns typed records into wire records and back, and places
// them. Sinks, the topic client and the test driver all go through it, so they
// cannot disagree about bytes or partitions.
package codec

import (
	"errors"
	"fmt"

	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

// Serdes are the key and value serdes of a topic or a stream. Nil is unknown.
type Serdes[K, V any] struct {
	Key   serde.Serde[K]
	Value serde.Serde[V]
}

// Or fills in the unknown serdes from others.
func (s Serdes[K, V]) Or(others Serdes[K, V]) Serdes[K, V] {
	if s.Key == nil {
		s.Key = others.Key
	}
	if s.Value == nil {
		s.Value = others.Value
	}
	return s
}

// Check returns the reason why a serde could never work, if it knows one.
func Check[T any](s serde.Serde[T]) error {
	if checked, ok := s.(interface{ Check() error }); ok {
		return checked.Check()
	}
	return nil
}

// WindowSuffix is the number of bytes at the end of a key that hold its window.
func WindowSuffix[K any](s serde.Serde[K]) int {
	if windowed, ok := s.(interface{ WindowSuffix() int }); ok {
		return windowed.WindowSuffix()
	}
	return 0
}

// Decode reads a wire record.
func (s Serdes[K, V]) Decode(topic string, raw *wire.Record) (rec record.Record[K, V], err error) {
	rec = record.Record[K, V]{Time: timing.Time(raw.Time), Headers: raw.Headers, NoKey: raw.Key == nil, NoValue: raw.Value == nil}
	err = s.DecodeInto(&rec.Key, &rec.Value, new(ContextsOf(topic)), raw)
	return rec, err
}

// Contexts are what a topic's serdes are told. Keeping them from record to
// record is faster than making them anew.
type Contexts struct{ key, value serde.Context }

// ContextsOf returns the contexts of a topic.
func ContextsOf(topic string) Contexts {
	return Contexts{serde.Context{Topic: topic, IsKey: true}, serde.Context{Topic: topic}}
}

// Topic returns the topic.
func (c *Contexts) Topic() string { return c.key.Topic }

func (c *Contexts) setHeaders(headers record.Headers) {
	if headers != nil || c.key.Headers != nil {
		c.key.Headers, c.value.Headers = headers, headers
	}
}

// DecodeInto reads a wire record's key and value. Null gives the zero value.
func (s *Serdes[K, V]) DecodeInto(key *K, value *V, ctx *Contexts, raw *wire.Record) (err error) {
	if ctx.setHeaders(raw.Headers); raw.Key == nil {
		*key = *new(K)
	} else if *key, err = s.Key.Decode(ctx.key, raw.Key); err != nil {
		return fmt.Errorf("decoding the key: %w", err)
	}
	if raw.Value == nil {
		*value = *new(V)
	} else if *value, err = s.Value.Decode(ctx.value, raw.Value); err != nil {
		return fmt.Errorf("decoding the value: %w", err)
	}
	return nil
}

// Encode writes a record, taking the memory for its bytes from arena.
func (s Serdes[K, V]) Encode(arena *Arena, topic string, rec record.Record[K, V]) (raw wire.Record, err error) {
	raw = wire.Record{Headers: rec.Headers, Time: rec.Time.UnixMilli()}
	err = s.EncodeInto(&raw, arena, new(ContextsOf(topic)), Unless(rec.NoKey, &rec.Key), Unless(rec.NoValue, &rec.Value))
	return raw, err
}

// Unless returns value, or nil if it is absent.
func Unless[T any](absent bool, value *T) *T {
	if absent {
		return nil
	}
	return value
}

// EncodeInto sets the key and value of a record that has its time and headers. Nil is null.
func (s *Serdes[K, V]) EncodeInto(raw *wire.Record, arena *Arena, ctx *Contexts, key *K, value *V) (err error) {
	raw.Key, raw.Value = nil, nil
	if err := CheckTime(raw.Time); err != nil {
		return err
	}
	if ctx.setHeaders(raw.Headers); key != nil {
		if raw.Key, err = arena.keepUnlessNull(s.Key.Append(ctx.key, arena.Spare(), *key)); err != nil {
			return fmt.Errorf("encoding the key: %w", err)
		}
	}
	if value != nil {
		if raw.Value, err = arena.keepUnlessNull(s.Value.Append(ctx.value, arena.Spare(), *value)); err != nil {
			return fmt.Errorf("encoding the value: %w", err)
		}
	}
	return nil
}

// keepUnlessNull keeps what a serde has appended. It returns nil only if the serde asks for null.
func (a *Arena) keepUnlessNull(encoded []byte, err error) ([]byte, error) {
	if err != nil {
		if errors.Is(err, serde.ErrNull) {
			return nil, nil
		}
		return nil, err
	}
	return a.Keep(encoded), nil
}

// CheckTime refuses an event time that Kafka or the window arithmetic cannot hold.
func CheckTime(millis int64) error {
	if millis < 0 || millis > timing.Latest {
		return timeRangeError(millis)
	}
	return nil
}

type timeRangeError int64

func (e timeRangeError) Error() string {
	return fmt.Sprintf("the timestamp %d ms is not between the years 1970 and 9999: set the record's time, or extract one with consumed's WithTimestampExtractor", int64(e))
}
