// Package serde turns keys and values into Kafka's bytes and back. The serdes
// for primitives and windowed keys write exactly what Java's do.
package serde

import (
	"errors"

	"github.com/freshet-go/freshet/record"
)

// Serde encodes and decodes a T. It must be safe for concurrent use, and a key
// serde must always give equal keys equal bytes: a key's identity is its bytes.
//
// A serde never sees null, which is a flag on the record. No bytes at all are
// an empty value, not a null one.
//
// Two further methods are used if a serde has them, so one that wraps another
// should pass them on:
//
//	Check() error       // why the serde could never work, for Build to report
//	WindowSuffix() int  // how many bytes at a key's end are left out of its hash
type Serde[T any] interface {
	// Append adds value's bytes to dst, which stays the caller's, and returns
	// the result. It returns ErrNull for a value that is to be written as null.
	Append(ctx Context, dst []byte, value T) ([]byte, error)
	// Decode reads a value from data. Data is borrowed: the result must not
	// point into it, and Decode must not change it.
	Decode(ctx Context, data []byte) (T, error)
}

// Context tells a serde where its bytes live.
type Context struct {
	// Topic is the topic read or written; for a store, its changelog.
	Topic string
	// Headers are the record's headers, to read only. Stores keep none.
	Headers record.Headers
	// IsKey is true for a key and false for a value.
	IsKey bool
}

// ErrNull is what Append returns to have a sink write null. State cannot be
// null, so in a store it is an error like any other.
var ErrNull = errors.New("the value is null")

// ErrUnavailable is wrapped in a serde's error to say "try again later": something
// that the serde needs, such as a schema registry, cannot be reached. No error
// policy applies. The engine pauses the task and the topic client waits, and both
// call again with the same record. Return it rather than wait for long in a serde.
var ErrUnavailable = errors.New("temporarily unavailable")

// Of makes a Serde from two functions that need no Context. They follow the
// rules of Serde's methods.
func Of[T any](appendTo func(dst []byte, value T) ([]byte, error), decode func(data []byte) (T, error)) Serde[T] {
	return funcs[T]{appendTo, decode}
}

type funcs[T any] struct {
	appendTo func([]byte, T) ([]byte, error)
	decode   func([]byte) (T, error)
}

func (f funcs[T]) Append(_ Context, dst []byte, value T) ([]byte, error) {
	return f.appendTo(dst, value)
}

func (f funcs[T]) Decode(_ Context, data []byte) (T, error) { return f.decode(data) }
