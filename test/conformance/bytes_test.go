package conformance

import (
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"os"
	"strconv"
	"testing"
	"time"
	"uuid"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

// vector is one row of bytes.json, which Kafka's own classes wrote.
type vector struct {
	Value, Hex           *string
	Bits, Key, Type      string
	Start, End, Sequence int64
	Partitions           map[int32]int32
}

func vectors(t *testing.T, kind string) []vector {
	t.Helper()
	var file map[string]jsontext.Value
	var rows []vector
	data, err := os.ReadFile("testdata/bytes.json")
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil {
		err = json.Unmarshal(file[kind], &rows, json.MatchCaseInsensitiveNames(true))
	}
	if err != nil || len(rows) == 0 {
		t.Fatalf("no vectors of kind %q: %v", kind, err)
	}
	return rows
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantBytes[T any](t *testing.T, s serde.Serde[T], value T, want string) {
	t.Helper()
	const prefix = "ee"
	if got := hex.EncodeToString(must(s.Append(serde.Context{}, []byte{0xee}, value))); got != prefix+want {
		t.Errorf("%v is written as %s, want %s", value, got[len(prefix):], want)
	}
	// Writing what was read compares NaN and negative zero by their bits.
	decoded := must(s.Decode(serde.Context{}, must(hex.DecodeString(want))))
	if again := hex.EncodeToString(must(s.Append(serde.Context{}, nil, decoded))); again != want {
		t.Errorf("%s is read as %v", want, decoded)
	}
}

func primitive[T any](t *testing.T, kind string, s serde.Serde[T], parse func(string) T) {
	t.Helper()
	t.Run(kind, func(t *testing.T) {
		for _, v := range vectors(t, kind) {
			switch {
			case v.Bits != "":
				wantBytes(t, s, parse(v.Bits), *v.Hex)
			case v.Value != nil:
				wantBytes(t, s, parse(*v.Value), *v.Hex)
			}
		}
	})
}

func integer[T int16 | int32 | int64](s string) T { return T(must(strconv.ParseInt(s, 10, 64))) }

func TestPrimitivesHaveJavasBytes(t *testing.T) {
	primitive(t, "string", serde.String(), func(s string) string { return s })
	primitive(t, "int16", serde.Int16(), integer[int16])
	primitive(t, "int32", serde.Int32(), integer[int32])
	primitive(t, "int64", serde.Int64(), integer[int64])
	primitive(t, "float32", serde.Float32(), func(s string) float32 { return float32(must(strconv.ParseFloat(s, 32))) })
	primitive(t, "float64", serde.Float64(), func(s string) float64 { return must(strconv.ParseFloat(s, 64)) })
	primitive(t, "float32NaN", serde.Float32(), func(s string) float32 { return math.Float32frombits(uint32(must(strconv.ParseUint(s, 16, 32)))) })
	primitive(t, "float64NaN", serde.Float64(), func(s string) float64 { return math.Float64frombits(must(strconv.ParseUint(s, 16, 64))) })
	primitive(t, "bool", serde.Bool(), func(s string) bool { return s == "true" })
	primitive(t, "uuid", serde.UUID(), uuid.MustParse)
	primitive(t, "bytes", serde.Bytes(), func(s string) []byte { return must(hex.DecodeString(s)) })
}

func (v vector) window() window.Key[string] {
	return window.Key[string]{Key: v.Key, Start: time.UnixMilli(v.Start).UTC(), End: time.UnixMilli(v.End).UTC()}
}

func TestWindowedKeysHaveJavasBytes(t *testing.T) {
	for kind, s := range map[string]serde.Serde[window.Key[string]]{
		"timeWindowedKey": serde.TimeWindowed(text, window.Tumbling(time.Minute)), "sessionKey": serde.SessionWindowed(text),
	} {
		for _, v := range vectors(t, kind) {
			wantBytes(t, s, v.window(), *v.Hex)
			if got := must(s.Decode(serde.Context{}, must(hex.DecodeString(*v.Hex)))); got != v.window() {
				t.Errorf("%s is read as %v, want %v", *v.Hex, got, v.window())
			}
		}
	}
}

func TestChangelogsHaveJavasKeys(t *testing.T) {
	logged := func(store, key string, times ...int64) string {
		b := stream.NewBuilder()
		grouped := b.Stream("in", consumed.With(text, text)).GroupByKey()
		grouped.WindowedBy(window.Tumbling(ms).Grace(time.Hour)).Count("windows")
		grouped.WindowedBySession(window.Session(time.Hour)).Count("sessions")
		driver := must(streamtest.New(must(b.Build()), streamtest.Config{}))
		for _, at := range times {
			driver.Input("in", text, text).Pipe(key, "v", time.UnixMilli(at))
		}
		records := must(driver.Output("test-"+store+"-changelog", serde.Bytes(), serde.Int64()).Read())
		return hex.EncodeToString(records[len(records)-1].Key)
	}
	for _, v := range vectors(t, "windowChangelogKey") {
		if got := logged("windows", v.Key, v.Start); v.Sequence == 0 && got != *v.Hex {
			t.Errorf("window %q at %d is logged as %s, want %s", v.Key, v.Start, got, *v.Hex)
		}
	}
	for _, v := range vectors(t, "sessionKey") {
		if got := logged("sessions", v.Key, v.Start, v.End); got != *v.Hex {
			t.Errorf("session %v is logged as %s, want %s", v.window(), got, *v.Hex)
		}
	}
}

func windowedPartition[K any](inner serde.Serde[K], key K, start int64, count int32) []int32 {
	rec := record.Record[window.Key[K], string]{Key: window.Key[K]{Key: key, Start: time.UnixMilli(start)}}
	return partitioner.Windowed[string](inner).Partitions("topic", rec, count).AppendTo(nil)
}

func TestWindowedPartitionerAgreesWithJavas(t *testing.T) {
	for _, v := range vectors(t, "windowedPartitioner") {
		for count, want := range v.Partitions {
			for _, start := range []int64{0, 60_000, 1_700_000_040_000} {
				got := windowedPartition(text, v.Key, start, count)
				if v.Type == "int64" {
					got = windowedPartition(serde.Int64(), integer[int64](v.Key), start, count)
				}
				if len(got) != 1 || got[0] != want {
					t.Errorf("%s %q at %d in %d partitions goes to %v, want %d", v.Type, v.Key, start, count, got, want)
				}
			}
		}
	}
}
