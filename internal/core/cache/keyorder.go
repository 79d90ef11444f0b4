package cache

import (
	"encoding/binary"

	"github.com/freshet-go/freshet/internal/storage"
)

// keyOrder has entries in the order of their keys' bytes.
type keyOrder struct{ tree tree }

func wholeKey(e *Entry) string { return e.key }

func placeOfKey(key string) place {
	var prefix [16]byte
	copy(prefix[:], key)
	return place{binary.BigEndian.Uint64(prefix[:]), binary.BigEndian.Uint64(prefix[8:]), key}
}

func (o *keyOrder) add(e *Entry) { o.tree.add(new(placeOfKey(e.key)), e, wholeKey) }

func (o *keyOrder) remove(e *Entry) { o.tree.remove(new(placeOfKey(e.key)), wholeKey) }

// first returns the entry at which a scan of span starts, or nil.
func (o *keyOrder) first(span *storage.Span) *Entry {
	switch {
	case !span.Reverse:
		return within(span, o.tree.first(new(placeOfKey(span.From)), false, wholeKey))
	case span.Open:
		return within(span, o.tree.lastBefore(nil, wholeKey))
	}
	return o.after(span, span.To)
}

// after returns the entry that a scan of span meets after a key, or nil.
func (o *keyOrder) after(span *storage.Span, key string) *Entry {
	if span.Reverse {
		return within(span, o.tree.lastBefore(new(placeOfKey(key)), wholeKey))
	}
	return within(span, o.tree.first(new(placeOfKey(key)), true, wholeKey))
}

func within(span *storage.Span, l link) *Entry {
	if l.entry == nil || !span.Contains(l.entry.key) {
		return nil
	}
	return l.entry
}
