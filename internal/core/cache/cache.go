// Package cache is a task's stores: decoded values in a write-back cache, over
// the committed bytes in storage, with every change bound for a changelog.
package cache

import (
	"fmt"
	"hash/maphash"
	"math"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/serde"
)

// Task is what the stores of one task share.
type Task struct {
	Budget  *Budget
	Journal *undo.Journal
	Turn    *turn.Signal
	Checks  Checks
	// EnterSerde, if set, comes before each call of a store's serde.
	EnterSerde func()
	// Pinned keeps other tasks from evicting the stores' entries while a step is paused.
	Pinned bool
}

// Config is what a task gives a store to open it.
type Config struct {
	*Task
	Shard *storage.Shard
	// Changelog is the topic that serdes are told they write.
	Changelog string
	// MaxRecordBytes returns the present bound on a changelog record; 0 is none.
	MaxRecordBytes func() int
}

// Cache is an ordered map of decoded values, for one goroutine. Changed entries
// stay in it until they are committed.
type Cache struct {
	Values
	allocator
	config    Config
	committed *storage.Reader
	undo      undoLog

	entries hashTable
	// dirty also has vanished entries, which no longer are.
	dirty    []*Entry
	vanished int
	// ordered holds dirty[:sorted] and, if complete, every committed
	// entry too. It is filled only when a scan needs it.
	ordered  keyOrder
	sorted   int
	complete bool
	// uncached counts the committed entries that are not in the cache. While there
	// are none, nothing needs a read. In a large store it is set too high to reach zero.
	uncached int64
	// ceiling is above every committed key.
	ceiling string
	filter  keyFilter
	// roster is set while it takes the place of a Timeline's index, and of scans by key.
	roster *roster
	// loops are those of Existing that are under way.
	loops []*loop
	// onUncached, if set, is called when an eviction has left the cache without some committed entries.
	onUncached func()
	gaps       gaps
	seed       maphash.Seed

	cleanBytes, dirtyBytes int64
	// copiesLongKeys is whether the store may have a roster, which does that.
	copiesLongKeys bool
	// typicalSize stands in for the encoded length of a value not yet encoded.
	typicalSize int
	// sizer is nil if values are sized by their encoded length alone.
	sizer *slot.Sizer

	// Agenda is nil unless the store has a TimeIndex.
	Agenda *Agenda
}

// uncounted is a number of entries that is too high to reach zero.
const uncounted = math.MaxInt64 / 2

// firstTypicalSize holds until a store has read or committed a value. It errs high, as a serde can make a value many times its size.
const firstTypicalSize = 1 << 10

