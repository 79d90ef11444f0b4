package operator

import (
	"errors"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// VersionedStore is a processor's open versioned store.
type VersionedStore struct {
	processorStore
	store *cache.Versioned
	found codec.Record
}

// OpenVersions opens a versioned store.
func (h *Host) OpenVersions(declared *StoreDef) *VersionedStore {
	s := new(VersionedStore)
	s.processorStore = h.openFor(declared, func(def *StoreDef) (_ *cache.Values, err error) {
		if s.store, err = h.openVersioned(def); err != nil {
			return nil, err
		}
		return &s.store.Plain, nil
	})
	return s
}

// AsOf returns a copy of the version of key that was in force at a time, or nil. It is valid until the next call.
func (s *VersionedStore) AsOf(key any, at time.Time) (*codec.Record, error) {
	encoded, err := s.keys.encode(key)
	if err != nil {
		return nil, s.host.note(err)
	}
	e, err := s.store.AsOf(encoded, at.UnixMilli())
	if e == nil {
		return nil, s.host.note(err)
	}
	if err := s.values.Clone(s.copied, cache.VersionValue(e)); err != nil {
		return nil, s.host.note(err)
	}
	s.found = codec.Record{Key: key, Value: s.copied, Time: e.Time}
	return &s.found, nil
}

// Write sets key's value from a time on. Nil deletes it.
func (s *VersionedStore) Write(key any, from time.Time, value any) error {
	encoded, err := s.keys.encode(key)
	if err := errors.Join(err, codec.CheckTime(from.UnixMilli())); err != nil {
		return s.host.note(err)
	}
	written, err := s.store.Write(encoded, value, from.UnixMilli())
	if err == nil && !written.Accepted {
		return s.host.Drop(record.DropLate)
	}
	return s.host.note(err)
}

// History yields key's versions that began from one time to another.
func (s *VersionedStore) History(key any, from, to time.Time, reverse bool) Records {
	encoded, err := s.keys.encode(key)
	if err != nil {
		return s.failing(err)
	}
	// The key is shown as it was given, as in AsOf, even if its serde leaves some of it out.
	given := s.def.Key.New()
	s.def.Key.Assign(given, key)
	encoded = slices.Clone(encoded) // the store may be asked for other keys before the loop begins
	versions := s.records(s.store.OfKey(encoded, from.UnixMilli(), timing.Until(to), reverse), s.store.Cache)
	return func(yield func(*codec.Record, error) bool) {
		for rec, err := range versions {
			if rec != nil {
				s.def.Key.Assign(rec.Key, given)
			}
			if !yield(rec, err) {
				return
			}
		}
	}
}
