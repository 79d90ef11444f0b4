package main

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

func TestRatioIsAboveOneWhenFreshetDoesBetter(t *testing.T) {
	run := func(seconds int, mib float64) sample {
		return sample{records: 1000, elapsed: time.Duration(seconds) * time.Second, peakMiB: mib}
	}
	all := samples{of: map[system][]sample{
		freshet: {run(1, 900), run(50, 100), run(2, 90)},
		streams: {run(8, 1000)},
	}}
	var speed, memory result
	speed.fill(all, recordsPerSecond)
	memory.fill(all, peakMemory)
	if speed.Ratio != 4 || memory.Ratio != 10 {
		t.Errorf("the ratios of the medians are %v and %v, want 4 and 10", speed.Ratio, memory.Ratio)
	}
}

func TestFailedSystemGivesNoRatio(t *testing.T) {
	var r result
	r.fill(samples{
		of:     map[system][]sample{freshet: {{records: 1, elapsed: time.Second}}},
		failed: map[system]error{streams: errors.New("wrong output")},
	}, recordsPerSecond)
	if r.Ratio != 0 || !strings.Contains(r.String(), "FAILED: wrong output") {
		t.Errorf("got ratio %v and report %q", r.Ratio, &r)
	}
}

func TestChartShowsEachRowsLastRatio(t *testing.T) {
	results, err := readResults(strings.NewReader(`{"workload":"window","ratio":3,"target":8}
		{"workload":"10x-keys"}
		{"workload":"start","ratio":40,"target":5}
		{"workload":"window","ratio":7.99,"target":8}`))
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(chart(results)), &svg); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(svg.Texts, "|"), "16×|window|7.9×|target 8×|start|40.0×|target 5×"; !strings.HasSuffix(got, want) {
		t.Errorf("the chart reads %s, want it to end with %s", got, want)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, args := range []string{"-only window,windw", "-systems flink", "-runs 0", "-scale 0", "-scale 100", "-goka-scale 2", "window"} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil {
			t.Errorf("%s was accepted", args)
		}
	}
}
