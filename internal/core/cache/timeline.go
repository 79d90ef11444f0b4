package cache

import (
	"iter"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/serde"
)

// Timeline is a store of entries that belong to a key and a time. It can be
// walked in time order, so closing and expiring cost only what they touch.
type Timeline struct {
	*Cache
	layout storage.Layout
	// index mirrors the keys in time order, unless they are in time order already.
	// It is never logged: Shard.Apply derives it.
	index *Cache
	// earliest is at or before every entry's At.
	earliest int64
	key      []byte
}

// nothing is the serde of the index, whose keys say it all.
var nothing = &codec.Serde{
	Type:   slot.TypeOf[struct{}](),
	Append: func(_ *serde.Context, dst []byte, _ any) ([]byte, error) { return dst, nil },
	Decode: func(*serde.Context, []byte, any) error { return nil },
}

// OpenTimeline opens a windowed store whose shard is up to date.
func OpenTimeline(config Config, values *codec.Serde) (*Timeline, error) {
	cache, err := Open(config, values)
	if err != nil {
		return nil, err
	}
	t := &Timeline{Cache: cache, layout: config.Shard.Spec.Layout}
	if t.layout.Indexed() {
		t.overhead += rosterBytes
		t.copiesLongKeys = true
		t.index, err = open(config, config.Shard.IndexReader(), nothing)
	}
	if err == nil {
		t.useRoster()
		t.earliest, err = t.edge(false, timing.Never)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Timeline) edge(last bool, ifEmpty int64) (int64, error) {
	t.config.Turn.Answer() // the entry is decoded
	for e, err := range t.ByTime(storage.Span{Open: true, Reverse: last}) {
		if err != nil {
			return 0, err
		}
		return t.ID(e).At, nil
	}
	return ifEmpty, nil
}

// Earliest is at or before every entry's At. It is timing.Never only in an empty store.
func (t *Timeline) Earliest() int64 { return t.earliest }

// Latest returns the greatest At, or timing.Unknown in an empty store.
func (t *Timeline) Latest() (int64, error) { return t.edge(true, timing.Unknown) }

// ClearedBefore tells the timeline that it has no entry before at.
func (t *Timeline) ClearedBefore(at int64) { t.config.Journal.Set(&t.earliest, at) }

// Find returns the entry with this storage.ID, present or not.
func (t *Timeline) Find(key []byte, at, sub int64) (*Entry, error) {
	t.key = storage.AppendKey(t.key[:0], t.layout, storage.ID[[]byte]{Key: key, At: at, Sub: sub})
	return t.Load(t.key)
}

// Put is Cache.Set, and keeps the time order.
func (t *Timeline) Put(e *Entry, value any, time int64) error {
	e = t.current(e)
	isNew := !e.Present
	if err := t.Set(e, value, time); err != nil || !isNew {
		return err
	}
	t.config.Journal.Lower(&t.earliest, t.ID(e).At)
	t.reindex(e)
	return nil
}

// Remove deletes e.
func (t *Timeline) Remove(e *Entry, time int64) {
	if !e.Present {
		return
	}
	if e = t.current(e); e.Present {
		t.Delete(e, time)
		t.reindex(e)
	}
}

// reindex follows e's addition or removal.
func (t *Timeline) reindex(e *Entry) {
	if t.index != nil && t.roster == nil {
		mirror := t.indexEntry(e)
		mirror.Present = !e.Present
		t.index.mark(mirror, e.Present)
	}
}

// indexEntry needs no read: the index holds a key exactly when the store does.
func (t *Timeline) indexEntry(e *Entry) *Entry {
	mirror := &Entry{key: t.Position(e), Value: nothing.Zero, Present: e.Present, logged: e.logged}
	mirror.size = t.index.sizeOf(len(mirror.key), 0)
	return mirror
}

// mark adds an index's entry, or removes it.
func (c *Cache) mark(mirror *Entry, present bool) {
	mirror = c.change(mirror)
	mirror.Present = present
	c.undo.mayVanish = c.undo.mayVanish || !present && !mirror.logged
}

// useRoster makes one, if the cache holds the whole store. No entry may be dirty.
func (t *Timeline) useRoster() {
	if t.index == nil || t.roster != nil || t.uncached > 0 {
		return
	}
	t.roster, t.onUncached = newRoster(), t.useIndex
	t.forgetOrder()
	t.index.forgetAll()
	for _, slot := range t.entries.slots {
		if e := slot.entry; e != nil && e.Present {
			t.roster.add(e)
		}
	}
}

// useIndex goes back from the roster, between steps. The index then needs what has changed since the last commit.
func (t *Timeline) useIndex() {
	t.roster, t.onUncached = nil, nil
	for _, e := range t.dirty {
		if e.dirty && e.Present != e.logged {
			t.index.markDirty(t.index.admit(t.indexEntry(e)))
		}
	}
}

// Append stores value after any others of the same key and time.
func (t *Timeline) Append(key []byte, at int64, value any) error {
	e, err := t.Find(key, at, 0)
	if err == nil && e.Present {
		for last, scanErr := range t.OfKey(key, at, at, true) {
			if scanErr != nil {
				return scanErr
			}
			e, err = t.Find(key, at, t.ID(last).Sub+1)
			break
		}
	}
	if err != nil {
		return err
	}
	return t.Put(e, value, at)
}

// OfKey yields one key's entries with At in [from, to]. The layout must be indexed,
// and key must stay as it is until the loop has begun.
func (t *Timeline) OfKey(key []byte, from, to int64, reverse bool) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) { t.ofKey(key, from, to, reverse, yield) }
}

