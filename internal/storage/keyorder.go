package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// rank orders a key. Its head is the first bytes in which keys can differ, so
// that sorting seldom follows a pointer.
type rank struct {
	head  [2]uint64
	index int32
}

func (r *rank) digit(place int) byte { return byte(r.head[place/8] >> (56 - 8*(place%8))) }

// KeyOrder returns the indexes of count keys in the keys' order, and equal keys in their own.
func KeyOrder(count int, key func(i int) []byte) []int32 {
	if count == 0 {
		return nil
	}
	ranks := make([]rank, count)
	for i := range ranks {
		ranks[i].index = int32(i)
	}
	s := sorter{key: key, spare: make([]rank, count)}
	s.sort(ranks, s.takeHeads(ranks, depth{}))
	order := make([]int32, count)
	for i := range ranks {
		order[i] = ranks[i].index
	}
	return order
}

// sorter is a radix sort of ranks.
type sorter struct {
	key   func(i int) []byte
	spare []rank
}

// depth says how far some ranks' keys are known to agree: up to their heads, and then for a number of places.
type depth struct {
	skipped, place int
	// heads counts how often the heads have been taken.
	heads int
}

const (
	headBytes = 16
	// mostHeads bounds the recursion, whatever the keys.
	mostHeads = 4
)

// takeHeads gives the ranks new heads, from the first byte in which their keys differ.
func (s *sorter) takeHeads(ranks []rank, at depth) depth {
	skipped := at.skipped + at.place
	rest := func(r *rank) []byte {
		key := s.key(int(r.index))
		return key[min(skipped, len(key)):]
	}
	shared := rest(&ranks[0])
	for i := range ranks {
		for !bytes.HasPrefix(rest(&ranks[i]), shared) {
			shared = shared[:len(shared)-1]
		}
	}
	skipped += len(shared)
	for i := range ranks {
		var head [headBytes]byte
		copy(head[:], rest(&ranks[i]))
		ranks[i].head = [2]uint64{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:])}
	}
	return depth{skipped: skipped, heads: at.heads + 1}
}

func (s *sorter) compare(a, b rank) int {
	switch {
	case a.head[0] != b.head[0]:
		return cmp.Compare(a.head[0], b.head[0])
	case a.head[1] != b.head[1]:
		return cmp.Compare(a.head[1], b.head[1])
	}
	return cmp.Or(bytes.Compare(s.key(int(a.index)), s.key(int(b.index))), cmp.Compare(a.index, b.index))
}

// sort deals ranks out by one byte of their heads after another, until few are left together.
func (s *sorter) sort(ranks []rank, at depth) {
	const few = 48
	if len(ranks) <= few || at.place == headBytes {
		slices.SortFunc(ranks, s.compare)
		return
	}
	var ends [256]int
	for i := range ranks {
		ends[ranks[i].digit(at.place)]++
	}
	// A byte that all share is mostly the start of a stretch, such as a window's time and a key's prefix.
	if ends[ranks[0].digit(at.place)] == len(ranks) && at.heads < mostHeads {
		s.sort(ranks, s.takeHeads(ranks, at))
		return
	}
	start := 0
	for digit, count := range ends {
		ends[digit] = start
		start += count
	}
	for i := range ranks {
		digit := ranks[i].digit(at.place)
		s.spare[ends[digit]] = ranks[i]
		ends[digit]++
	}
	copy(ranks, s.spare)
	at.place++
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			s.sort(ranks[start:end], at)
		}
		start = end
	}
}
