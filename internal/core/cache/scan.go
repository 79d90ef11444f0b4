package cache

import (
	"iter"

	"github.com/freshet-go/freshet/internal/storage"
)

// Scan yields the present entries of span in order, uncommitted ones included.
// The loop may change the cache: it holds no backend iterator while it yields.
// Whether it then meets keys that were added ahead of it is not specified.
func (c *Cache) Scan(span storage.Span) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) { c.scan(&span, yield) }
}

func (c *Cache) scan(span *storage.Span, yield func(*Entry, error) bool) {
	c.orderAll()
	c.orderChanges()
	var committed committedScan
	if !c.complete && span.From < c.ceiling {
		committed = c.scanCommitted(*span)
	}
	changed := c.ordered.first(span)
	for {
		stored, err := committed.peek()
		var e *Entry
		switch {
		case err != nil:
		case changed != nil && (stored == nil || changed.key == stored.Key || (changed.key < stored.Key) != span.Reverse):
			e = changed
			if stored != nil && stored.Key == e.key {
				committed.pop(e.key, e.dirty)
			}
			changed = c.ordered.after(span, e.key)
			if !e.Present {
				c.unlist(e) // or it would be stepped over by every scan until the commit
			}
		case stored != nil:
			e = c.entries.find(stored.Key)
			if e == nil {
				// It is not admitted, so that one long scan cannot overrun the budget.
				e, err = c.decodeEntry(stored.Key, stored.Payload, stored.Time)
			}
			committed.pop(stored.Key, err == nil && e.dirty)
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

// orderAll spares scans the backend, if the cache holds everything.
func (c *Cache) orderAll() {
	if c.complete || c.uncached > 0 {
		return
	}
	c.complete = true
	for _, slot := range c.entries.slots {
		if e := slot.entry; e != nil && e.Present {
			c.ordered.add(e)
		}
	}
}

func (c *Cache) orderChanges() {
	for _, e := range c.dirty[c.sorted:] {
		if e.dirty {
			e.unlisted = false
			c.ordered.add(e)
		}
	}
	c.sorted = len(c.dirty)
}

func (c *Cache) forgetOrder() {
	c.ordered = keyOrder{}
	c.sorted = 0
	c.complete = false
}

// unlist takes a deleted entry out of the order.
func (c *Cache) unlist(e *Entry) {
	if !e.unlisted {
		e.unlisted = true
		c.ordered.remove(e)
	}
}

// relist shows scans an entry that one of them found deleted, as it may be present again.
func (c *Cache) relist(e *Entry) {
	if e.unlisted {
		e.unlisted = false
		c.ordered.add(e)
	}
}
