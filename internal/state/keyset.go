package state

import "github.com/tidwall/btree"

// keySet is an ordered set of keys. It is not generic in the entries, so that
// the tree is compiled once and not for every type of value.
type keySet struct{ tree btree.Set[string] }

func (s *keySet) add(key string) { s.tree.Insert(key) }

func (s *keySet) remove(key string) { s.tree.Delete(key) }

func (s *keySet) clear() { s.tree.Clear() }

// first returns the key at which a scan of span starts.
func (s *keySet) first(span Span) (key string, found bool) {
	switch {
	case !span.Reverse:
		return s.seek(span, span.From, false)
	case !span.Open:
		return s.after(span, span.To)
	}
	key, found = s.tree.Max()
	return key, found && span.holds(key)
}

// after returns the key that a scan of span meets after another.
func (s *keySet) after(span Span, other string) (key string, found bool) {
	return s.seek(span, other, true)
}

func (s *keySet) seek(span Span, pivot string, skipPivot bool) (key string, found bool) {
	visit := func(next string) bool {
		if skipPivot && next == pivot {
			return true
		}
		key, found = next, span.holds(next)
		return false
	}
	if span.Reverse {
		s.tree.Descend(pivot, visit)
	} else {
		s.tree.Ascend(pivot, visit)
	}
	return key, found
}
