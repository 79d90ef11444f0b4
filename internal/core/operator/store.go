package operator

import (
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/serde"
)

// StoreDef declares a store in a topology.
type StoreDef struct {
	storage.Spec
	codec.Serdes
	// Queryable is false for a store that an operator keeps for itself.
	Queryable bool
	Versioned bool
	// Windows and WindowKeys are set for a window or session store that is Queryable.
	Windows    *timing.Windows
	WindowKeys *codec.WindowKeys
	// Retention is how far behind its newest entry a processor's window or session store, or a versioned one, reaches.
	Retention int64
	// Expiry, if above 0, is how long a row of a key-value store lasts.
	Expiry int64
	// Timers is set for a processor's timers.
	Timers *Timers
	// Top is the length of the rankings that it holds, if it does.
	Top int
	// Format, Holds and Shape describe a store that is not Queryable. Holds is stored, so its wording cannot change.
	Format Format
	Holds  string
	Shape  Shape
	// Err says why a store that a user declared for a processor is impossible.
	Err error
}

// Bounds returns the start and end of the window of an entry.
func (s *StoreDef) Bounds(id storage.ID[string]) (start, end int64) {
	if s.Windows.Kind == timing.Session {
		return id.Sub, id.At
	}
	return id.At, s.Windows.End(id.At)
}

// ExpireAfter has the rows of a key-value store expire at an age.
func (s *StoreDef) ExpireAfter(age time.Duration) (err error) {
	s.TimeIndex = storage.ByTimestamp
	s.Expiry, err = timing.Millis("the age at which rows expire", age, time.Millisecond)
	return err
}

// OpenStore is a store in one task.
type OpenStore struct {
	cache.Logged
	Name      string
	Shard     *storage.Shard
	Changelog wire.TopicPartition
	TopicID   wire.TopicID
	values    *slot.Type
	versioned bool
}

// ChangelogTopic names a store's changelog as Kafka Streams does.
func ChangelogTopic(application, store string) string {
	return application + "-" + store + "-changelog"
}

// OpenStores returns the task's stores.
func (e *Env) OpenStores() []*OpenStore { return e.stores }

// openStore returns the task's instance of a store, which open makes on first use.
func openStore[S cache.Logged](e *Env, def *StoreDef, values *slot.Type, open func(cache.Config) (S, error)) (opened S, err error) {
	for _, known := range e.stores {
		if known.Name != def.Name {
			continue
		}
		opened, ok := known.Logged.(S)
		if !ok || !known.values.Is(values) || known.versioned != def.Versioned {
			return opened, fmt.Errorf("store %q is already open with other types", def.Name)
		}
		return opened, nil
	}
	changelog, err := e.Outbox.Topic(ChangelogTopic(e.Application, def.Name))
	if err != nil {
		return opened, err
	}
	shard := e.Stores.Shard(def.Spec, e.Partition)
	opened, err = open(cache.Config{Task: &e.Caches, Shard: shard, Changelog: changelog.Name, MaxRecordBytes: changelog.MaxRecordBytes})
	if err != nil {
		return opened, err
	}
	e.stores = append(e.stores, &OpenStore{
		Logged: opened, Name: def.Name, Shard: shard, values: values, versioned: def.Versioned,
		Changelog: wire.TopicPartition{Topic: changelog.Name, Partition: e.Partition}, TopicID: changelog.ID,
	})
	return opened, nil
}

func (e *Env) openKeyValues(def *StoreDef, values *codec.Serde) (*cache.Cache, error) {
	return openStore(e, def, values.Type, func(c cache.Config) (*cache.Cache, error) { return cache.Open(c, values) })
}

func (e *Env) openTimeline(def *StoreDef, values *codec.Serde) (*cache.Timeline, error) {
	return openStore(e, def, values.Type, func(c cache.Config) (*cache.Timeline, error) { return cache.OpenTimeline(c, values) })
}

func (e *Env) openVersioned(def *StoreDef) (*cache.Versioned, error) {
	timeline, err := openStore(e, def, def.Value.Type, func(c cache.Config) (*cache.Timeline, error) {
		return cache.OpenTimeline(c, cache.VersionSerde(def.Value))
	})
	if err != nil {
		return nil, err
	}
	newest, err := e.newest(def.Name, timeline)
	pruned := e.counter(def.Name+Pruned, 0)
	store := cache.NewVersioned(timeline, def.Value, def.Retention, newest, pruned, e.readersOf(def).Low)
	if formerly := e.formerLayoutsOf(def.Name); len(formerly.all) > 0 {
		store.PrunedElsewhere = formerly.hadClosed
	}
	return store, err
}

func (e *Env) readersOf(def *StoreDef) *watermark.Upstream {
	if e.Readers[def.Name] == nil {
		e.Readers[def.Name] = new(watermark.Upstream)
	}
	return e.Readers[def.Name]
}

// The ends of the names of a store's counters.
const (
	// Newest has the latest time written.
	Newest = "/newest"
	// Pruned has the time before which a versioned store's history is gone.
	Pruned = "/pruned"
)

// newest returns the Newest counter. Where none was committed, as after a takeover, it is read from the store.
// After a rescale it is the slowest old partition's, and the store can hold later entries.
func (e *Env) newest(store string, timeline *cache.Timeline) (_ *int64, err error) {
	newest := e.counter(store+Newest, timing.Unknown)
	if *newest == timing.Unknown {
		*newest, err = timeline.Latest()
	}
	return newest, err
}

// rawBytes is the serde of a working store whose operator encodes the values itself, into strings.
func rawBytes() *codec.Serde { return codec.Erase(serde.String()) }

// openAgenda opens a working store that is indexed ByDeadline.
func (e *Env) openAgenda(def *StoreDef) (*cache.Cache, error) {
	return e.openKeyValues(def, rawBytes())
}

// putNumbers sets an entry of such a store to its deadline and any other numbers.
func putNumbers(store *cache.Cache, e *cache.Entry, time int64, numbers ...int64) error {
	data := make([]byte, 0, 3*storage.TimeBytes)
	for _, number := range numbers {
		data = storage.AppendTime(data, number)
	}
	return store.Set(e, new(string(data)), time)
}

// numberIn returns one of the numbers that putNumbers wrote, or timing.Unknown if there are too few.
func numberIn(e *cache.Entry, index int) int64 {
	data := bytesIn(e)
	if len(data) < (index+1)*storage.TimeBytes {
		return timing.Unknown
	}
	return storage.ReadTime(data[index*storage.TimeBytes:])
}

// bytesIn returns the value of an entry of a store that was opened with rawBytes.
func bytesIn(e *cache.Entry) string { return *e.Value.(*string) }
