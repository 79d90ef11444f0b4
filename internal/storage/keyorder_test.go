package storage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKeyOrderIsThatOfAStableSort(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys, want := make([][]byte, random.IntN(10_000)), []int32{}
		for i := range keys {
			keys[i] = append([]byte("shared"), make([]byte, random.IntN(2)*int(seed))...)
			for range random.IntN(8) {
				part := []string{"\x00", "a", "\xff", "b and a stretch that is longer than a head"}[random.IntN(2+int(seed%3))]
				keys[i] = append(keys[i], part...)
			}
			want = append(want, int32(i))
		}
		slices.SortStableFunc(want, func(a, b int32) int { return bytes.Compare(keys[a], keys[b]) })
		if got := KeyOrder(len(keys), func(i int) []byte { return keys[i] }); !slices.Equal(got, want) {
			t.Errorf("seed %d: the order differs", seed)
		}
	}
}
