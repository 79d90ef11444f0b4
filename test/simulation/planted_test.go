//go:build !quick

package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var planted = flag.Int("planted", 0, "plant known faults in the engine, one at a time, and search this many histories for each")

// plantedFaults each undo one thing that the engine does to be right.
var plantedFaults = []struct{ name, file, right, wrong string }{
	{"AnAggregatorGetsNoCopy", "internal/core/operator/aggregation.go", "if a.copier == nil {", "if true {"},
	{"ClosingWindowsIgnoresTheTime", "internal/core/operator/pause.go", "e.Budget.Full() || e.Overdue() ||", "e.Budget.Full() ||"},
	{"ATurnIsACountOfRecords", "internal/core/task/process.go", "if *steps > 0 && t.env.Over() {", "if false {"},
	{"UndoneWritesStayCharged", "internal/core/task/commit.go", "moved || t.config.Budget.Full() ||", "moved ||"},
	{"ClocksAreOnlyInOffsetMetadata", "internal/core/task/ledger.go", "sum.Counters = config.Recorded.Counters.Merge(sum.Counters)", ""},
	{"LostOffsetsStartFromNothing", "internal/admin/upgrade/resume.go", "case standing == missing, standing == stale:", "case standing == stale:"},
	{"ALateRequestKeepsItsEpoch", "internal/kafka/transaction.go", "&& !t.secondProtocol && t.unanswered.Load()", "&& false"},
	{"AClockIgnoresBuffersBeforeIt", "internal/core/watermark/clock.go", "return min(c.low, c.Upstream.buffered())", "return c.low"},
	{"ChangedStateHasNoBudget", "internal/core/cache/budget.go", "return b.dirty+b.reserved > b.dirtyLimit ||", "return false ||"},
	{"FetchesHaveNoBudget", "internal/kafka/fetcher.go", "return min(max(f.cfg.Bytes/(3*max(len(f.feeds), 1)), least), most)", "return max(least, most)"},
	{"AWorkerLeavesAGoroutine", "internal/runtime/worker/worker.go", "defer w.dropAll()", "defer w.dropAll(); go func() { <-make(chan int) }()"},
}

var firstFailure = regexp.MustCompile(`seed (\d+), which was run \d+: .{0,160}`)

// TestPlantedFaultsAreFound shows that the search can find things.
func TestPlantedFaultsAreFound(t *testing.T) {
	if *planted == 0 {
		t.Skip("it builds the engine once for each fault: set -planted")
	}
	if *planted < 0 {
		t.Fatal("-planted must not be negative")
	}
	for _, fault := range plantedFaults {
		t.Run(fault.name, func(t *testing.T) {
			path := must(filepath.Abs(filepath.Join("..", "..", fault.file)))
			source := string(must(os.ReadFile(path)))
			if strings.Count(source, fault.right) != 1 {
				t.Fatalf("%s no longer has %q just once: say anew how to plant this fault", fault.file, fault.right)
			}
			changed, overlay := filepath.Join(t.TempDir(), "changed.go"), filepath.Join(t.TempDir(), "overlay.json")
			must(0, os.WriteFile(changed, []byte(strings.Replace(source, fault.right, fault.wrong, 1)), 0o600))
			must(0, os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {path: changed}})), 0o600))
			printed, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-timeout=0", "-run=TestHistories", ".",
				"-shrink=0", fmt.Sprint("-seed=", *seed), fmt.Sprint("-runs=", *planted)).CombinedOutput()
			found := firstFailure.FindSubmatch(printed)
			if found == nil {
				t.Fatalf("it was not found:\n%s", printed)
			}
			t.Logf("%s", found[0])
			if o := simulate(t, draw(must(strconv.ParseUint(string(found[1]), 10, 64)))); o.err != nil {
				t.Errorf("that seed fails with no fault planted: %v", o.err)
			}
		})
	}
}
