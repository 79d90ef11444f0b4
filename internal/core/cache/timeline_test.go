package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/storage"
)

func TestATreeAgreesWithASortedSliceAsItGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var order keyOrder
	var model []string
	for step := range 120_000 {
		key := fmt.Sprintf("%0*d", 1+19*random.IntN(2), random.IntN(6000))
		i, found := slices.BinarySearch(model, key)
		switch growing := step/20_000%2 == 0; {
		case growing && !found:
			order.add(&Entry{key: key})
			model = slices.Insert(model, i, key)
		case !growing && len(model) > 0:
			i = min(i, len(model)-1) * (step / 40_000 % 2) // from the front, or from anywhere
			order.remove(&Entry{key: model[i]})
			model = slices.Delete(model, i, i+1)
		}
		keyAt := func(i int) *Entry {
			if i < 0 || i >= len(model) {
				return new(Entry)
			}
			return &Entry{key: model[i]}
		}
		i, _ = slices.BinarySearch(model, key)
		for want, got := range map[*Entry]*Entry{
			keyAt(i):              order.first(&storage.Span{From: key, Open: true}),
			keyAt(i - 1):          order.first(&storage.Span{To: key, Reverse: true}),
			keyAt(len(model) - 1): order.first(&storage.Span{Open: true, Reverse: true}),
		} {
			if got == nil && want.key != "" || got != nil && got.key != want.key {
				t.Fatalf("step %d, around %s: got %v, want %s", step, key, got, want.key)
			}
		}
	}
}

// The budget is changed as it goes, so that the timeline moves between its roster and its index.
func TestATimelineGivesItsEntriesByKeyAndByTimeWhateverIsCached(t *testing.T) {
	type id = storage.ID[string]
	moves := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := newConfig(storage.KeyedWindow, 1<<20)
		store, err := OpenTimeline(config, texts)
		check(t, err)
		model, committed := map[id]string{}, map[id]string{}
		draw := func() id {
			return id{Key: []string{"", "a", "aa", "b"}[random.IntN(4)], At: random.Int64N(6), Sub: random.Int64N(2)}
		}
		expect := func(scan func(func(*Entry, error) bool), reverse bool, wanted func(id) bool) {
			want := slices.SortedFunc(maps.Keys(model), func(a, b id) int {
				return slices.Compare(storage.AppendIndexKey(nil, a), storage.AppendIndexKey(nil, b))
			})
			want = slices.DeleteFunc(want, func(k id) bool { return !wanted(k) })
			if reverse {
				slices.Reverse(want)
			}
			var got []id
			removes := random.IntN(12) == 0
			for e, err := range scan {
				check(t, err)
				if got = append(got, store.ID(e)); textOf(e) != model[store.ID(e)] {
					t.Fatalf("seed %d: %v is %q", seed, store.ID(e), textOf(e))
				}
				if removes {
					delete(model, store.ID(e))
					store.Remove(e, 0)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d, roster %t: got %v, want %v", seed, store.roster != nil, got, want)
			}
		}
		for step := range 400 {
			before, hadRoster := maps.Clone(model), store.roster != nil
			for range random.IntN(4) {
				k := draw()
				e, err := store.Find([]byte(k.Key), k.At, k.Sub)
				check(t, err)
				if random.IntN(3) == 0 {
					store.Remove(e, 0)
					delete(model, k)
				} else {
					model[k] = fmt.Sprint(step)
					check(t, store.Put(e, new(model[k]), 0))
				}
			}
			from, to, reverse := draw(), draw(), random.IntN(2) == 0
			expect(store.OfKey([]byte(from.Key), from.At-1, to.At-1, reverse), reverse, func(k id) bool { return k.Key == from.Key && from.At-1 <= k.At && k.At < to.At })
			span := storage.Span{From: string(storage.AppendIndexKey(nil, from)), To: storage.Position(to.At), Open: random.IntN(2) == 0, Reverse: reverse}
			expect(store.ByTime(span), reverse, func(k id) bool { return span.Contains(string(storage.AppendIndexKey(nil, k))) })

			if random.IntN(5) == 0 {
				check(t, config.Journal.Rollback(undo.Mark{}))
				model = before
			}
			config.Journal.EndStep()
			config.Budget.cacheLimit = []int64{1 << 20, 3000}[random.IntN(40)/39]
			config.Budget.Trim()
			switch random.IntN(60) / 6 {
			case 0, 1:
				commit(t, config, store)
				committed = maps.Clone(model)
			case 2:
				if step%6 == 0 { // an abort
					store.Close()
					store, err = OpenTimeline(config, texts)
					check(t, err)
					model = maps.Clone(committed)
				}
			}
			if hadRoster != (store.roster != nil) {
				moves++
			}
		}
		store.Close()
		if b := config.Budget; b.clean != 0 || b.dirty != 0 || b.filters != 0 || b.Changed.Count != 0 {
			t.Fatalf("seed %d: a closed timeline still counts for %+v", seed, b)
		}
	}
	if moves < 200 {
		t.Errorf("it has moved only %d times", moves)
	}
}

func TestANewKeyOfALargeStoreTakesNoRead(t *testing.T) {
	config := newConfig(storage.KeyValue, 256<<10)
	c, err := Open(config, texts)
	check(t, err)
	const keys = 10_000
	// missesOf loads keys, which are spread over the whole order, and checks and stores each.
	missesOf := func(from, to int, present bool) int64 {
		config.Budget.TakeUsage()
		for n := from; n < to; n++ {
			e, err := c.Load(fmt.Append(nil, n%100, "/", n))
			check(t, err)
			if e.Present != present {
				t.Fatalf("key %d is present: %t", n, e.Present)
			}
			check(t, c.Set(e, new("v"), 0))
			config.Journal.EndStep()
			if n%500 == 499 {
				commit(t, config, c)
			}
		}
		_, misses := config.Budget.TakeUsage()
		return misses
	}
	if misses := missesOf(0, keys, false); misses > keys/20 {
		t.Errorf("%d new keys took a read", misses)
	}
	missesOf(0, keys, true)
	c.Close()
	c, err = Open(config, texts)
	check(t, err)
	if misses := missesOf(keys, 2*keys, false); misses > keys/10 {
		t.Errorf("after a restart, %d new keys took a read", misses)
	}
	missesOf(0, 2*keys, true)
}
