package cache

import (
	"iter"
	"slices"
)

// loop is a scan by a user's code, which may write as it goes.
type loop struct {
	// added says, of each entry that has changed since the loop began, whether it was absent then.
	added map[*Entry]bool
}

func (l *loop) beforeChange(e *Entry) {
	if l.added == nil {
		l.added = map[*Entry]bool{}
	}
	if _, known := l.added[e]; !known {
		l.added[e] = !e.Present
	}
}

// Existing leaves out of a scan the entries that are added while it runs. Whether
// it would meet those depends on what is cached, and a loop that adds them might never end.
func (c *Cache) Existing(scan iter.Seq2[*Entry, error]) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		l := new(loop)
		c.loops = append(c.loops, l)
		defer func() { c.loops = slices.DeleteFunc(c.loops, func(other *loop) bool { return other == l }) }()
		for e, err := range scan {
			if !l.added[e] && !yield(e, err) {
				return
			}
		}
	}
}
