package state

import (
	"hash/maphash"
	"unsafe"
)

// hashTable finds a cache's entries by key. Beside a map it saves a step through
// memory for each lookup, and gives eviction a hand that keeps its place.
type hashTable[V any] struct {
	seed maphash.Seed
	// slots are probed in a row. Their number is a power of two, and a quarter stay empty.
	slots []hashSlot[V]
	count int
	hand  int
}

type hashSlot[V any] struct {
	hash  uint64
	entry *Entry[V]
}

const leastSlots = 16

func newHashTable[V any]() hashTable[V] {
	return hashTable[V]{seed: maphash.MakeSeed(), slots: make([]hashSlot[V], leastSlots)}
}

// find returns key's entry, or nil.
func (t *hashTable[V]) find(key string) *Entry[V] {
	hash, mask := maphash.String(t.seed, key), uint64(len(t.slots)-1)
	for i := hash; ; i++ {
		if slot := &t.slots[i&mask]; slot.entry == nil || slot.hash == hash && slot.entry.key == key {
			return slot.entry
		}
	}
}

// borrowed views bytes as a string that must not outlive their next change.
func borrowed(key []byte) string { return unsafe.String(unsafe.SliceData(key), len(key)) }

// add takes an entry whose key is not in the table.
func (t *hashTable[V]) add(e *Entry[V]) {
	if t.count++; t.count > len(t.slots)/4*3 {
		t.resize(2 * len(t.slots))
	}
	t.place(hashSlot[V]{maphash.String(t.seed, e.key), e})
}

func (t *hashTable[V]) place(slot hashSlot[V]) {
	i, mask := slot.hash, uint64(len(t.slots)-1)
	for t.slots[i&mask].entry != nil {
		i++
	}
	t.slots[i&mask] = slot
}

func (t *hashTable[V]) resize(size int) {
	old := t.slots
	t.slots = make([]hashSlot[V], size)
	for _, slot := range old {
		if slot.entry != nil {
			t.place(slot)
		}
	}
}

// remove takes an entry that is in the table.
func (t *hashTable[V]) remove(e *Entry[V]) {
	gap, mask := maphash.String(t.seed, e.key), uint64(len(t.slots)-1)
	for t.slots[gap&mask].entry != e {
		gap++
	}
	// Whatever had to probe past the gap moves into it.
	for i := gap + 1; t.slots[i&mask].entry != nil; i++ {
		if (i-t.slots[i&mask].hash)&mask >= i-gap {
			t.slots[gap&mask], gap = t.slots[i&mask], i
		}
	}
	t.slots[gap&mask] = hashSlot[V]{}
	if t.count--; t.count < len(t.slots)/32 && len(t.slots) > leastSlots {
		t.resize(max(len(t.slots)/4, leastSlots))
	}
}

// next returns the entries one after another, round and round. There must be one.
func (t *hashTable[V]) next() *Entry[V] {
	// An odd stride meets every slot, and a long one spreads the gaps evenly.
	stride := int(uint64(len(t.slots))*618/1000) | 1
	for {
		if t.hand = (t.hand + stride) & (len(t.slots) - 1); t.slots[t.hand].entry != nil {
			return t.slots[t.hand].entry
		}
	}
}
