package cache

import (
	"slices"

	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

// Prefetcher is a store that can read keys ahead of their records.
type Prefetcher interface {
	// Room returns how many entries the store can take in ahead of their use
	// without pushing each other out, or 0 if it has no need to.
	Room() int
	// Prefetch caches the entries of records' keys that are about to be used. Reading them
	// in order, in one pass, costs a fraction of reading each when it is needed.
	Prefetch(records []wire.Record) error
	// Warm is told of up to WarmRun records whose keys are about to be used. It changes
	// nothing, but in a large cache those lookups then do not wait for memory.
	Warm(records []wire.Record)
}

// WarmRun is the most records that Warm takes.
const WarmRun = 128

// fitsProcessorCache is the number of entries below which warming gains nothing.
const fitsProcessorCache = 512

// prefetchedChances is enough for an entry to outlast eviction until its record comes.
const prefetchedChances = 3

// Room implements Prefetcher.
func (c *Cache) Room() int {
	if c.uncached == 0 {
		return 0
	}
	return int(c.prefetchBytes() / int64(c.sizeOf(len(c.ceiling), c.typicalSize)))
}

func (c *Cache) prefetchBytes() int64 {
	return c.config.Budget.cacheLimit / int64(2*len(c.config.Budget.caches))
}

// Prefetch implements Prefetcher.
func (c *Cache) Prefetch(records []wire.Record) error {
	return c.prefetch(nil, records)
}

// admitMissing adds an absent entry for each record's key that takes a read. In a TimeWindow store, window is its start.
func (c *Cache) admitMissing(window []byte, records []wire.Record) (missing []*Entry) {
	key := slices.Clone(window)
	for run := range slices.Chunk(records, WarmRun) {
		c.warm(window, run)
		for i := range run {
			key = append(key[:len(window)], run[i].Key...)
			if e := c.entries.find(borrowed(key)); e != nil {
				e.chances = prefetchedChances
			} else if c.mayBeCommitted(key) {
				missing = append(missing, c.admit(c.absent(key)))
			}
		}
	}
	return missing
}

func (c *Cache) prefetch(window []byte, records []wire.Record) error {
	missing := c.admitMissing(window, records)
	c.config.Budget.misses += int64(len(missing))
	missing = byKey(missing)
	filled, vain := 0, 0
	defer func() {
		for _, e := range missing[filled:] {
			c.drop(e) // Load will read it, and meet any failure with a record to name
		}
	}()
	// Between two reads it can stop for a slow disk.
	const mostKeys = 1 << 15
	for room := c.prefetchBytes(); filled < len(missing); {
		part := missing[filled:min(filled+mostKeys, len(missing))]
		// Decoding waits until the backend is done, as a serde may take its time or panic.
		found, err := c.committed.GetSorted(len(part), func(i int) string { return part[i].key }, room)
		if err != nil {
			return err
		}
		for i := range found {
			// Decoded values can take many times their bytes.
			if c.config.Budget.overrun() || c.config.Turn.Spent() || !c.fill(part[i], &found[i]) {
				return nil
			}
			filled++
			if found[i].Payload == nil {
				vain++
			}
			room -= int64(len(found[i].Payload))
		}
		if len(found) < len(part) {
			break
		}
	}
	return c.learnAfter(vain)
}

// fill gives an admitted entry what was read for it, and reports whether that could be decoded.
func (c *Cache) fill(e *Entry, stored *storage.Entry) bool {
	e.chances = prefetchedChances
	if stored.Payload == nil {
		return true
	}
	c.config.Turn.Answer()
	if c.DecodeStored(stored.Payload, e.Value) != nil {
		return false
	}
	size := c.decodedSize(e, len(stored.Payload))
	c.charge(int64(size-e.size), 0)
	e.size = size
	e.Time, e.Present, e.logged = stored.Time, true, true
	c.uncached--
	c.typicalSize += (len(stored.Payload) - c.typicalSize) / 8
	return true
}

func byKey(entries []*Entry) []*Entry {
	sorted := make([]*Entry, len(entries))
	for to, from := range storage.KeyOrder(len(entries), func(i int) []byte { return bytesOf(entries[i].key) }) {
		sorted[to] = entries[from]
	}
	return sorted
}

// Warm implements Prefetcher.
func (c *Cache) Warm(records []wire.Record) { c.warm(nil, records) }

func (c *Cache) warm(window []byte, records []wire.Record) {
	if c.entries.count < fitsProcessorCache {
		return
	}
	var windowStart int64
	if window != nil {
		windowStart = storage.ReadTime(window)
	}
	var hashes [WarmRun]uint64
	for i := range records {
		hashes[i] = c.entries.hashAt(uint64(windowStart), records[i].Key)
	}
	c.entries.warm(hashes[:len(records)], new([WarmRun]*Entry))
	c.filter.warm(hashes[:len(records)])
}

// LatestWindow reads ahead in a TimeWindow store, on the guess that the next
// records fall into the window of the last.
type LatestWindow struct {
	*Cache
	// Key starts with that window's start.
	Key *[]byte
}

// Warm implements Prefetcher.
func (w LatestWindow) Warm(records []wire.Record) { w.warm(*w.Key, records) }

// Prefetch implements Prefetcher.
func (w LatestWindow) Prefetch(records []wire.Record) error {
	return w.prefetch((*w.Key)[:storage.TimeBytes], records)
}
