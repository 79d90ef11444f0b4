package gokabridge

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/lovoo/goka"

	"github.com/freshet-go/freshet/serde"
)

// Serde makes a typed serde of a goka codec. T is the type that the codec's
// Decode returns, often a pointer; any other T gives errors.
//
// As in goka, a value that encodes to a nil slice is written as null. The codec
// may keep or change the bytes that it decodes, which are its own copy. A panic
// in the codec becomes an error.
func Serde[T any](codec goka.Codec) serde.Serde[T] { return codecSerde[T]{codec} }

type codecSerde[T any] struct{ codec goka.Codec }

// Check lets Build report a serde that could never work.
func (s codecSerde[T]) Check() error {
	if s.codec == nil {
		return errors.New("the goka codec is nil")
	}
	return nil
}

func (s codecSerde[T]) Append(_ serde.Context, dst []byte, value T) ([]byte, error) {
	if err := s.Check(); err != nil {
		return dst, err
	}
	if any(value) == nil {
		return dst, serde.ErrNull
	}
	data, err := s.encode(value)
	switch {
	case err != nil:
		return dst, err
	case data == nil:
		return dst, serde.ErrNull
	}
	return append(dst, data...), nil
}

func (s codecSerde[T]) encode(value T) (data []byte, err error) {
	defer s.catch("encoding", &err)
	if data, err = s.codec.Encode(value); err != nil {
		return nil, fmt.Errorf("goka codec %T: %w", s.codec, err)
	}
	return data, nil
}

func (s codecSerde[T]) Decode(_ serde.Context, data []byte) (value T, err error) {
	if err := s.Check(); err != nil {
		return value, err
	}
	defer s.catch("decoding", &err)
	// The copy is never nil, which a codec would take for null.
	decoded, err := s.codec.Decode(append([]byte{}, data...))
	if err != nil {
		return value, fmt.Errorf("goka codec %T: %w", s.codec, err)
	}
	value, ok := decoded.(T)
	if !ok {
		return value, fmt.Errorf("goka codec %T decoded a %T, not a %v: name the type that its Decode returns", s.codec, decoded, reflect.TypeFor[T]())
	}
	return value, nil
}

// catch is needed because codecs commonly assert their value's type unchecked.
func (s codecSerde[T]) catch(doing string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("goka codec %T panicked %s a %v: %v", s.codec, doing, reflect.TypeFor[T](), cause)
	}
}

// Codec makes a goka codec of a serde for the values of a topic. The codec
// decodes to a T, and refuses to encode anything else. Nil stands for null both ways.
//
// goka tells a codec nothing about the record, so the serde's [serde.Context] has
// this topic, which a schema registry needs, and no headers.
func Codec[T any, N ~string](topic N, values serde.Serde[T]) goka.Codec {
	return serdeCodec[T]{values, serde.Context{Topic: string(topic)}}
}

type serdeCodec[T any] struct {
	values serde.Serde[T]
	ctx    serde.Context
}

var errNoSerde = errors.New("the serde given to gokabridge.Codec is nil")

func (c serdeCodec[T]) Encode(value any) ([]byte, error) {
	if c.values == nil {
		return nil, errNoSerde
	}
	if value == nil {
		return nil, nil
	}
	typed, ok := value.(T)
	if !ok {
		return nil, fmt.Errorf("the codec of topic %s encodes a %v, not a %T", c.ctx.Topic, reflect.TypeFor[T](), value)
	}
	// goka keeps the result, and writes a nil one as null.
	data, err := c.values.Append(c.ctx, []byte{}, typed)
	switch {
	case errors.Is(err, serde.ErrNull):
		return nil, nil
	case err != nil:
		return nil, err
	case data == nil:
		return []byte{}, nil
	}
	return data, nil
}

func (c serdeCodec[T]) Decode(data []byte) (any, error) {
	if c.values == nil {
		return nil, errNoSerde
	}
	if data == nil {
		return nil, nil
	}
	value, err := c.values.Decode(c.ctx, data)
	if err != nil {
		return nil, err
	}
	return value, nil
}
