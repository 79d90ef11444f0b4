package cache

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/turn"
	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/serde"
)

var (
	texts   = codec.Erase(serde.String())
	numbers = codec.Erase(serde.Int64())
)

func textOf(e *Entry) string { return *e.Value.(*string) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newConfig(layout storage.Layout, cacheBytes int64) Config {
	return Config{
		Shard:          storage.NewStores(new(storage.Memory)).Shard(storage.Spec{Name: "s", Layout: layout}, 0),
		Task:           &Task{Budget: NewBudget(cacheBytes, 1<<30), Journal: new(undo.Journal), Turn: new(turn.Signal)},
		MaxRecordBytes: func() int { return 0 },
	}
}

func commit(t *testing.T, config Config, store Logged) []wire.Record {
	t.Helper()
	var batch wire.Batch
	check(t, store.Flush(&batch))
	check(t, config.Shard.Apply(0, batch.Records, storage.Checkpoint{}))
	store.Committed()
	config.Budget.Trim()
	return batch.Records
}

func TestACacheBehavesAsAnOrderedMap(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := newConfig(storage.KeyValue, []int64{0, 1000, 1 << 20}[seed%3])
		c, err := Open(config, texts)
		check(t, err)
		key := func() string {
			return string([]byte{"\x00a\xff"[random.IntN(3)], "\x00a\xff"[random.IntN(3)], byte(random.IntN(4))}[:random.IntN(4)])
		}
		model, committed := map[string]string{}, map[string]string{}
		for step := range 300 {
			before := maps.Clone(model)
			for range random.IntN(4) {
				k := key()
				e, err := c.Load([]byte(k))
				check(t, err)
				if want, found := model[k]; e.Present != found || textOf(e) != want {
					t.Fatalf("seed %d: %q is %q, %v; want %q, %v", seed, k, textOf(e), e.Present, want, found)
				}
				if random.IntN(3) == 0 {
					c.Delete(e, 0)
					delete(model, k)
				} else {
					model[k] = fmt.Sprint(step)[random.IntN(2):]
					check(t, c.Set(e, new(model[k]), 0))
				}
			}

			span := storage.Span{From: key(), To: key(), Open: random.IntN(2) == 0, Reverse: random.IntN(2) == 0}
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return !span.Contains(k) })
			if span.Reverse {
				slices.Reverse(want)
			}
			var got []string
			for e, err := range c.Scan(span) {
				check(t, err)
				got = append(got, e.Key())
				if textOf(e) != model[e.Key()] {
					t.Fatalf("seed %d: a scan has %q for %q, want %q", seed, textOf(e), e.Key(), model[e.Key()])
				}
				if random.IntN(30) == 0 {
					c.Delete(e, 0)
					delete(model, e.Key())
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: %+v has %q, want %q", seed, span, got, want)
			}

			if random.IntN(5) == 0 {
				check(t, config.Journal.Rollback(undo.Mark{}))
				model = before
			}
			config.Journal.EndStep()
			config.Budget.Trim()
			switch random.IntN(20) {
			case 0, 1, 2:
				commit(t, config, c)
				committed = maps.Clone(model)
			case 3: // an abort
				c.Close()
				c, err = Open(config, texts)
				check(t, err)
				model = maps.Clone(committed)
			}
			var cached int64
			for k := range committed {
				if c.entries.find(k) != nil {
					cached++
				}
			}
			if c.uncached != int64(len(committed))-cached {
				t.Fatalf("seed %d: %d of %d entries are cached, but %d count as not", seed, cached, len(committed), c.uncached)
			}
			if config.Budget.clean > config.Budget.cacheLimit {
				t.Fatalf("seed %d: %d bytes are cached, over the budget of %d", seed, config.Budget.clean, config.Budget.cacheLimit)
			}
		}
		c.Close()
		if config.Budget.clean != 0 || config.Budget.dirty != 0 {
			t.Fatalf("seed %d: a closed cache still counts for %+v", seed, config.Budget)
		}
	}
}

