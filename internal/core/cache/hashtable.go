package cache

import (
	"unsafe"
)

// hashTable finds a cache's entries by key. Beside a map it saves a step through
// memory for each lookup, and gives eviction a hand that keeps its place.
type hashTable struct {
	hasher
	// slots are probed in a row. Their number is a power of two, and a quarter stay empty.
	slots []hashSlot
	count int
	hand  int
	// touched keeps the compiler from dropping the loads of warm.
	touched uint64
}

type hashSlot struct {
	hash  uint64
	entry *Entry
}

const leastSlots = 16

func newHashTable(timed bool) hashTable {
	return hashTable{hasher: newHasher(timed), slots: make([]hashSlot, leastSlots)}
}

// warm brings the entries of some hashes into the processor's cache, and into entries. These
// loads do not wait for each other, as those of one lookup after another do.
func (t *hashTable) warm(hashes []uint64, entries *[WarmRun]*Entry) {
	t.warmSlots(hashes)
	slots, mask := t.slots, uint64(len(t.slots)-1)
	for n, hash := range hashes {
		i := hash
		for slots[i&mask].hash != hash && slots[i&mask].entry != nil {
			i++
		}
		entries[n] = slots[i&mask].entry
	}
	t.touch(entries[:len(hashes)])
}

// touch loads entries, which may be nil, and then their keys.
func (t *hashTable) touch(entries []*Entry) {
	sum := t.touched
	for _, e := range entries {
		if e != nil {
			sum += uint64(len(e.key)) + uint64(e.size)
		}
	}
	for _, e := range entries {
		if e != nil && e.key != "" {
			sum += uint64(e.key[0]) + uint64(e.key[len(e.key)-1])
		}
	}
	t.touched = sum
}

func (t *hashTable) warmSlots(hashes []uint64) {
	slots, mask := t.slots, uint64(len(t.slots)-1)
	sum := t.touched
	for _, hash := range hashes {
		sum += slots[hash&mask].hash
	}
	t.touched = sum
}

// find returns key's entry, or nil.
func (t *hashTable) find(key string) *Entry {
	hash, mask := t.hash(key), uint64(len(t.slots)-1)
	for i := hash; ; i++ {
		if slot := &t.slots[i&mask]; slot.entry == nil || slot.hash == hash && slot.entry.key == key {
			return slot.entry
		}
	}
}

// borrowed views bytes as a string that must not outlive their next change.
func borrowed(key []byte) string { return unsafe.String(unsafe.SliceData(key), len(key)) }

// bytesOf views a string as bytes that must not be changed.
func bytesOf(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

// add takes an entry whose key is not in the table.
func (t *hashTable) add(e *Entry) {
	t.count++
	if t.count > len(t.slots)/4*3 {
		t.resize(2 * len(t.slots))
	}
	t.place(hashSlot{t.hash(e.key), e})
}

func (t *hashTable) place(slot hashSlot) {
	i, mask := slot.hash, uint64(len(t.slots)-1)
	for t.slots[i&mask].entry != nil {
		i++
	}
	t.slots[i&mask] = slot
}

func (t *hashTable) resize(size int) {
	old := t.slots
	t.slots = make([]hashSlot, size)
	for _, slot := range old {
		if slot.entry != nil {
			t.place(slot)
		}
	}
}

// remove takes an entry that is in the table.
func (t *hashTable) remove(e *Entry) {
	gap, mask := t.hash(e.key), uint64(len(t.slots)-1)
	for t.slots[gap&mask].entry != e {
		gap++
	}
	// Whatever had to probe past the gap moves into it.
	for i := gap + 1; t.slots[i&mask].entry != nil; i++ {
		if (i-t.slots[i&mask].hash)&mask >= i-gap {
			t.slots[gap&mask] = t.slots[i&mask]
			gap = i
		}
	}
	t.slots[gap&mask] = hashSlot{}
	t.count--
	if t.count < len(t.slots)/32 && len(t.slots) > leastSlots {
		t.resize(max(len(t.slots)/4, leastSlots))
	}
}

// next fills some and hashes with the entries that come next, round and round, and brings them into the processor's cache. There must be one.
func (t *hashTable) next(some []*Entry, hashes []uint64) {
	// An odd stride meets every slot, and a long one spreads the gaps evenly.
	stride := int(uint64(len(t.slots))*618/1000) | 1
	for i := 0; i < len(some); {
		t.hand = (t.hand + stride) & (len(t.slots) - 1)
		if slot := t.slots[t.hand]; slot.entry != nil {
			some[i], hashes[i] = slot.entry, slot.hash
			i++
		}
	}
	t.touch(some)
}
