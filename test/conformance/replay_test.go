// Package conformance holds Freshet to recordings of Kafka Streams.
package conformance

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/freshet-go/freshet/stream/streamtest"
)

func TestRecordings(t *testing.T) {
	eachRecording(t, func(t *testing.T, r recording) { replay(t, r, streamtest.Config{}, 0) })
}

func TestRecordingsWithStateCachedAndUncommitted(t *testing.T) {
	eachRecording(t, func(t *testing.T, r recording) {
		replay(t, r, streamtest.Config{ManualCommit: true, CacheBytes: 1 << 20}, 0)
	})
}

func TestRecordingsAcrossRestarts(t *testing.T) {
	eachRecording(t, func(t *testing.T, r recording) {
		if slices.ContainsFunc(r.steps, func(s step) bool { return s.In == nil }) {
			t.Skip("wall-clock punctuation starts its interval anew with each task")
		}
		replay(t, r, streamtest.Config{ManualCommit: true, CacheBytes: 1 << 10}, 3)
	})
}

func replay(t *testing.T, r recording, config streamtest.Config, restartEvery int) {
	t.Helper()
	b, topology := build(t, r.Topology, "")
	config.Start = time.UnixMilli(0)
	driver, err := streamtest.New(topology, config)
	if err != nil {
		t.Fatal(err)
	}
	outputs := map[string]*streamtest.Output[string, string]{}
	for topic := range b.sinks {
		outputs[topic] = driver.Output(topic, text, text)
	}
	for i, s := range r.steps {
		if s.In != nil {
			driver.Input(s.In.Topic, text, text).PipeRecord(s.In.record())
		} else {
			driver.AdvanceWallClock(time.Duration(s.Advance) * ms)
		}
		if restartEvery > 0 && i%restartEvery == 0 {
			driver.Restart()
		}
		var got []entry
		for _, topic := range slices.Sorted(maps.Keys(outputs)) {
			records, err := outputs[topic].Read()
			if err != nil {
				t.Fatalf("line %d: %v", i+2, err)
			}
			for _, rec := range records {
				got = append(got, b.entryOf(t, topic, rec.Record))
			}
		}
		if !cmp.Equal(s.Out, got, cmpopts.EquateEmpty()) {
			t.Fatalf("line %d, input %v:\nKafka Streams: %v\nFreshet:       %v", i+2, s.In, s.Out, got)
		}
	}
}