func TestAKeyIsLoggedOncePerCommitAndNotAtAllIfItCameAndWent(t *testing.T) {
	config := newConfig(storage.KeyValue, 1<<20)
	c, err := Open(config, numbers)
	check(t, err)
	for n := range int64(100) {
		for _, key := range []string{"stays", "goes"} {
			e, err := c.Load([]byte(key))
			check(t, err)
			check(t, c.Set(e, new(n), n))
			if key == "goes" {
				c.Delete(e, n)
			}
		}
	}
	if logged := commit(t, config, c); len(logged) != 1 || string(logged[0].Key) != "stays" || logged[0].Time != 99 {
		t.Errorf("logged %v", logged)
	}
}

func TestAChangelogOfAnotherKindIsRefusedAndNothingIsWritten(t *testing.T) {
	for spec, rec := range map[storage.Spec]wire.Record{
		{Layout: storage.KeyValue, Private: true}: {Key: []byte("k"), Value: make([]byte, 40)},
		{Layout: storage.TimeWindow}:              {Key: []byte("short"), Value: []byte("v")},
		{Layout: storage.Session}:                 {Key: []byte("a key with no times in it"), Value: []byte("v")},
	} {
		shard := storage.NewStores(new(storage.Memory)).Shard(spec, 0)
		err := shard.Apply(0, []wire.Record{rec}, storage.Checkpoint{Next: 1})
		if _, found, _ := shard.Checkpoint(0); !errors.Is(err, storage.ErrForeign) || found {
			t.Errorf("%+v: got %v, checkpoint written: %v", spec, err, found)
		}
	}
}

func FuzzChangelog(f *testing.F) {
	f.Add([]byte("a\x00\x00\x00\x00\x00\x00\xea\x60\x00\x00\x00\x00"), []byte("v"), int64(5))
	f.Add([]byte("a\x00\x00\x00\x00\x00\x00\xea\x60\x00\x00\x00\x00\x00\x00\x00\xff"), []byte{}, int64(-1))
	f.Fuzz(func(t *testing.T, key, value []byte, at int64) {
		key, value = append([]byte{}, key...), append([]byte{}, value...)
		for _, layout := range []storage.Layout{storage.TimeWindow, storage.KeyedWindow, storage.Session} {
			config := newConfig(layout, 0)
			if config.Shard.Apply(0, []wire.Record{{Key: key, Value: value, Time: at}}, storage.Checkpoint{}) != nil {
				continue
			}
			timeline, err := OpenTimeline(config, texts)
			check(t, err)
			for e, err := range timeline.ByTime(storage.Span{Open: true}) {
				check(t, err)
				check(t, timeline.Put(e, e.Value, 0))
			}
			if logged := commit(t, config, timeline); len(logged) != 1 || string(logged[0].Key) != string(key) || string(logged[0].Value) != string(value) {
				t.Errorf("layout %d: %x=%x is logged again as %v", layout, key, value, logged)
			}
		}
	})
}

// counting counts the reads that a cache makes one at a time.
type counting struct {
	storage.Memory
	gets, scans int
}

func (c *counting) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	c.scans++
	return c.Memory.Scan(from, to, reverse, visit)
}

func (c *counting) Get(dst, key []byte) ([]byte, bool, error) {
	c.gets++
	return c.Memory.Get(dst, key)
}