func (t *Timeline) ofKey(key []byte, from, to int64, reverse bool, yield func(*Entry, error) bool) {
	if t.roster != nil {
		t.roster.ofKey(key, from, to, reverse, yield)
	} else {
		t.scan(new(storage.OfKey(key, from, to, reverse)), yield)
	}
}

// Position returns e's place in time order.
func (t *Timeline) Position(e *Entry) string {
	if t.index == nil {
		return e.key
	}
	t.key = storage.AppendIndexKey(t.key[:0], t.ID(e))
	return string(t.key)
}

// ByTime yields the entries of a span of positions, ordered by At, Sub and key.
func (t *Timeline) ByTime(span storage.Span) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) { t.byTime(&span, yield) }
}

func (t *Timeline) byTime(span *storage.Span, yield func(*Entry, error) bool) {
	switch {
	case t.index == nil:
		t.scan(span, yield)
	case t.roster != nil:
		t.roster.inTime(span, yield)
	default:
		for mirror, err := range t.index.Scan(*span) {
			var e *Entry
			if err == nil {
				t.key = storage.AppendKey(t.key[:0], t.layout, storage.ParseIndexKey(mirror.key))
				e, err = t.Peek(t.key)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Expire removes entries with At before the given time. Readers must not rely
// on it: it waits until it can remove a stretch of slack at once, and it stops
// when the task must.
func (t *Timeline) Expire(before, slack int64) error {
	if t.earliest >= before-slack {
		return nil
	}
	removed := false
	for e, err := range t.ByTime(storage.Span{From: storage.Position(t.earliest), Open: true}) {
		if err != nil {
			return err
		}
		if at := t.ID(e).At; at >= before || removed && t.mustStop() {
			t.ClearedBefore(at)
			return nil
		}
		t.Remove(e, before)
		removed = true
	}
	t.ClearedBefore(timing.Never)
	return nil
}

func (t *Timeline) mustStop() bool { return t.config.Budget.Full() || t.config.Turn.Overdue() }

// Committed implements Logged.
func (t *Timeline) Committed() {
	t.Cache.Committed()
	if t.index != nil {
		t.index.Committed()
	}
	t.useRoster()
}

// Close implements Logged.
func (t *Timeline) Close() {
	t.Cache.Close()
	if t.index != nil {
		t.index.Close()
	}
}
