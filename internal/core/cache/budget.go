package cache

import (
	"math"
	"slices"
)

// Budget bounds what the tasks that share one driver hold in memory, and what they leave
// for its next commit to do. Sizes are estimates: a decoded value counts as its type and
// what it points to, or as its encoded length if that is more.
type Budget struct {
	// Room is how many more bytes of output and changelog the driver can commit in time.
	Room int64
	// Output is the bytes in the tasks' outboxes.
	Output int64
	// Held counts the results that a commit must first emit, and Changed the entries that it must encode.
	Held, Changed Quota
	// HeldBytes is the output and changelog that each held result is expected to make.
	HeldBytes int64

	cacheLimit, dirtyLimit int64
	clean, dirty           int64
	// unlogged is the part of dirty that no changelog will get.
	unlogged int64
	// filters is what the caches' keyFilters take of cacheLimit.
	filters int64
	// ahead is what lookers tasks hold of records before their turn, and reserved the part of dirtyLimit that this takes.
	ahead, lookers, reserved int64
	caches                   []*Cache
	lookups, misses          int64
	// Workers' budgets are made one after another, and each is written for every record.
	_ [cacheLine]byte
}

// cacheLine is the most memory that two processor cores contend for as one.
const cacheLine = 128

// NewBudget allows cacheBytes of committed entries and uncommittedBytes of changed ones.
func NewBudget(cacheBytes, uncommittedBytes int64) *Budget {
	unlimited := Quota{Limit: math.MaxInt64}
	return &Budget{cacheLimit: cacheBytes, dirtyLimit: uncommittedBytes, Room: math.MaxInt64, Held: unlimited, Changed: unlimited}
}

// Full reports whether there is so much uncommitted work that it is time to commit.
func (b *Budget) Full() bool {
	return b.dirty+b.reserved > b.dirtyLimit || b.Unsent()+b.Held.Count*b.HeldBytes > b.Room || b.Held.reached() || b.Changed.reached()
}

// Unsent returns the bytes of output and changelog that the tasks have in memory.
func (b *Budget) Unsent() int64 { return b.dirty - b.unlogged + b.Output }

// Charge counts uncommitted memory that is held outside any cache.
func (b *Budget) Charge(bytes int64) {
	b.dirty += bytes
	b.unlogged += bytes
}

// TakeUsage returns the keys asked of the caches since the last call, and how many were read from the backend.
func (b *Budget) TakeUsage() (lookups, misses int64) {
	lookups, misses = b.lookups, b.misses
	b.lookups, b.misses = 0, 0
	return lookups, misses
}

// overrun reports whether one step has read so much that the caches cannot wait for Trim.
func (b *Budget) overrun() bool {
	const leastSlack = 8 << 20
	return b.clean-b.cacheLimit > max(b.cacheLimit/2, leastSlack)
}

// Trim evicts entries if the caches are over budget. Any step that is under way must have its caches Pinned.
func (b *Budget) Trim() {
	if b.clean > b.cacheLimit-b.filters {
		b.trim()
	}
}

func (b *Budget) trim() {
	// Going an eighth below the limit spreads the cost of a pass over many records.
	share := 1 - float64(b.cacheLimit-b.filters-b.cacheLimit/8)/float64(b.clean)
	for _, cache := range b.caches {
		if !cache.config.Pinned {
			cache.evict(share)
		}
	}
}

// filterRoom returns how many more bytes filters may take.
func (b *Budget) filterRoom() int64 { return b.cacheLimit/3 - b.filters }

func (b *Budget) remove(cache *Cache) {
	b.caches = slices.DeleteFunc(b.caches, func(other *Cache) bool { return other == cache })
}
