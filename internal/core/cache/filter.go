package cache

import (
	"github.com/freshet-go/freshet/internal/storage"
)

// keyFilter is a Bloom filter of the committed keys that the cache does not hold. In a store that has outgrown
// the cache, it spares each new key a read. It is told of each key that is evicted. Those that were
// committed before the cache was opened it learns a few at a time, whenever a read has been in vain.
type keyFilter struct {
	// layers grow, and only the last is added to. A key's bits are in one word of it.
	layers [][]uint64
	// room is how many more keys the last layer takes.
	room  int
	bytes int64
	// unlearned is the span of the committed keys that it has yet to be told of, unless it is whole.
	unlearned storage.Span
	whole     bool
	// abandoned is set once the store's keys have proved too many.
	abandoned bool
	// touched keeps the compiler from dropping the loads of warm.
	touched uint64
}

const (
	// keysPerWord gives about one false answer in a hundred, for each layer.
	keysPerWord = 5
	firstWords  = 64
	layerGrowth = 8
	// keysPerVainRead take about as long to scan as one read does.
	keysPerVainRead = 32
)

func bitsOf(hash uint64) uint64 {
	return 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63) | 1<<(hash>>34&63)
}

// wordOf uses none of the bits that bitsOf does.
func wordOf(layer []uint64, hash uint64) *uint64 {
	return &layer[uint64(uint32(hash))*uint64(len(layer))>>32]
}

func (f *keyFilter) has(hash uint64) bool {
	bits := bitsOf(hash)
	for _, layer := range f.layers {
		if *wordOf(layer, hash)&bits == bits {
			return true
		}
	}
	return false
}

// warm brings the words of some hashes into the processor's cache, as hashTable.warm does entries.
func (f *keyFilter) warm(hashes []uint64) {
	for _, layer := range f.layers {
		for _, hash := range hashes {
			f.touched += *wordOf(layer, hash)
		}
	}
}

// mayBeCommitted reports whether a key that is not cached takes a read.
func (c *Cache) mayBeCommitted(key []byte) bool {
	if c.uncached == 0 || string(key) >= c.ceiling {
		return false
	}
	return !c.filter.whole || c.filter.has(c.entries.hash(borrowed(key)))
}

// remember adds a key. Over its share of the budget the filter starts again, which rids it of keys that have been deleted.
func (c *Cache) remember(key string) {
	f, hash := &c.filter, c.entries.hash(key)
	if f.abandoned || f.has(hash) {
		return
	}
	if f.room == 0 {
		words := firstWords
		if len(f.layers) > 0 {
			words = layerGrowth * len(f.layers[len(f.layers)-1])
		}
		words = min(words, int(c.config.Budget.filterRoom()/word/2))
		if words < max(firstWords, int(f.bytes/word/2)) {
			c.resetFilter(keyFilter{unlearned: storage.Span{Open: true}, abandoned: !f.whole})
			return
		}
		f.layers, f.room = append(f.layers, make([]uint64, words)), words*keysPerWord
		f.bytes += int64(words * word)
		c.config.Budget.filters += int64(words * word)
	}
	*wordOf(f.layers[len(f.layers)-1], hash) |= bitsOf(hash)
	f.room--
}

func (c *Cache) resetFilter(to keyFilter) {
	c.config.Budget.filters -= c.filter.bytes
	c.filter = to
}

// learnAfter follows so many reads that have found nothing.
func (c *Cache) learnAfter(vainReads int) error {
	f := &c.filter
	if f.whole || f.abandoned || vainReads == 0 {
		return nil
	}
	const mostKeys, bytesPerKey = 1 << 16, 256
	left, stopped := min(vainReads*keysPerVainRead, mostKeys), false
	err := c.committed.Scan(f.unlearned, func(key, payload []byte, _ int64) bool {
		if left <= 0 {
			f.unlearned.From, stopped = string(key), true
			return false
		}
		c.remember(borrowed(key))
		left -= 1 + len(payload)/bytesPerKey // a scan reads the values too
		return !f.abandoned
	})
	f.whole = err == nil && !stopped && !f.abandoned
	return err
}