func TestPrefetchedKeysNeedNoFurtherReadAndChangeNothing(t *testing.T) {
	disk, config := new(counting), newConfig(storage.KeyValue, 1<<20)
	config.Shard = storage.NewStores(disk).Shard(storage.Spec{Layout: storage.KeyValue}, 0)
	eight := []byte("\x00\x00\x00\x00\x00\x00\x00\x08")
	check(t, config.Shard.Apply(0, []wire.Record{
		{Key: []byte("changed"), Value: eight}, {Key: []byte("stored"), Value: eight}, {Key: []byte("unreadable"), Value: []byte("x")},
	}, storage.Checkpoint{}))
	c, err := Open(config, numbers)
	check(t, err)
	e, err := c.Load([]byte("changed"))
	check(t, err)
	check(t, c.Set(e, new(int64(9)), 0))

	disk.gets = 0
	check(t, c.Prefetch(withKeys(bytes.Fields([]byte("unreadable stored absent changed stored")))))
	for key, want := range map[string]int64{"changed": 9, "stored": 8, "absent": 0} {
		if e, err := c.Load([]byte(key)); err != nil || *e.Value.(*int64) != want || e.Present != (want != 0) || disk.gets > 0 {
			t.Errorf("%s is %+v, %v, after %d reads", key, e, err, disk.gets)
		}
	}
	if _, err := c.Load([]byte("unreadable")); err == nil {
		t.Error("an unreadable value was taken for an absent one")
	}
}

func TestScansStepOverADeletedEntryOnlyOnce(t *testing.T) {
	c, err := Open(newConfig(storage.KeyValue, 1<<20), texts)
	check(t, err)
	for n := range 100 { // as a session does that grows with each record
		for e, err := range c.Scan(storage.Span{Open: true}) {
			check(t, err)
			c.Delete(e, 0)
		}
		e, err := c.Load(storage.AppendTime(nil, int64(n)))
		check(t, err)
		check(t, c.Set(e, new("v"), 0))
	}
	if ordered := len(c.ordered.tree.root.links) + nodeLinks*len(c.ordered.tree.root.children); ordered > 2 {
		t.Errorf("the next scan would meet %d keys", ordered)
	}
}

func TestAStoreThatIsCachedWholeIsScannedWithoutTheBackend(t *testing.T) {
	disk, config := new(counting), newConfig(storage.KeyValue, 1<<20)
	config.Shard = storage.NewStores(disk).Shard(storage.Spec{Layout: storage.KeyValue}, 0)
	check(t, config.Shard.Apply(0, []wire.Record{{Key: []byte("a"), Value: []byte("restored")}}, storage.Checkpoint{}))
	c, err := Open(config, texts)
	check(t, err)
	for _, key := range []string{"a", "c", "b"} {
		e, err := c.Load([]byte(key))
		check(t, err)
		check(t, c.Set(e, new(key), 0))
		commit(t, config, c)
	}
	disk.scans = 0
	var got string
	for e, err := range c.Scan(storage.Span{Open: true}) {
		check(t, err)
		got += textOf(e)
	}
	if got != "abc" || disk.scans > 0 {
		t.Errorf("got %q, after %d scans of the backend", got, disk.scans)
	}
}

func TestPrefetchKeepsToItsBudgetWhenValuesAreLargerThanExpected(t *testing.T) {
	const budget = 1 << 20
	config := newConfig(storage.KeyValue, budget)
	records, keys := []wire.Record{{Key: []byte("z"), Value: []byte("small")}}, [][]byte{}
	for n := range int64(100) {
		keys = append(keys, storage.AppendTime(nil, n))
		records = append(records, wire.Record{Key: keys[n], Value: make([]byte, 100<<10)})
	}
	check(t, config.Shard.Apply(0, records, storage.Checkpoint{}))
	c, err := Open(config, texts)
	check(t, err)
	check(t, c.Prefetch(withKeys(keys)))
	if config.Budget.clean > budget || config.Budget.clean < budget/4 {
		t.Errorf("%d bytes are cached, for a budget of %d", config.Budget.clean, budget)
	}
	if e, err := c.Load(keys[99]); err != nil || len(textOf(e)) != 100<<10 {
		t.Errorf("a key beyond the budget has %d bytes, %v", len(textOf(e)), err)
	}
}

func withKeys(keys [][]byte) (records []wire.Record) {
	for _, key := range keys {
		records = append(records, wire.Record{Key: key})
	}
	return records
}
