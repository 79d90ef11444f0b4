package cache

import (
	"encoding/binary"
	"slices"

	"github.com/freshet-go/freshet/internal/storage"
)

// roster has the present entries of an Indexed timeline by key and by time, for as long as the
// cache holds them all. Then neither a key's entries nor the oldest take a search among all keys.
type roster struct {
	// byKey has the head of each chain.
	byKey  hashTable
	byTime tree
	// last is the chain that was last used. It alone may be empty, as a key's next entry often follows the removal of its only one.
	last *chain
	// warmedThrough is the time of the last entry that warmOldest has loaded.
	warmedThrough uint64
}

// chain is one key's entries.
type chain struct {
	// head has the key, and the chain as its value.
	head Entry
	tree
	// The first links and a short key are kept here, so that a lookup waits for memory less often.
	firstLinks [3]link
	keyBytes   [shortKey]byte
}

func newChain(key string) *chain {
	c := new(chain)
	c.head = Entry{key: borrowed(append(c.keyBytes[:0], key...)), Value: c}
	c.root.links = c.firstLinks[:0]
	return c
}

// rosterBytes is about what a roster takes for an entry whose key has no other.
const rosterBytes = 288

func newRoster() *roster { return &roster{byKey: newHashTable(false)} }

// recordKey is the key without its length and times.
func recordKey(e *Entry) string { return e.key[4 : len(e.key)-2*storage.TimeBytes] }

func placeInTime(e *Entry) place {
	times := bytesOf(e.key[len(e.key)-2*storage.TimeBytes:])
	return place{binary.BigEndian.Uint64(times), binary.BigEndian.Uint64(times[storage.TimeBytes:]), recordKey(e)}
}

// placeOfPosition takes what Timeline.Position or storage.Position returns.
func placeOfPosition(position string) place {
	p := placeOfKey(position)
	p.tiebreak = position[min(len(position), 2*storage.TimeBytes):]
	return p
}

// noTiebreak suits a chain, in which the times tell all entries apart.
func noTiebreak(*Entry) string { return "" }

// find returns a key's chain, or nil.
func (r *roster) find(key string) *chain {
	if r.last != nil && r.last.head.key == key {
		return r.last
	}
	head := r.byKey.find(key)
	if head == nil {
		return nil
	}
	r.use(head.Value.(*chain))
	return r.last
}

func (r *roster) use(c *chain) {
	if r.last != nil && r.last.isEmpty() {
		r.byKey.remove(&r.last.head)
	}
	r.last = c
}

func (r *roster) add(e *Entry) {
	p := placeInTime(e)
	c := r.find(p.tiebreak)
	if c == nil {
		c = newChain(p.tiebreak)
		r.use(c)
		r.byKey.add(&c.head)
	}
	r.byTime.add(&p, e, recordKey)
	c.add(&place{high: p.high, low: p.low}, e, noTiebreak)
	if !c.usesFirstLinks() {
		clear(c.firstLinks[:]) // or they would keep their entries alive
	}
}

func (r *roster) remove(e *Entry) {
	p := placeInTime(e)
	r.byTime.remove(&p, recordKey)
	c := r.find(p.tiebreak)
	c.remove(&place{high: p.high, low: p.low}, noTiebreak)
	c.shrink()
}

func (c *chain) usesFirstLinks() bool { return &c.root.links[:1][0] == &c.firstLinks[0] }

// shrink frees the room that a burst of one key's entries has left.
func (c *chain) shrink() {
	const mostSpare = 4
	switch links := c.root.links; {
	case c.root.children != nil || c.usesFirstLinks():
	case len(links) < len(c.firstLinks):
		c.root.links = append(c.firstLinks[:0], links...)
	case cap(links) > mostSpare*len(links):
		c.root.links = slices.Clone(links)
	}
}

// ofKey is Timeline.OfKey. Like a scan, it lets the loop change the store.
func (r *roster) ofKey(key []byte, from, to int64, reverse bool, yield func(*Entry, error) bool) {
	c := r.find(borrowed(key))
	if c == nil || to < 0 {
		return
	}
	first, last := uint64(max(from, 0)), uint64(to)
	at := place{high: first}
	if reverse {
		at.high = last + 1
	}
	for begun := false; ; begun = true {
		var l link
		if reverse {
			l = c.lastBefore(&at, noTiebreak)
		} else {
			l = c.first(&at, begun, noTiebreak)
		}
		if l.entry == nil || l.high < first || l.high > last || !yield(l.entry, nil) {
			return
		}
		at.high, at.low = l.high, l.low
	}
}

// inTime is Timeline.ByTime.
func (r *roster) inTime(span *storage.Span, yield func(*Entry, error) bool) {
	from, to := placeOfPosition(span.From), placeOfPosition(span.To)
	var l link
	switch {
	case !span.Reverse:
		l = r.byTime.first(&from, false, recordKey)
	case span.Open:
		l = r.byTime.lastBefore(nil, recordKey)
	default:
		l = r.byTime.lastBefore(&to, recordKey)
	}
	for l.entry != nil {
		at := place{l.high, l.low, recordKey(l.entry)}
		if at.isBefore(&from) || !span.Open && !at.isBefore(&to) || !yield(l.entry, nil) {
			return
		}
		if span.Reverse {
			l = r.byTime.lastBefore(&at, recordKey)
		} else {
			l = r.byTime.first(&at, true, recordKey)
		}
	}
}

func (p *place) isBefore(other *place) bool {
	switch {
	case p.high != other.high:
		return p.high < other.high
	case p.low != other.low:
		return p.low < other.low
	}
	return p.tiebreak < other.tiebreak
}
