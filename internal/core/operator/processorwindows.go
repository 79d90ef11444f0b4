package operator

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// WindowStore is a processor's open window or session store. It forgets entries
// that fall more than the retention behind the newest one.
type WindowStore struct {
	processorStore
	timeline *cache.Timeline
	newest   *int64
	formerly formerLayouts
}

// OpenWindows opens a window or session store.
func (h *Host) OpenWindows(declared *StoreDef) *WindowStore {
	s := new(WindowStore)
	s.processorStore = h.openFor(declared, func(def *StoreDef) (_ *cache.Values, err error) {
		if _, err := h.checkShape(def); err != nil {
			return nil, err
		}
		if s.timeline, err = h.openTimeline(def, def.Value); err != nil {
			return nil, err
		}
		s.formerly = h.formerLayoutsOf(def.Name)
		s.newest, err = h.newest(def.Name, s.timeline)
		return &s.timeline.Values, err
	})
	return s
}

func (s *WindowStore) oldest() int64 { return max(0, *s.newest-s.def.Retention+1) }

// position returns a window's place in the store's order. Only a session needs its end.
func (s *WindowStore) position(start, end time.Time) (at, sub int64) {
	if s.def.Windows.Kind == timing.Session {
		return end.UnixMilli(), start.UnixMilli()
	}
	return start.UnixMilli(), 0
}

// find returns no entry for a time that has been forgotten.
func (s *WindowStore) find(key any, start, end time.Time) (*cache.Entry, error) {
	at, sub := s.position(start, end)
	encoded, err := s.keys.encode(key)
	if err != nil || at < s.oldest() || s.formerly.hadClosed(encoded, at) {
		return nil, err
	}
	return s.timeline.Find(encoded, at, sub)
}

// Get copies a window's value into a slot.
func (s *WindowStore) Get(key any, start, end time.Time, into any) (found bool, err error) {
	e, err := s.find(key, start, end)
	return s.copyOut(into, e, err)
}

// Put sets a window's value. One too old to keep is dropped.
func (s *WindowStore) Put(key any, start, end time.Time, value any) error {
	return s.host.note(s.put(key, start, end, value))
}

func (s *WindowStore) put(key any, start, end time.Time, value any) error {
	at, sub := s.position(start, end)
	if s.def.Windows.Kind == timing.Session && (sub < 0 || at < sub) {
		return fmt.Errorf("a session from %v to %v starts before 1970 or after its end", start, end)
	}
	if err := codec.CheckTime(at); err != nil {
		return err
	}
	e, err := s.find(key, start, end)
	if err != nil {
		return err
	}
	if err := s.timeline.Clone(s.copied, value); err != nil {
		return err
	}
	if e == nil {
		return s.host.Drop(record.DropLate)
	}
	if err := s.timeline.Put(e, s.copied, s.host.Time); err != nil {
		return err
	}
	s.host.Journal.Raise(s.newest, at)
	return s.timeline.Expire(s.oldest(), s.def.Retention/8)
}

// Delete removes a window, if it is there.
func (s *WindowStore) Delete(key any, start, end time.Time) error {
	e, err := s.find(key, start, end)
	if err == nil && e != nil {
		s.timeline.Remove(e, s.host.Time)
	}
	return s.host.note(err)
}

// Fetch yields key's windows that start from one time to another, or its sessions that overlap those times.
func (s *WindowStore) Fetch(key any, from, to time.Time, reverse bool) Records {
	encoded, err := s.keys.encode(key)
	if err != nil {
		return s.failing(err)
	}
	encoded = slices.Clone(encoded) // the store may be asked for other keys before the loop begins
	first, last := max(from.UnixMilli(), s.oldest()), timing.Until(to)
	if first <= s.formerly.through {
		first = max(first, s.formerly.closedFor(encoded)+1)
	}
	if s.def.Windows.Kind != timing.Session {
		return s.records(s.timeline.OfKey(encoded, first, last, reverse), s.timeline.Cache)
	}
	ending := s.timeline.OfKey(encoded, first, timing.Never, reverse)
	overlapping := s.only(ending, func(id storage.ID[string]) bool { return id.Sub <= last })
	return s.records(overlapping, s.timeline.Cache)
}

// Between yields every key's windows that start, or sessions that end, from one time to another.
func (s *WindowStore) Between(from, to time.Time, reverse bool) Records {
	first := max(from.UnixMilli(), s.oldest())
	entries := s.timeline.ByTime(storage.Between(first, timing.Until(to), reverse))
	if first <= s.formerly.through {
		entries = s.only(entries, func(id storage.ID[string]) bool { return !s.formerly.hadClosed([]byte(id.Key), id.At) })
	}
	return s.records(entries, s.timeline.Cache)
}

func (s *WindowStore) only(entries iter.Seq2[*cache.Entry, error], keeps func(storage.ID[string]) bool) iter.Seq2[*cache.Entry, error] {
	return func(yield func(*cache.Entry, error) bool) {
		for e, err := range entries {
			if err == nil && !keeps(s.timeline.ID(e)) {
				continue
			}
			if !yield(e, err) {
				return
			}
		}
	}
}
