package cache

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestTheTableAgreesWithAMapAsItGrowsAndShrinks(t *testing.T) {
	random, table, want := rand.New(rand.NewPCG(1, 2)), newHashTable(false), map[string]*Entry{}
	for step := range 60_000 {
		n := random.IntN(2000)
		key := strings.Repeat("k", n%40) + strconv.Itoa(n)
		if got := table.find(key); got != want[key] {
			t.Fatalf("step %d: %q gave %v, want %v", step, key, got, want[key])
		}
		if growing := step/15_000%2 == 0; want[key] == nil && growing {
			want[key] = &Entry{key: key}
			table.add(want[key])
		} else if want[key] != nil && (!growing || step%3 == 0) {
			table.remove(want[key])
			delete(want, key)
		}
		if step == 10_000 {
			met := map[*Entry]bool{}
			for range want {
				var next [1]*Entry
				table.next(next[:], make([]uint64, 1))
				met[next[0]] = true
			}
			if len(met) != len(want) {
				t.Errorf("one round met %d of %d entries", len(met), len(want))
			}
		}
	}
	if len(table.slots) > 32*max(len(want), leastSlots) {
		t.Errorf("%d entries keep %d slots", len(want), len(table.slots))
	}
}
