package operator

import (
	"fmt"
	"iter"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/storage"
)

// Records is a scan of a processor's store. A record is borrowed until the next, and is nil with an error.
type Records = iter.Seq2[*codec.Record, error]

// processorStore is what all of a processor's open stores have. They copy what they are
// given and what they return, and have the host note each error that they hand out.
type processorStore struct {
	host *Host
	def  *StoreDef
	keys *keyCodec
	// values copies the user's values.
	values *cache.Values
	// copied is the slot of a copy on its way into the store.
	copied any
	// expiry is nil if the entries last.
	expiry *expiry
}

// openFor calls open with a declaration, which has the Spec under which the topology knows it.
// Any error is noted, so that the host refuses to start the task.
func (h *Host) openFor(declared *StoreDef, open func(*StoreDef) (*cache.Values, error)) processorStore {
	i := slices.IndexFunc(h.def.Stores, func(known *StoreDef) bool { return known.Name == declared.Name })
	if i < 0 {
		_ = h.note(fmt.Errorf("store %q is not one of this processor's: pass it to Process", declared.Name))
		return processorStore{}
	}
	def := new(*declared)
	def.Spec, def.Expiry = h.def.Stores[i].Spec, h.def.Stores[i].Expiry
	values, err := open(def)
	if h.note(err) != nil {
		return processorStore{}
	}
	return processorStore{host: h, def: def, keys: h.keysOf(def), values: values, copied: def.Value.New()}
}

// copyOut copies what a lookup found into a slot, or clears that.
func (s *processorStore) copyOut(into any, e *cache.Entry, err error) (found bool, _ error) {
	found = err == nil && e != nil && e.Present && !s.expiry.hides(e, s.host.eventTime)
	if found {
		err = s.values.Clone(into, e.Value)
	}
	if !found || err != nil {
		s.def.Value.Clear(into)
		return false, s.host.note(err)
	}
	return true, nil
}

// records turns entries into records, and stops at the first error. In a window or session store the keys are windowed.
func (s *processorStore) records(entries iter.Seq2[*cache.Entry, error], store *cache.Cache) Records {
	return func(yield func(*codec.Record, error) bool) {
		key, value := s.def.Key.New(), s.def.Value.New()
		rec := &codec.Record{Key: key}
		if s.def.Windows != nil {
			rec.Key = s.def.WindowKeys.New()
		}
		for e, err := range store.Existing(entries) {
			if err == nil && s.expiry.hides(e, s.host.eventTime) {
				continue
			}
			if err == nil {
				err = s.read(rec, key, value, e, store.ID(e))
			}
			if err != nil {
				yield(nil, s.host.note(err))
				return
			}
			if !yield(rec, nil) {
				return
			}
		}
	}
}

// read fills rec with a copy of an entry, by way of the slots key and value.
func (s *processorStore) read(rec *codec.Record, key, value any, e *cache.Entry, id storage.ID[string]) error {
	if err := s.keys.decode(id.Key, key); err != nil {
		return err
	}
	if s.def.Windows != nil {
		start, end := s.def.Bounds(id)
		s.def.WindowKeys.Set(rec.Key, key, start, end)
	}
	stored := e.Value
	if s.def.Versioned {
		stored = cache.VersionValue(e)
	}
	rec.Time = e.Time
	if stored == nil {
		rec.Value = nil
		return nil
	}
	rec.Value = value
	return s.values.Clone(value, stored)
}

func (s *processorStore) failing(err error) Records {
	return func(yield func(*codec.Record, error) bool) { yield(nil, s.host.note(err)) }
}

// KeyValueStore is a processor's open key-value store.
type KeyValueStore struct {
	processorStore
	store *cache.Cache
}

// OpenKeyValues opens a key-value store.
func (h *Host) OpenKeyValues(declared *StoreDef) *KeyValueStore {
	s := new(KeyValueStore)
	s.processorStore = h.openFor(declared, func(def *StoreDef) (_ *cache.Values, err error) {
		if s.store, err = h.openKeyValues(def, def.Value); err != nil {
			return nil, err
		}
		return &s.store.Values, nil
	})
	s.expiry, _ = h.locals[expiryOf(declared.Name)].(*expiry)
	return s
}

func (s *KeyValueStore) load(key any) (*cache.Entry, error) {
	encoded, err := s.keys.encode(key)
	if err != nil {
		return nil, err
	}
	return s.store.Load(encoded)
}

// Get copies key's value into a slot.
func (s *KeyValueStore) Get(key, into any) (found bool, err error) {
	e, err := s.load(key)
	return s.copyOut(into, e, err)
}

// Put sets key's value.
func (s *KeyValueStore) Put(key, value any) error {
	e, err := s.load(key)
	if err == nil {
		err = s.store.Clone(s.copied, value)
	}
	if err == nil {
		err = s.store.Set(e, s.copied, s.host.Time)
	}
	return s.host.note(err)
}

// Delete removes key's value.
func (s *KeyValueStore) Delete(key any) error {
	e, err := s.load(key)
	if err == nil {
		s.store.Delete(e, s.host.Time)
	}
	return s.host.note(err)
}

// Range yields the entries from one key to another, both included.
func (s *KeyValueStore) Range(from, to any, reverse bool) Records {
	span := storage.Span{Reverse: reverse}
	first, err := s.keys.encode(from)
	if err != nil {
		return s.failing(err)
	}
	span.From = string(first)
	last, err := s.keys.encode(to)
	if err != nil {
		return s.failing(err)
	}
	span.To = string(last) + "\x00"
	return s.records(s.store.Scan(span), s.store)
}

// Prefix yields the entries whose key's bytes start with prefix.
func (s *KeyValueStore) Prefix(prefix []byte, reverse bool) Records {
	span := storage.Prefixed(prefix)
	span.Reverse = reverse
	return s.records(s.store.Scan(span), s.store)
}
