package state

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// hashTable finds a cache's entries by key. Beside a map it saves a step through
// memory for each lookup, and gives eviction a hand that keeps its place.
type hashTable[V any] struct {
	seed [3]uint64
	// slots are probed in a row. Their number is a power of two, and a quarter stay empty.
	slots []hashSlot[V]
	count int
	hand  int
	// touched keeps the compiler from dropping the loads of warm.
	touched uint64
}

type hashSlot[V any] struct {
	hash  uint64
	entry *Entry[V]
}

const leastSlots = 16

func newHashTable[V any]() hashTable[V] {
	return hashTable[V]{seed: [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}, slots: make([]hashSlot[V], leastSlots)}
}

// hash folds sixteen bytes at a time by multiplication. For short keys it takes
// a third of the time of hash/maphash, and its random seed keeps collisions out of a producer's hands.
func (t *hashTable[V]) hash(key string) uint64 {
	data, sum := unsafe.Slice(unsafe.StringData(key), len(key)), t.seed[0]
	var a, b uint64
	switch n := len(data); {
	case n >= 8:
		for rest := data; len(rest) > 16; rest = rest[16:] {
			sum = fold(binary.LittleEndian.Uint64(rest)^t.seed[1], binary.LittleEndian.Uint64(rest[8:])^sum)
		}
		a, b = binary.LittleEndian.Uint64(data[max(n-16, 0):]), binary.LittleEndian.Uint64(data[n-8:])
	case n >= 4:
		a, b = uint64(binary.LittleEndian.Uint32(data)), uint64(binary.LittleEndian.Uint32(data[n-4:]))
	case n > 0:
		a = uint64(data[0])<<16 | uint64(data[n/2])<<8 | uint64(data[n-1])
	}
	return fold(fold(a^t.seed[1], b^sum), t.seed[2]^uint64(len(data)))
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// warm brings the entries of some hashes into the processor's cache. These loads
// do not wait for each other, as those of one lookup after another do.
func (t *hashTable[V]) warm(hashes []uint64) {
	slots, mask, sum := t.slots, uint64(len(t.slots)-1), t.touched
	for _, hash := range hashes {
		sum += slots[hash&mask].hash
	}
	var entries [WarmRun]*Entry[V]
	for n, hash := range hashes {
		i := hash
		for slots[i&mask].hash != hash && slots[i&mask].entry != nil {
			i++
		}
		entries[n] = slots[i&mask].entry
	}
	for _, e := range entries[:len(hashes)] {
		if e != nil {
			sum += uint64(len(e.key))
		}
	}
	for _, e := range entries[:len(hashes)] {
		if e != nil && e.key != "" {
			sum += uint64(e.key[len(e.key)-1])
		}
	}
	t.touched = sum
}

// find returns key's entry, or nil.
func (t *hashTable[V]) find(key string) *Entry[V] {
	hash, mask := t.hash(key), uint64(len(t.slots)-1)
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
	t.place(hashSlot[V]{t.hash(e.key), e})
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
	gap, mask := t.hash(e.key), uint64(len(t.slots)-1)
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
