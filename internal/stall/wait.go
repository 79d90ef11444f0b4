package stall

import (
	"sync"
	"time"
)

// Wait is something that fails or holds work up from time to time. The zero value
// is not waiting. It is safe for concurrent use, and must be ended before it is let go.
type Wait struct {
	mu      sync.Mutex
	since   time.Time
	cause   Cause
	message string
	unwatch func()
}

// Note says what is being waited for. A wait that is under way keeps its own start.
func (w *Wait) Note(m *Monitor, cause Cause, since time.Time, message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cause, w.message = cause, message
	if w.unwatch == nil {
		w.since, w.unwatch = since, m.Watch(w.probe)
	}
}

// End ends the wait, if there is one.
func (w *Wait) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unwatch != nil {
		w.unwatch()
		w.unwatch = nil
	}
}

func (w *Wait) probe() Stall {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Stall{w.cause, time.Since(w.since), w.message}
}
