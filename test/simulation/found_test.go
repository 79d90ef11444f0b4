//go:build !quick

package simulation

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var repeats = flag.Int("repeats", 2, "number of times to run each plan in testdata")

func (p plan) marshal() ([]byte, error) { return json.Marshal(p) }

// readPlan refuses a plan that would run as less than it says, as after an operator or a fault is renamed.
func readPlan(data []byte) (p plan, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return p, err
	}
	s, in := p.Settings, p.Input
	if min(s.Nodes, s.Instances, s.Workers, in.Records, in.Keys, int(in.Partitions), len(p.Steps)) < 1 {
		return p, errors.New("it needs at least one node, instance, worker, record, key, partition and step")
	}
	if !slices.Contains(valueTypes, s.Values) || !slices.Contains(policies, s.Policy) || !slices.Contains(releases, s.Brokers) {
		return p, fmt.Errorf("choose Values from %q, Policy from %q and Brokers from %q", valueTypes, policies, releases)
	}
	kinds := slices.Concat(gentle, harsh, slices.Concat(changes...))
	for _, f := range p.History {
		if !slices.Contains(kinds, f.Kind) || f.Target < 0 {
			return p, fmt.Errorf("there is no such fault: %v", f)
		}
	}
	taken := compose(p, rehearsal()).taken
	for _, step := range p.Steps {
		if !slices.Contains(taken, step.ID) {
			return p, fmt.Errorf("step %d, %q, is no operator or does not fit its input: mend it or take it out", step.ID, step.Operator)
		}
	}
	return p, nil
}

// TestFoundFaults runs the shrunk plan of each fault that the search has found. Its file's name says what must hold.
func TestFoundFaults(t *testing.T) {
	if *repeats < 1 {
		t.Fatal("-repeats must be at least 1")
	}
	for _, path := range must(filepath.Glob("testdata/*.json")) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			p, err := readPlan(must(os.ReadFile(path)))
			if err != nil {
				t.Fatal(err)
			}
			for i := range *repeats {
				if o := simulate(t, p); o.err != nil || *showLog {
					t.Logf("run %d\n%v%s", i+1, p, o.log)
					if o.err != nil {
						t.Fatal(o.err)
					}
				}
			}
		})
	}
}

func TestAPlanThatWouldRunAsLessThanItSaysIsRefused(t *testing.T) {
	saved := must(os.ReadFile("testdata/two-slow-serde-calls-in-a-tasks-set-up-are-not-one-stuck-call.json"))
	for wanted, spoil := range map[string]func(*plan){
		"at least one":   func(p *plan) { p.Settings.Workers = 0 },
		"choose Values":  func(p *plan) { p.Settings.Policy = "Ignore" },
		"no such fault":  func(p *plan) { p.History[0].Kind = "a meteor strikes" },
		"is no operator": func(p *plan) { p.Steps[len(p.Steps)-1].Operator = "Renamed" },
	} {
		p := must(readPlan(saved))
		spoil(&p)
		if _, err := readPlan(must(p.marshal())); err == nil || !strings.Contains(err.Error(), wanted) {
			t.Errorf("got %v, want an error with %q", err, wanted)
		}
	}
	if _, err := readPlan(bytes.Replace(saved, []byte(`"History"`), []byte(`"Story"`), 1)); err == nil {
		t.Error("an unknown field is accepted")
	}
}
