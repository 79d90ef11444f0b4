// Package state is a task's stores: decoded values in a write-back cache, over
// committed bytes in a Backend, with every change logged to a changelog.
package state

import (
	"errors"
	"fmt"
)

// Spec is all that is needed to keep a store's bytes without knowing its types.
type Spec struct {
	Name   string
	Layout Layout
	// Private marks a changelog in Freshet's own format, whose values start
	// with a version. The others are in Kafka Streams' format.
	Private  bool
	InMemory bool
	// Global marks a copy of a whole source topic instead of a changelog's partition.
	Global bool
}

// ErrForeign marks a changelog that does not hold the store that is asked of it.
var ErrForeign = errors.New("it was written by another kind of store or by Kafka Streams; give the operator a new name")

// ErrNewer marks a format of a later version.
var ErrNewer = errors.New("it was written by a newer Freshet; upgrade this instance")

// BackendError is a failure of the storage itself, which no record is to blame for.
type BackendError struct {
	Store string
	Err   error
}

func (e *BackendError) Error() string { return fmt.Sprintf("store %q: %v", e.Store, e.Err) }
func (e *BackendError) Unwrap() error { return e.Err }
