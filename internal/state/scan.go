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
		c.orderAll()
		c.orderChanges()
		committed := committedRun{disk: c.disk, rest: span, size: 4, done: c.complete || span.From >= c.ceiling}
		changed, more := c.ordered.first(span)
		for {
			stored, err := committed.peek()
			var e *Entry[V]
			switch {
			case err != nil:
			case more && (stored == nil || changed == stored.key || (changed < stored.key) != span.Reverse):
				if stored != nil && stored.key == changed {
					committed.pop()
				}
				e = c.entries.find(changed)
				changed, more = c.ordered.after(span, changed)
				if !e.Present {
					// Or every later scan would step over it, until the commit.
					c.ordered.remove(e.key)
					e.passed = true
				}
			case stored != nil:
				if e = c.entries.find(stored.key); e == nil {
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

// orderAll spares scans the backend, if the cache holds everything.
func (c *Cache[V]) orderAll() {
	if c.complete || c.uncached > 0 {
		return
	}
	c.complete = true
	for _, slot := range c.entries.slots {
		if e := slot.entry; e != nil && e.Present {
			c.ordered.add(e.key)
		}
	}
}

func (c *Cache[V]) orderChanges() {
	for _, e := range c.dirty[c.sorted:] {
		c.ordered.add(e.key)
	}
	c.sorted = len(c.dirty)
}

func (c *Cache[V]) forgetOrder() {
	c.ordered.clear()
	c.sorted, c.complete = 0, false
}

// reorder shows scans an entry that may be present again.
func (c *Cache[V]) reorder(e *Entry[V]) {
	if e.passed {
		e.passed = false
		c.ordered.add(e.key)
	}
}

// committedRun reads a span of the backend in chunks that grow, so that a scan
// which stops early reads little and a long one seeks seldom.
type committedRun struct {
	disk  *Reader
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

func (r *committedRun) pop() { r.chunk = r.chunk[1:] }

func (r *committedRun) peek() (*storedEntry, error) {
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

func (r *committedRun) refill() error {
	const mostEntries, mostBytes = 1024, 1 << 20
	r.done = true
	if !r.rest.Open && r.rest.From >= r.rest.To {
		return nil
	}
	var (
		arena codec.Arena
		chunk []storedEntry
		bytes int
	)
	size := r.size
	more := false
	err := r.disk.scan(r.rest, func(key, payload []byte, time int64) bool {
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