// Open opens a key-value store whose shard is up to date.
func Open(config Config, values *codec.Serde) (*Cache, error) {
	c, err := open(config, config.Shard.Reader(), values)
	if err != nil || config.Shard.Spec.TimeIndex == 0 {
		return c, err
	}
	if err := c.openAgenda(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func open(config Config, committed *storage.Reader, values *codec.Serde) (*Cache, error) {
	c := &Cache{
		Values:    Values{Serde: values.Announced(config.EnterSerde), ctx: serde.Context{Topic: config.Changelog}, store: config.Shard.Spec.Name},
		allocator: newAllocator(values.Type),
		config:    config,
		committed: committed,
		entries:   newHashTable(config.Shard.Spec.Layout == storage.TimeWindow),
		seed:      maphash.MakeSeed(),
		sizer:     slot.NewSizer(values.Type),

		typicalSize: firstTypicalSize,
	}
	c.undo = undoLog{cache: c, values: slot.Stack{Type: values.Type}}
	if err := c.countCommitted(); err != nil {
		return nil, err
	}
	c.filter = keyFilter{whole: c.uncached == 0, unlearned: storage.Span{Open: true}}
	if values == nothing { // an index is only scanned
		c.filter = keyFilter{abandoned: true}
	}
	config.Budget.caches = append(config.Budget.caches, c)
	return c, nil
}

func (c *Cache) countCommitted() error {
	mostCounted := int64(1 << 15)
	if c.config.Shard.Spec.Layout.Indexed() { // a roster needs the count
		mostCounted = max(mostCounted, min(c.config.Budget.cacheLimit/int64(2*(c.overhead+rosterBytes)), 1<<20))
	}
	return c.committed.Scan(storage.Span{Open: true, Reverse: true}, func(key, payload []byte, _ int64) bool {
		c.uncached++
		if c.uncached == 1 {
			c.ceiling = string(key) + "\x00"
			c.typicalSize = len(payload)
		}
		if c.uncached > mostCounted {
			c.uncached = uncounted
			return false
		}
		return true
	})
}

// ID returns the key and the times that identify e.
func (c *Cache) ID(e *Entry) storage.ID[string] {
	return storage.ParseKey(c.config.Shard.Spec.Layout, e.key)
}

// Load returns key's entry, present or not.
func (c *Cache) Load(key []byte) (*Entry, error) {
	c.config.Budget.lookups++
	if e := c.entries.find(borrowed(key)); e != nil {
		e.chances = 1
		return e, nil
	}
	e, err := c.read(key)
	if err != nil || c.config.Budget.overrun() {
		return e, err
	}
	return c.admit(e), nil
}

// Peek is Load without admitting the entry, for one that will not be read again soon.
func (c *Cache) Peek(key []byte) (*Entry, error) {
	c.config.Budget.lookups++
	if e := c.entries.find(borrowed(key)); e != nil {
		return e, nil
	}
	return c.read(key)
}

func (c *Cache) read(key []byte) (*Entry, error) {
	if c.mayBeCommitted(key) {
		c.config.Budget.misses++
		payload, time, found, err := c.committed.Get(key)
		if err != nil {
			return nil, err
		}
		if found {
			return c.decodeEntry(borrowed(key), payload, time)
		}
		if err := c.learnAfter(1); err != nil {
			return nil, err
		}
	}
	return c.absent(key), nil
}

// ReadCommitted decodes the value that key had at the last commit. It must have had one.
func (c *Cache) ReadCommitted(key string, into any) error {
	payload, _, found, err := c.committed.Get(bytesOf(key))
	if err != nil {
		return err
	}
	if !found {
		return &storage.BackendError{Store: c.store, Err: fmt.Errorf("the committed entry %x is gone", key)}
	}
	return c.DecodeStored(payload, into)
}

func (c *Cache) absent(key []byte) *Entry {
	e := c.newEntry(borrowed(key))
	e.size = c.sizeOf(len(key), c.typicalSize)
	return e
}

func (c *Cache) decodeEntry(key string, payload []byte, time int64) (*Entry, error) {
	e := c.newEntry(key)
	e.Time, e.Present, e.logged = time, true, true
	if err := c.DecodeStored(payload, e.Value); err != nil {
		return nil, err
	}
	e.size = c.decodedSize(e, len(payload))
	return e, nil
}

func (c *Cache) admit(e *Entry) *Entry {
	e.cached = true
	if e.Present {
		c.uncached--
	}
	c.entries.add(e)
	c.charge(int64(e.size), 0)
	return e
}

func (c *Cache) charge(clean, dirty int64) {
	c.cleanBytes += clean
	c.dirtyBytes += dirty
	c.config.Budget.clean += clean
	c.config.Budget.dirty += dirty
}

// evict drops about this share of the clean entries. One that was used since the last pass gets a second chance.
func (c *Cache) evict(share float64) {
	target := int64(float64(c.cleanBytes) * (1 - share))
	for c.cleanBytes > target {
		var room [WarmRun]*Entry
		var hashes [WarmRun]uint64
		count := min(WarmRun, c.entries.count/2+1)
		c.entries.next(room[:count], hashes[:count])
		c.filter.warm(hashes[:count])
		for _, e := range room[:count] {
			switch {
			case e.dirty || !e.cached || c.cleanBytes <= target:
			case e.chances > 0:
				e.chances--
			default:
				c.drop(e)
			}
		}
	}
	if c.complete && c.uncached > 0 {
		c.forgetOrder()
	}
	if c.onUncached != nil && c.uncached > 0 {
		c.onUncached()
	}
}

func (c *Cache) drop(e *Entry) {
	c.entries.remove(e)
	e.cached = false
	if e.Present {
		c.uncached++
		c.remember(e.key)
	}
	c.charge(-int64(e.size), 0)
}

// forgetAll leaves a cache with no dirty entry knowing nothing, so that its storage may change without it.
func (c *Cache) forgetAll() {
	c.charge(-c.cleanBytes, 0)
	c.forgetOrder()
	c.resetFilter(keyFilter{abandoned: true})
	c.entries = newHashTable(c.entries.timed)
	c.uncached, c.ceiling, c.gaps = uncounted, storage.Position(timing.Never), nil
}

// Close gives the cache's memory back to its budget.
func (c *Cache) Close() {
	c.charge(-c.cleanBytes, -c.dirtyBytes)
	c.countDirty(c.vanished - len(c.dirty))
	c.resetFilter(keyFilter{})
	c.config.Budget.remove(c)
	if c.Agenda != nil {
		c.Agenda.index.Close()
	}
}
