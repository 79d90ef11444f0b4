// Package spec hides what the public option and definition types contain, so
// that the project's packages can read it and users cannot.
package spec

// Sealed hides a value inside the public type that embeds it.
type Sealed[T any] struct {
	_       [0]func() // not comparable, so that it can come to hold anything
	content T
}

// Seal hides content.
func Seal[T any](content T) Sealed[T] { return Sealed[T]{content: content} }

func (s Sealed[T]) open() T { return s.content }

// Holder is any type that embeds a Sealed.
type Holder[T any] interface{ open() T }

// Open returns what a public type holds.
func Open[T any](holder Holder[T]) T { return holder.open() }

func (s *Sealed[T]) fill(content T) { s.content = content }

// Fill puts content into a public type from outside its package.
func Fill[T any](holder interface{ fill(T) }, content T) { holder.fill(content) }
