//go:build !quick

package upgrades_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

func TestARescaledStoreWithRetentionTakesTheRowsOfAPartitionThatWasBehind(t *testing.T) {
	stores := map[string]func(texts) texts{
		"versioned":             keepingVersions,
		"a processor's windows": keepingWindows,
	}
	for name, keep := range stores {
		for situation, hasBegun := range map[string]bool{"behind": true, "not begun": false} {
			t.Run(name+", "+situation, func(t *testing.T) {
				r := newRig(t, 2)
				keeping := func(b *stream.Builder) { r.emit(keep(r.in(b))) }
				var before, after []event
				want := map[string][]string{}
				for _, e := range eachKey(2*keys, "first", 0) {
					if partition, _ := r.placement.Partition([]byte(e.key), 2); partition == 0 {
						before, want[e.key] = append(before, event{e.key, "ahead", 600}), []string{"ahead"}
						continue
					}
					if hasBegun {
						before, want[e.key] = append(before, e), []string{"first"}
					}
					after, want[e.key] = append(after, event{e.key, "next", 1}), append(want[e.key], "next")
				}
				r.write(before...)
				r.run(keeping)
				r.write(after...)
				r.grow("in", 3)
				r.check(r.app(keeping).Rescale(r.ctx))
				r.run(keeping)
				r.wantOutput(want)
			})
		}
	}
}

// keepingWindows passes on what it can read back from a window store.
func keepingWindows(s texts) texts {
	store := processor.NewWindowStore("windows", text, text, time.Second, time.Minute)
	return s.ProcessValues("keeper", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		windows := store.Open(c)
		return func(rec record.Record[string, string]) error {
			if err := windows.Put(rec.Key, rec.Time, rec.Value); err != nil {
				return err
			}
			if _, found, err := windows.Get(rec.Key, rec.Time); !found {
				return err
			}
			return c.Forward(rec)
		}, nil
	}, store)
}

func keepingVersions(s texts) texts {
	return s.ToTable(materialized.As("rows", text).Versioned(time.Minute)).ToStream()
}

// onHalf returns an event for each key that is on one of two partitions.
func (r *rig) onHalf(partition int32, value string, second int) (events []event) {
	for _, e := range eachKey(2*keys, value, second) {
		if chosen, _ := r.placement.Partition([]byte(e.key), 2); chosen == partition {
			events = append(events, e)
		}
	}
	return events
}

func (r *rig) loseCounters() {
	r.moveOffsets("in", r.end)
	r.check(r.admin.Delete(r.ctx, r.internal("freshet-ledger")))
}

// wantResults checks how many results each of some events' keys has had.
func (r *rig) wantResults(events []event, want int) {
	r.Helper()
	output := r.output()
	for _, e := range events {
		if got := output[e.key]; len(got) != want {
			r.Fatalf("key %q has the results %q, want %d", e.key, got, want)
		}
	}
}

func TestARescaledStoreWithNoCountersCountsFromEachPartitionsNewestEntry(t *testing.T) {
	for name, keep := range map[string]func(texts) texts{"versioned": keepingVersions, "a processor's windows": keepingWindows} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			keeping := func(b *stream.Builder) { r.emit(keep(r.in(b))) }
			r.write(r.onHalf(0, "ahead", 600)...)
			r.write(r.onHalf(1, "first", 0)...)
			r.run(keeping)
			r.loseCounters()
			r.write(r.onHalf(0, "too old", 1)...)
			r.write(r.onHalf(1, "next", 1)...)
			r.grow("in", 3)
			r.check(r.app(keeping).Rescale(r.ctx))
			r.run(keeping)
			r.wantResults(r.onHalf(0, "", 0), 1)
			r.wantResults(r.onHalf(1, "", 0), 2)
		})
	}
}

func TestAnUpdateFromBeforeAPrunedDeletionDoesNotBringTheRowBack(t *testing.T) {
	for name, change := range map[string]struct {
		counts  []int32
		history time.Duration
	}{
		"a rescale":        {[]int32{3}, time.Minute},
		"two rescales":     {[]int32{3, 5}, time.Minute},
		"a longer history": {nil, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.create("lookups", 2)
			joining := func(history time.Duration) job {
				return func(b *stream.Builder) {
					rows := r.in(b).ToTable(materialized.As("rows", text).Versioned(history))
					r.emit(b.Stream(r.topic("lookups"), asTexts).LeftJoinTable(rows, func(_ string, row *string) string { return fmt.Sprint(row != nil) }))
				}
			}
			ahead := r.onHalf(0, "ahead", 600)
			key := ahead[0].key
			r.write(r.onHalf(1, "behind", 0)...)
			r.write(event{key, "first", 10}, event{key, "", 200})
			r.write(ahead[1:]...)
			r.check(r.writeTo("lookups", []event{{key, "v", 601}}))
			r.run(joining(time.Minute))
			for _, count := range change.counts {
				r.grow("in", count)
				r.grow("lookups", count)
				r.check(r.app(joining(time.Minute)).Rescale(r.ctx))
			}
			r.write(event{key, "stale", 100})
			r.check(r.writeTo("lookups", []event{{key, "v", 700}}))
			r.run(joining(change.history))
			r.wantOutput(map[string][]string{key: {"false", "false"}})
		})
	}
}

