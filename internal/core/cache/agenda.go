package cache

import (
	"iter"

	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
)

// Agenda has a key-value store's entries in the order of their times and then their
// keys, so that finding what is due costs only that. Writes to the store keep it current.
type Agenda struct {
	store *Cache
	// index is never logged: Shard.Apply derives it.
	index *Cache
	// earliest is at or before every entry's time, and exact is whether some entry still has it.
	earliest int64
	exact    bool
	// from is at or before every key of the index. It spares a scan the removed entries with the earliest time.
	from string
	// leastAdded is the earliest time that an entry has been given since the last scan began.
	leastAdded int64
}

func (c *Cache) openAgenda() error {
	index, err := open(c.config, c.config.Shard.IndexReader(), nothing)
	if err != nil {
		return err
	}
	a := &Agenda{store: c, index: index}
	c.Agenda = a
	c.config.Journal.AfterRollback(func() error {
		a.from, a.exact, a.leastAdded = "", false, timing.Unknown // entries may be back anywhere
		return nil
	})
	return a.Refresh()
}

// timeOf returns the time by which a value with this timestamp is ordered. Under ByDeadline, values are strings.
func (a *Agenda) timeOf(value any, timestamp int64) int64 {
	if a.store.config.Shard.Spec.TimeIndex == storage.ByDeadline {
		return storage.ReadTime(*value.(*string))
	}
	return timestamp
}

// move gives e, which has not been changed yet, another time. timing.Never takes it out.
func (a *Agenda) move(e *Entry, to int64) {
	if e.Present {
		was := a.timeOf(e.Value, e.Time)
		if was == to {
			return
		}
		a.mirror(was, e.key, false)
		a.exact = a.exact && was > a.earliest
	}
	if to != timing.Never {
		a.from = min(a.from, a.mirror(to, e.key, true))
		a.leastAdded = min(a.leastAdded, to)
		a.store.config.Journal.Lower(&a.earliest, to)
	}
}

// mirror adds a key to the index or removes it, and returns its position. It needs no read, as the index holds what the store does.
func (a *Agenda) mirror(at int64, key string, present bool) string {
	entry := &Entry{key: storage.Position(at) + key, Value: nothing.Zero, Present: !present, logged: !present}
	entry.size = a.index.sizeOf(len(entry.key), 0)
	a.index.mark(entry, present)
	return entry.key
}

// Earliest is at or before every entry's time. It is timing.Never only in an empty store.
func (a *Agenda) Earliest() int64 { return a.earliest }

// Refresh makes Earliest the time of the first entry.
func (a *Agenda) Refresh() (err error) {
	if !a.exact {
		a.scan(timing.Unknown, func(_ *Entry, failure error) bool {
			err = failure
			return false
		})
	}
	return err
}

// Latest returns the time of the last entry, or timing.Unknown in an empty store.
func (a *Agenda) Latest() (int64, error) {
	for last, err := range a.index.Scan(storage.Span{From: storage.Position(a.earliest), Open: true, Reverse: true}) {
		if err != nil {
			return 0, err
		}
		return storage.ReadTime(last.key), nil
	}
	return timing.Unknown, nil
}

// Due yields the first entry for as long as its time, which is then Earliest, is at or before through. So
// the loop must remove or move each one, or end. It may change others too: the order is always the present one.
func (a *Agenda) Due(through int64) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for again := true; again && a.earliest <= through; {
			again = a.scan(through, yield)
		}
	}
}

// scan reports whether it must start again, as it could miss an entry that has become due meanwhile.
func (a *Agenda) scan(through int64, yield func(*Entry, error) bool) (again bool) {
	a.leastAdded = timing.Never
	for first, err := range a.index.Scan(storage.Span{From: max(a.from, storage.Position(a.earliest)), Open: true}) {
		if err != nil {
			yield(nil, err)
			return false
		}
		at := storage.ReadTime(first.key)
		a.noteFirst(at)
		if at < a.leastAdded {
			a.from = first.key
		}
		if at > through {
			return false
		}
		e, err := a.store.Peek(bytesOf(first.key[storage.TimeBytes:]))
		if !yield(e, err) || err != nil {
			return false
		}
		if a.leastAdded <= through {
			return true
		}
	}
	a.noteFirst(timing.Never)
	return false
}

// noteFirst takes the time of the first entry that was there when the scan began.
func (a *Agenda) noteFirst(at int64) {
	a.exact = at <= a.leastAdded
	if at = min(at, a.leastAdded); at != a.earliest {
		a.store.config.Journal.Set(&a.earliest, at)
	}
}
