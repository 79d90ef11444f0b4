package state

import (
	"iter"

	"github.com/freshet-go/freshet/internal/codec"
)

// Span is the keys in [From, To), or all from From on if Open.
type Span struct {
	From, To      string
	Open, Reverse bool
}

// Prefixed returns the span of the keys that start with prefix.
func Prefixed(prefix []byte) Span {
	end := PrefixEnd(prefix)
	return Span{From: string(prefix), To: string(end), Open: end == nil}
}

func (s Span) holds(key string) bool { return key >= s.From && (s.Open || key < s.To) }

// after returns the part of s that a scan meets after key.
func (s Span) after(key string) Span {
	if s.Reverse {
		s.To, s.Open = key, false
	} else {
		s.From = key + "\x00"
	}
	return s
}

// Scan yields the present entries of span in order, uncommitted ones included.
// The loop may change the cache: it holds no backend iterator while it yields.
// Whether it then meets keys that were added ahead of it is not specified.
func (c *Cache[V]) Scan(span Span) iter.Seq2[*Entry[V], error] {
	return func(yield func(*Entry[V], error) bool) {
		for _, e := range c.dirty[c.sorted:] {
			c.ordered.Set(e.key, e)
		}
		c.sorted = len(c.dirty)

		committed := committedRun[V]{cache: c, rest: span, size: 4}
		changed := c.firstChanged(span)
		for {
			stored, err := committed.peek()
			var e *Entry[V]
			switch {
			case err != nil:
			case changed != nil && (stored == nil || changed.key == stored.key || (changed.key < stored.key) != span.Reverse):
				if stored != nil && stored.key == changed.key {
					committed.pop()
				}
				e, changed = changed, c.nextChanged(span, changed.key)
			case stored != nil:
				if e = c.entries[stored.key]; e == nil {
					// It is not admitted, so that one long scan cannot overrun the budget.
					e, err = c.decodeEntry(stored.key, stored.payload, stored.time)
				}
				committed.pop()
			default:
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if e.Present && !yield(e, nil) {
				return
			}
		}
	}
}

func (c *Cache[V]) firstChanged(span Span) *Entry[V] {
	if !span.Reverse {
		return c.seekChanged(span, span.From, false)
	}
	if !span.Open {
		return c.nextChanged(span, span.To)
	}
	if key, e, ok := c.ordered.Max(); ok && span.holds(key) {
		return e
	}
	return nil
}

func (c *Cache[V]) nextChanged(span Span, key string) *Entry[V] {
	return c.seekChanged(span, key, true)
}

func (c *Cache[V]) seekChanged(span Span, pivot string, skipPivot bool) (found *Entry[V]) {
	visit := func(key string, e *Entry[V]) bool {
		if skipPivot && key == pivot {
			return true
		}
		if span.holds(key) {
			found = e
		}
		return false
	}
	if span.Reverse {
		c.ordered.Descend(pivot, visit)
	} else {
		c.ordered.Ascend(pivot, visit)
	}
	return found
}

// committedRun reads a span of the backend in chunks that grow, so that a scan
// which stops early reads little and a long one seeks seldom.
type committedRun[V any] struct {
	cache *Cache[V]
	rest  Span
	size  int
	chunk []storedEntry
	done  bool
}

type storedEntry struct {
	key     string
	payload []byte
	time    int64
}

func (r *committedRun[V]) pop() { r.chunk = r.chunk[1:] }

func (r *committedRun[V]) peek() (*storedEntry, error) {
	if len(r.chunk) == 0 && !r.done {
		if err := r.refill(); err != nil {
			return nil, err
		}
	}
	if len(r.chunk) == 0 {
		return nil, nil
	}
	return &r.chunk[0], nil
}

func (r *committedRun[V]) refill() error {
	const mostEntries, mostBytes = 1024, 1 << 20
	r.done = true
	if r.rest.From >= r.cache.ceiling || !r.rest.Open && r.rest.From >= r.rest.To {
		return nil
	}
	var (
		arena codec.Arena
		chunk []storedEntry
		bytes int
	)
	size := r.size
	more := false
	err := r.cache.disk.scan(r.rest, func(key, payload []byte, time int64) bool {
		chunk = append(chunk, storedEntry{string(key), arena.Copy(payload), time})
		bytes += len(payload)
		more = len(chunk) >= size || bytes >= mostBytes
		return !more
	})
	if r.chunk, r.done = chunk, !more; more {
		r.rest, r.size = r.rest.after(chunk[len(chunk)-1].key), min(4*size, mostEntries)
	}
	return err
}
