package docs

import (
	"context"
	"fmt"
	"log"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

type Reading struct {
	ID      string  `json:"id"`
	Celsius float64 `json:"celsius"`
}

func readingsOf(b *stream.Builder) stream.Stream[string, Reading] {
	readings := b.Stream("readings", consumed.With(serde.String(), serde.JSON[Reading]()))
	return readings
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func drive(b *stream.Builder) (*streamtest.Driver, *streamtest.Input[string, Reading]) {
	driver := must(streamtest.New(must(b.Build()), streamtest.Config{}))
	return driver, driver.Input("readings", serde.String(), serde.JSON[Reading]())
}

func Example_lateUploads() {
	b := stream.NewBuilder()
	readings := readingsOf(b)

	minutes := window.Tumbling(time.Minute).PerKey(24 * time.Hour)
	windowed := readings.GroupByKey().WindowedBy(minutes).EmitFinal()
	windowed.Count("counts").ToStream().To("counts")
	windowed.Late().To("too-late")

	driver, in := drive(b)
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	in.Pipe("live", Reading{}, noon)
	in.Pipe("offline", Reading{}, noon.Add(-3*time.Hour))
	in.Pipe("offline", Reading{}, noon.Add(-2*time.Hour))
	in.Pipe("forgotten", Reading{}, noon.Add(-30*time.Hour))
	for _, r := range must(driver.Output("counts", serde.TimeWindowed(serde.String(), minutes), serde.Int64()).Read()) {
		fmt.Println(r.Key.Key, r.Key.Start.UTC().Format(time.Kitchen), r.Value)
	}
	for _, r := range must(driver.Output("too-late", serde.String(), serde.JSON[Reading]()).Read()) {
		fmt.Println(r.Key, "is late")
	}
	// Output:
	// offline 9:00AM 1
	// forgotten is late
}

func Example_duplicates() {
	b := stream.NewBuilder()
	readings := readingsOf(b)

	readings.
		Distinct("seen", func(r Reading) string { return r.ID }, time.Hour).
		To("unique-readings")

	driver, in := drive(b)
	for i, id := range []string{"a", "b", "a", "", ""} {
		in.Pipe("sensor", Reading{ID: id}, time.Unix(int64(i), 0))
	}
	for _, r := range must(driver.Output("unique-readings", serde.String(), serde.JSON[Reading]()).Read()) {
		fmt.Printf("%q\n", r.Value.ID)
	}
	// Output:
	// "a"
	// "b"
	// ""
	// ""
}

func fetchOffset(context.Context, string) (float64, error) { return 0.5, nil }

func Example_slowCalls() {
	b := stream.NewBuilder()
	readings := readingsOf(b)

	calibrate := func(ctx context.Context, sensor string, r Reading) (Reading, error) {
		offset, err := fetchOffset(ctx, sensor) // your HTTP or database call
		r.Celsius += offset
		return r, err
	}
	readings.
		MapValuesConcurrently(calibrate, 200, 5*time.Second).
		To("calibrated", produced.With(serde.String(), serde.JSON[Reading]()))

	driver, in := drive(b)
	in.Pipe("sensor", Reading{Celsius: 20}, time.Unix(1, 0))
	fmt.Println(must(driver.Output("calibrated", serde.String(), serde.JSON[Reading]()).Read())[0].Value.Celsius)
	// Output: 20.5
}

// Histogram counts values in buckets, each 2% wider than the last.
type Histogram map[int]int64

const growth = 1.02

func (h Histogram) Add(millis float64) Histogram {
	if h == nil {
		h = Histogram{}
	}
	h[int(math.Ceil(math.Log(max(millis, 0.001))/math.Log(growth)))]++
	return h
}

// P99 is at most 2% above the 99th percentile.
func (h Histogram) P99() float64 {
	var total, seen int64
	for _, count := range h {
		total += count
	}
	for _, bucket := range slices.Sorted(maps.Keys(h)) {
		seen += h[bucket]
		if seen*100 >= total*99 {
			return math.Pow(growth, float64(bucket))
		}
	}
	return 0
}

func Example_percentiles() {
	b := stream.NewBuilder()

	minutes := window.Tumbling(time.Minute)
	b.Stream("latencies", consumed.With(serde.String(), serde.Float64())).
		GroupByKey().
		WindowedBy(minutes).
		EmitFinal().
		Aggregate(Histogram.Add, materialized.As("histograms", serde.JSON[Histogram]())).
		ToStream().
		MapValues(Histogram.P99).
		To("p99", produced.With(serde.TimeWindowed(serde.String(), minutes), serde.Float64()))

	driver := must(streamtest.New(must(b.Build()), streamtest.Config{}))
	for millis := range 200 {
		driver.Input("latencies", serde.String(), serde.Float64()).Pipe("/home", float64(millis+1), time.Unix(1, 0))
	}
	driver.CloseWindows()
	p99 := must(driver.Output("p99", serde.TimeWindowed(serde.String(), minutes), serde.Float64()).Read())[0].Value
	fmt.Println(p99 >= 198 && p99 <= 198*growth)
	// Output: true
}

// Summary and windows are the tutorial's.
type Summary struct {
	Count int     `json:"count"`
	Sum   float64 `json:"sum"`
}

func (s Summary) Add(r Reading) Summary { return Summary{s.Count + 1, s.Sum + r.Celsius} }

func (s Summary) Mean() float64 { return s.Sum / float64(s.Count) }

var windows = window.Tumbling(10 * time.Second).Grace(2 * time.Second)

type Average struct {
	Count int     `json:"count"`
	Mean  float64 `json:"mean"`
}

func (a Average) Add(r Reading) Average {
	return Average{a.Count + 1, a.Mean + (r.Celsius-a.Mean)/float64(a.Count+1)}
}

func Example_upgrade() {
	old := stream.NewBuilder()
	readingsOf(old).
		GroupByKey().
		WindowedBy(windows).
		EmitFinal().
		Aggregate(Summary.Add, materialized.As("summaries", serde.JSON[Summary]())).
		ToStream().
		MapValues(Summary.Mean).
		To("means", produced.With(serde.TimeWindowed(serde.String(), windows), serde.JSON[float64]()))
	driver, in := drive(old)
	in.Pipe("sensor", Reading{Celsius: 10}, time.Unix(1, 0))
	in.Pipe("sensor", Reading{Celsius: 20}, time.Unix(2, 0))

	b := stream.NewBuilder()
	readings := readingsOf(b)
	readings.
		GroupByKey().
		WindowedBy(windows).
		EmitFinal().
		Aggregate(Average.Add, materialized.As("averages", serde.JSON[Average]())).
		ToStream().
		MapValues(func(a Average) float64 { return a.Mean }).
		To("means", produced.With(serde.TimeWindowed(serde.String(), windows), serde.JSON[float64]()))
	b.MigrateStore("summaries", "averages", serde.JSON[Summary](), func(s Summary) (Average, error) {
		return Average{Count: s.Count, Mean: s.Mean()}, nil
	})

	if err := driver.Upgrade(must(b.Build())); err != nil {
		log.Fatal(err)
	}
	in.Pipe("sensor", Reading{Celsius: 60}, time.Unix(3, 0))
	driver.CloseWindows()
	for _, r := range must(driver.Output("means", serde.TimeWindowed(serde.String(), windows), serde.JSON[float64]()).Read()) {
		fmt.Println(r.Key.Key, r.Value)
	}
	// Output: sensor 30
}
