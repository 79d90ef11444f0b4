package cache

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/storage"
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
