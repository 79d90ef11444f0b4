// Package spec holds what the public option and definition types contain, so
// that the project's packages can read it and users cannot.
package spec

// Sealed hides a value inside the public type that embeds it.
type Sealed[T any] struct{ content T }

// Seal hides content.
func Seal[T any](content T) Sealed[T] { return Sealed[T]{content} }

func (s Sealed[T]) open() T { return s.content }

// Open returns what a public type holds.
func Open[T any](holder interface{ open() T }) T { return holder.open() }
