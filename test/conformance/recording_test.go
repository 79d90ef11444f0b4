package conformance

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// recording is one run of one topology in Kafka Streams.
type recording struct {
	Format   int    `json:"format"`
	Topology string `json:"topology"`
	steps    []step
}

type step struct {
	In      *entry  `json:"in"`
	Advance int64   `json:"advance"`
	Out     []entry `json:"out"`
}

type entry struct {
	Topic string  `json:"topic"`
	Key   *string `json:"key"`
	Start *int64  `json:"start,omitempty"`
	End   *int64  `json:"end,omitempty"`
	Value *string `json:"value"`
	Time  int64   `json:"ts"`
}

func (e entry) String() string {
	line, _ := json.Marshal(e)
	return string(line)
}

func (e entry) record() record.Record[string, string] {
	rec := record.Record[string, string]{Time: time.UnixMilli(e.Time), NoKey: e.Key == nil, NoValue: e.Value == nil}
	if e.Key != nil {
		rec.Key = *e.Key
	}
	if e.Value != nil {
		rec.Value = *e.Value
	}
	return rec
}

// entryOf describes a sink's record, whose key is still its bytes.
func (b *builder) entryOf(t *testing.T, topic string, rec record.Record[string, string]) entry {
	t.Helper()
	e := entry{Topic: topic, Time: rec.Time.UnixMilli()}
	if !rec.NoValue {
		e.Value = &rec.Value
	}
	if !rec.NoKey {
		e.Key = &rec.Key
	}
	if windowed := b.sinks[topic]; windowed != nil {
		key, err := windowed.Decode(serde.Context{}, []byte(rec.Key))
		if err != nil {
			t.Fatal(err)
		}
		e.Key, e.Start, e.End = &key.Key, new(key.Start.UnixMilli()), new(key.End.UnixMilli())
	}
	return e
}

// eachRecording runs test on each recording of CONFORMANCE_DIR, or else of testdata.
func eachRecording(t *testing.T, test func(*testing.T, recording)) {
	t.Helper()
	dir := cmp.Or(os.Getenv("CONFORMANCE_DIR"), "testdata")
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s has no recordings (a relative path starts at test/conformance): %v", dir, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".jsonl"), func(t *testing.T) { test(t, readRecording(t, path)) })
	}
}

func readRecording(t *testing.T, path string) (r recording) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
		if i == 0 {
			err = json.Unmarshal(line, &r)
		} else {
			r.steps = append(r.steps, step{})
			err = json.Unmarshal(line, &r.steps[i-1])
		}
		if err != nil {
			t.Fatalf("line %d: %v", i+1, err)
		}
	}
	if r.Format != 1 || len(r.steps) == 0 {
		t.Fatalf("want a recording of format 1 with steps, got format %d with %d", r.Format, len(r.steps))
	}
	return r
}

func build(t *testing.T, name, prefix string) (*builder, *stream.Topology) {
	t.Helper()
	define, known := catalogue[name]
	if !known {
		t.Fatalf("the topology %q is not in the catalogue", name)
	}
	b := &builder{stream.NewBuilder(), prefix, map[string]serde.Serde[window.Key[string]]{}}
	define(b)
	topology, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return b, topology
}
