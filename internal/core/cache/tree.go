package cache

import (
	"slices"
)

// tree is an ordered set of entries: a B+ tree that compares two numbers, kept beside each
// pointer, and waits for an entry's memory only on a tie. The zero value is empty.
type tree struct{ root node }

// link is an entry with what it is ordered by: high, then low, then its tiebreak.
type link struct {
	high, low uint64
	entry     *Entry
}

// place is a link's order, with no entry.
type place struct {
	high, low uint64
	tiebreak  string
}

// tiebreaker returns the part of an entry's key that orders it after its numbers.
type tiebreaker func(*Entry) string

// node is a leaf unless it has children. Then links[i] is at or before all of children[i+1], and after all of children[i].
type node struct {
	links    []link
	children []*node
}

const nodeLinks = 48

// search returns the number of links that are before p, and whether the next is at p.
func (n *node) search(p *place, tiebreak tiebreaker) (int, bool) {
	from, to := 0, len(n.links)
	for from < to {
		middle := (from + to) / 2
		l := &n.links[middle]
		isBefore := l.high < p.high || l.high == p.high && l.low < p.low
		if l.high == p.high && l.low == p.low {
			other := tiebreak(l.entry)
			if other == p.tiebreak {
				return middle, true
			}
			isBefore = other < p.tiebreak
		}
		if isBefore {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from, false
}

func (n *node) childAt(p *place, tiebreak tiebreaker) int {
	i, found := n.search(p, tiebreak)
	if found {
		return i + 1
	}
	return i
}

func (t *tree) isEmpty() bool { return len(t.root.links)+len(t.root.children) == 0 }

// add puts e at p, instead of any entry there.
func (t *tree) add(p *place, e *Entry, tiebreak tiebreaker) {
	if right, between := t.root.add(p, e, tiebreak); right != nil {
		t.root = node{links: []link{between}, children: []*node{new(t.root), right}}
	}
}

// add returns the node's new right half if it has had to split.
func (n *node) add(p *place, e *Entry, tiebreak tiebreaker) (right *node, between link) {
	if n.children == nil {
		i, found := n.search(p, tiebreak)
		if found {
			n.links[i].entry = e
			return nil, link{}
		}
		n.links = slices.Insert(n.links, i, link{p.high, p.low, e})
		if len(n.links) <= nodeLinks {
			return nil, link{}
		}
		right = &node{links: append(make([]link, 0, nodeLinks+1), n.links[nodeLinks/2:]...)}
		n.links = slices.Delete(n.links, nodeLinks/2, len(n.links))
		return right, right.links[0]
	}
	i := n.childAt(p, tiebreak)
	if right, between = n.children[i].add(p, e, tiebreak); right == nil {
		return nil, link{}
	}
	n.links, n.children = slices.Insert(n.links, i, between), slices.Insert(n.children, i+1, right)
	if len(n.links) <= nodeLinks {
		return nil, link{}
	}
	const half = nodeLinks / 2
	right, between = &node{slices.Clone(n.links[half+1:]), slices.Clone(n.children[half+1:])}, n.links[half]
	n.links, n.children = slices.Delete(n.links, half, len(n.links)), slices.Delete(n.children, half+1, len(n.children))
	return right, between
}

// remove takes out the entry at p, if there is one.
func (t *tree) remove(p *place, tiebreak tiebreaker) {
	t.root.remove(p, tiebreak)
	if len(t.root.children) == 1 {
		t.root = *t.root.children[0]
	}
}

func (n *node) remove(p *place, tiebreak tiebreaker) {
	if n.children == nil {
		if i, found := n.search(p, tiebreak); found {
			n.links = slices.Delete(n.links, i, i+1)
		}
		return
	}
	i := n.childAt(p, tiebreak)
	n.children[i].remove(p, tiebreak)
	if len(n.children[i].links) < nodeLinks/4 && len(n.children) > 1 {
		n.refill(min(i, len(n.children)-2))
	}
}

// refill joins a child with the next, and halves the two again if they are too many. So no node but the root is ever nearly empty.
func (n *node) refill(i int) {
	left, right := n.children[i], n.children[i+1]
	if left.children != nil {
		left.links = append(left.links, n.links[i])
		left.children = append(left.children, right.children...)
	}
	left.links = append(left.links, right.links...)
	if len(left.links) <= nodeLinks {
		n.links, n.children = slices.Delete(n.links, i, i+1), slices.Delete(n.children, i+1, i+2)
		return
	}
	half := len(left.links) / 2
	n.links[i] = left.links[half]
	clear(right.links)
	if left.children == nil {
		right.links = append(right.links[:0], left.links[half:]...)
	} else {
		right.links, right.children = append(right.links[:0], left.links[half+1:]...), slices.Clone(left.children[half+1:])
		left.children = slices.Delete(left.children, half+1, len(left.children))
	}
	left.links = slices.Delete(left.links, half, len(left.links))
}

// first returns the first link at or after p or, if strictly, after it. Its entry is nil if there is none.
func (t *tree) first(p *place, strictly bool, tiebreak tiebreaker) link {
	n, next := &t.root, (*node)(nil)
	for n.children != nil {
		i := n.childAt(p, tiebreak)
		if i+1 < len(n.children) {
			next = n.children[i+1]
		}
		n = n.children[i]
	}
	i, found := n.search(p, tiebreak)
	if found && strictly {
		i++
	}
	if i < len(n.links) {
		return n.links[i]
	}
	if next == nil {
		return link{}
	}
	for next.children != nil {
		next = next.children[0]
	}
	return next.links[0]
}

// oldest returns the links of the first leaf.
func (t *tree) oldest() []link {
	n := &t.root
	for n.children != nil {
		n = n.children[0]
	}
	return n.links
}

// lastBefore is first's opposite. A nil p is after all.
func (t *tree) lastBefore(p *place, tiebreak tiebreaker) link {
	n, previous := &t.root, &t.root
	if p != nil {
		for previous = nil; n.children != nil; {
			i, _ := n.search(p, tiebreak)
			if i > 0 {
				previous = n.children[i-1]
			}
			n = n.children[i]
		}
		if i, _ := n.search(p, tiebreak); i > 0 {
			return n.links[i-1]
		}
	}
	for previous != nil && previous.children != nil {
		previous = previous.children[len(previous.children)-1]
	}
	if previous == nil || len(previous.links) == 0 {
		return link{}
	}
	return previous.links[len(previous.links)-1]
}