func TestAProcessorsExpiredWindowStaysExpiredAfterARescale(t *testing.T) {
	r := newRig(t, 2)
	store := processor.NewWindowStore("windows", text, serde.Int64(), time.Second, time.Minute)
	// Each record is counted in its window, and gives its key's windows as Fetch and as Between show them.
	prepare := asItIs
	counting := func(b *stream.Builder) {
		r.emit(prepare(r.in(b)).ProcessValues("counter", func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
			windows := store.Open(c)
			return func(rec record.Record[string, string]) error {
				count, _, err := windows.Get(rec.Key, rec.Time)
				err = errors.Join(err, windows.Put(rec.Key, rec.Time, count+1))
				var ofKey, ofAll []int64
				for w, failed := range windows.Fetch(rec.Key, at(0), at(1000), processor.Ascending) {
					ofKey, err = append(ofKey, w.Value), errors.Join(err, failed)
				}
				for w, failed := range windows.Between(at(0), at(1000), processor.Ascending) {
					if err = errors.Join(err, failed); w.Key.Key == rec.Key {
						ofAll = append(ofAll, w.Value)
					}
				}
				rec.Value = fmt.Sprint(ofKey, ofAll)
				return errors.Join(err, c.Forward(rec))
			}, nil
		}, store))
	}
	ahead := r.onHalf(0, "ahead", 600)
	removed, lingering, last := ahead[0].key, ahead[1].key, ahead[2].key
	r.write(r.onHalf(1, "behind", 0)...)
	// The store removes windows a stretch at a time, so the one at 540 s has expired and is still there.
	r.write(event{removed, "v", 10}, event{last, "v", 599}, event{lingering, "v", 540}, event{last, "v", 600})
	r.run(counting)
	r.grow("in", 3)
	r.check(r.app(counting).Rescale(r.ctx))
	r.write(event{lingering, "v", 540}, event{lingering, "v", 541})
	r.run(counting)
	prepare = sameKey
	r.write(event{removed, "v", 10})
	r.run(counting)
	output := r.output()
	if got, want := fmt.Sprint(output[removed], output[lingering]), "[[1] [1] [] []] [[1] [1] [] [] [1] [1]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRescaleRefusesOnlyABacklogThatItWouldMakeLate(t *testing.T) {
	counting := func(windows window.Windows) func(texts) texts {
		return func(s texts) texts {
			counts := s.GroupByKey().WindowedBy(windows).Count("counts").ToStream()
			return counts.Map(func(key window.Key[string], count int64) (string, string) { return key.Key, fmt.Sprint(count) })
		}
	}
	secondsInValues := asTexts.WithTimestampExtractor(func(rec record.Record[string, string]) time.Time {
		second, _ := strconv.Atoi(rec.Value)
		return at(second)
	})
	// Kafka has the records of the partition that is ahead at 1001 s.
	const before, after = 1000, 1002
	for name, c := range map[string]struct {
		keep      func(texts) texts
		count     int32
		written   int
		isRefused bool
	}{
		"versioned":             {keepingVersions, 3, after, true},
		"a processor's windows": {keepingWindows, 3, after, true},
		"windows":               {counting(minute), 3, after, true},
		"in order":              {counting(minute), 3, before, false},
		"a multiple":            {counting(minute), 4, after, false},
		"one window":            {counting(window.Tumbling(time.Hour)), 3, after, false},
		"clocks by key":         {counting(minute.PerKey(time.Hour)), 3, after, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			keeping := func(b *stream.Builder) { r.emit(c.keep(b.Stream(r.topic("in"), secondsInValues))) }
			r.write(r.onHalf(0, "600", 900)...)
			r.write(r.onHalf(1, "0", 900)...)
			r.run(keeping)
			r.write(r.onHalf(0, "601", 1001)...)
			r.write(r.onHalf(1, "1", c.written)...)
			r.grow("in", c.count)
			err := r.app(keeping).Rescale(r.ctx)
			if c.isRefused {
				if !errors.Is(err, engine.ErrIncompatible) {
					t.Fatalf("Rescale gave %v, want a refusal", err)
				}
				r.mentions(err.Error(), "would be late", "RunToEnd")
				r.run(keeping)
				err = r.app(keeping).Rescale(r.ctx)
			}
			r.check(err)
			r.run(keeping)
			r.wantResults(eachKey(2*keys, "", 0), 2)
		})
	}
}
