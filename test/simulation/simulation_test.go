//go:build !quick

package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	metrics "github.com/rcrowley/go-metrics"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the first history")
	runs     = flag.Int("runs", 60, "number of histories")
	failures = flag.Int("failures", 1, "number of failed histories after which to stop")
	shrinks  = flag.Int("shrink", 300, "most runs to spend on shrinking each failure")
	showLog  = flag.Bool("log", false, "print each history, and its log")
)

func TestMain(m *testing.M) {
	// sarama's meters share a goroutine that never ends.
	metrics.UseNilMetrics = true
	// A run's heap is small and short-lived, so the default would collect all the time.
	debug.SetGCPercent(800)
	// Goroutines mostly hand over to each other, which costs half as much on one thread.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	m.Run()
}

func TestHistories(t *testing.T) {
	if *runs < 1 || *failures < 1 || *shrinks < 0 {
		t.Fatal("-runs and -failures must be at least 1, and -shrink at least 0")
	}
	counts := map[string]int{}
	var simulated time.Duration
	ran, failed := 0, 0
	for ; ran < *runs && failed < *failures; ran++ {
		p := draw(*seed + uint64(ran))
		o := simulate(t, p)
		simulated += o.took
		for name := range o.occurred {
			counts[name]++
		}
		if *showLog {
			t.Logf("seed %d\n%v%s", p.Seed, p, o.log)
		}
		if o.err != nil {
			failed++
			t.Errorf("seed %d, which was run %d: %s", p.Seed, ran+1, report(t, p, o))
		}
	}
	t.Logf("%d runs from seed %d, %d failed, in %v of virtual time. Runs in which each occurred:\n%s",
		ran, *seed, failed, simulated.Round(time.Second), tabulate(counts))
}

// report says how often a failure recurs, and shows the smallest plan that has it.
func report(t *testing.T, p plan, o outcome) string {
	if *shrinks == 0 {
		return fmt.Sprintf("%v\n%vlog:\n%s", o.err, p, lastLines(o.log, 60))
	}
	const repeats = 10
	recurred := 0
	for range repeats {
		if simulate(t, p).err != nil {
			recurred++
		}
	}
	small, smallOutcome := shrink(t, p, o, *shrinks)
	return fmt.Sprintf("%v\nThe seed failed again in %d of %d runs. Shrunk, it gives: %v\n%vlog:\n%s\nas a test:\n%s",
		o.err, recurred, repeats, smallOutcome.err, small, lastLines(smallOutcome.log, 60), must(small.marshal()))
}

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "")
}

func tabulate(counts map[string]int) string {
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "%7d  %s\n", counts[name], name)
	}
	return table.String()
}
