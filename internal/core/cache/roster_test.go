package cache

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
)

func TestARostersMemoryIsCounted(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	for _, c := range []struct{ keyBytes, burst int }{{8, 1}, {1000, 1}, {8, 40}, {8, 100}} {
		config := newConfig(storage.KeyedWindow, 1<<30)
		store, err := OpenTimeline(config, texts)
		check(t, err)
		before := heap()
		for n := range 1000 { // each key has a burst of entries, of which the last is left
			key := fmt.Appendf(nil, "%0*d", c.keyBytes, n)
			for at := range int64(c.burst) {
				check(t, store.Append(key, at, new("v")))
				config.Journal.EndStep()
			}
			for e, err := range store.OfKey(key, 0, int64(c.burst)-2, false) {
				check(t, err)
				store.Remove(e, 0)
			}
			config.Journal.EndStep()
		}
		used, counted := heap()-before, config.Budget.clean+config.Budget.dirty
		if used > counted*3/2 {
			t.Errorf("%+v: %d bytes are used, and %d counted", c, used, counted)
		}
		runtime.KeepAlive(store)
	}
}

func TestARefusedPutLeavesNothingToScanOrRollBack(t *testing.T) {
	config := newConfig(storage.KeyedWindow, 1<<20)
	config.Checks.EachWrite = true
	config.MaxRecordBytes = func() int { return 200 }
	store, err := OpenTimeline(config, texts)
	check(t, err)
	put := func(key, value string) error {
		e, err := store.Find([]byte(key), 1, 0)
		check(t, err)
		return store.Put(e, &value, 1)
	}
	if put("a", strings.Repeat("x", 1000)) == nil {
		t.Fatal("not refused")
	}
	for e, err := range store.OfKey([]byte("a"), 0, 10, false) {
		check(t, err)
		t.Errorf("a scan yields the refused entry; present: %t", e.Present)
	}
	check(t, put("b", "v"))
	check(t, put("a", "short"))
	check(t, config.Journal.Rollback(undo.Mark{}))
}

func TestALargeRosterThatIsWarmedKeepsEachKeysEntriesUntilTheyExpire(t *testing.T) {
	const keys, kept = 3 * fitsProcessorCache, 4 * fitsProcessorCache
	config := newConfig(storage.KeyedWindow, 1<<30)
	store, err := OpenTimeline(config, texts)
	check(t, err)
	random := rand.New(rand.NewPCG(1, 0))
	model := map[string][]int64{}
	for now := range int64(10 * kept) {
		key := fmt.Appendf(nil, "%0*d", 1+30*random.IntN(2), random.IntN(keys/2))
		(&Rosters{store}).Warm(withKeys([][]byte{key, nil, []byte("unknown")}))
		check(t, store.Expire(now-kept, 0))
		check(t, store.Append(key, now, new("v")))
		config.Journal.EndStep()

		want := slices.DeleteFunc(append(model[string(key)], now), func(at int64) bool { return at < now-kept })
		model[string(key)] = want
		var got []int64
		for e, err := range store.OfKey(key, 0, now, false) {
			check(t, err)
			got = append(got, store.ID(e).At)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("at %d, key %s has %v, want %v", now, key, got, want)
		}
	}
	if store.roster.warmedThrough == 0 {
		t.Error("the roster was never large enough to be warmed")
	}
	check(t, store.Expire(timing.Latest, 0))
	if left := store.roster.byKey.count; left > 1 {
		t.Errorf("an empty store has %d chains", left)
	}
}
