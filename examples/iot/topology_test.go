package main

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

func TestSummaryComesOutOnceWhenItsWindowCloses(t *testing.T) {
	minute := window.Tumbling(time.Minute).Grace(10 * time.Second)
	topology, err := summarize("readings", "summaries", minute, 30, 0)
	must(t, err)
	driver, err := streamtest.New(topology, streamtest.Config{Partitions: 6})
	must(t, err)
	defer driver.Close()
	readings := driver.Input("readings", serde.String(), serde.JSON[Reading]())
	summaries := driver.Output("summaries", serde.TimeWindowed(serde.String(), minute), serde.JSON[Summary]())

	nine := time.Date(2026, time.June, 1, 9, 0, 0, 0, time.UTC)
	readings.Pipe("boiler", Reading{30}, nine)
	readings.Pipe("boiler", Reading{34}, nine.Add(30*time.Second))
	readings.Pipe("boiler", Reading{99}, nine.Add(69*time.Second)) // in the next window
	readings.Pipe("boiler", Reading{26}, nine.Add(59*time.Second)) // late, but within the grace
	early, err := summaries.Read()
	must(t, err)
	if len(early) > 0 {
		t.Fatalf("got %v while the window was open", early)
	}

	readings.Pipe("boiler", Reading{99}, nine.Add(70*time.Second)) // closes the first window
	readings.Pipe("boiler", Reading{99}, nine.Add(58*time.Second)) // too late
	got, err := summaries.Read()
	must(t, err)
	if len(got) != 1 {
		t.Fatalf("got %v, want one summary", got)
	}
	if diff := cmp.Diff(window.Key[string]{Key: "boiler", Start: nine, End: nine.Add(time.Minute)}, got[0].Key); diff != "" {
		t.Errorf("key (-want +got):\n%s", diff)
	}
	if want := (Summary{Count: 3, Sum: 90, Min: 26, Max: 34, OverThreshold: 1}); got[0].Value != want {
		t.Errorf("got %+v, want %+v", got[0].Value, want)
	}
	if got[0].Partition != 5 {
		t.Errorf("the summary is on partition %d, but Java's producer puts \"boiler\" on 5", got[0].Partition)
	}
}
