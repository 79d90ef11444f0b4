package operator

import "github.com/freshet-go/freshet/internal/timing"

// closedFor is closed for the key that was last observed, which has these bytes.
func (w *windowed) closedFor(key []byte) int64 {
	closed := max(w.closed(), w.keyClosed)
	if closed >= w.formerly.through {
		return closed
	}
	return max(closed, w.formerly.closedFor(key))
}

// wasEmitted reports whether a window that is kept after its close has gone out, in a former partition or by its key's clock.
func (w *windowed) wasEmitted(id string, key any, end int64) (bool, error) {
	if w.formerly.hadEmitted(id, end) {
		return true, nil
	}
	through, err := w.leader.keyThrough(key)
	return end <= through, err
}

// isPartial reports whether a window that starts at a time may have had records before the starting point.
func (w *windowed) isPartial(start int64) bool { return start < w.wholeFrom }

// firstWholeStart returns the earliest start of a window that has no records before a time.
func firstWholeStart(windows *timing.Windows, from int64) int64 {
	if from > 0 && windows.Kind == timing.Session {
		return from + windows.Size
	}
	return from
}
