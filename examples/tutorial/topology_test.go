//go:build !quick

package main

import (
	"testing"
	"time"

	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream/streamtest"
)

func TestAWindowComesOutOnceItHasClosed(t *testing.T) {
	topology, err := buildTopology()
	if err != nil {
		t.Fatal(err)
	}
	driver, err := streamtest.New(topology, streamtest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	readings := driver.Input("readings", serde.String(), serde.JSON[Reading]())
	means := driver.Output("means", serde.TimeWindowed(serde.String(), windows), serde.JSON[float64]())

	readings.Pipe("kitchen", Reading{Celsius: 20}, time.Unix(1, 0))
	readings.Pipe("kitchen", Reading{Celsius: 30}, time.Unix(11, 0))
	readings.Pipe("kitchen", Reading{Celsius: 22}, time.Unix(9, 0)) // out of order, but within the grace
	if early, err := means.Read(); err != nil || len(early) > 0 {
		t.Fatalf("got %v, %v before the window had closed", early, err)
	}

	readings.Pipe("kitchen", Reading{Celsius: 30}, time.Unix(12, 0)) // the window's end, plus the grace
	results, err := means.Read()
	if err != nil || len(results) != 1 || results[0].Value != 21 {
		t.Fatalf("got %v, %v, want one mean of 21", results, err)
	}
}
