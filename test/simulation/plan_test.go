//go:build !quick

package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/freshet-go/freshet/engine"
)

// plan is all that a seed decides. Any step or fault can be taken out of it, and the rest still runs.
type plan struct {
	Seed     uint64
	Settings settings
	Input    shape
	Steps    []step
	History  []fault
}

// settings are those of the application and its brokers.
type settings struct {
	Values, Policy, Brokers string
	// Padding is added to each value's bytes, so that a few hundred records fill buffers and budgets.
	Padding int
	// ClosesWhenIdle ends the run with idle timeouts. Otherwise a bounded run closes the windows.
	ClosesWhenIdle                      bool
	Nodes, Instances, Workers, Standbys int
	Placement                           string
	Memory                              engine.Memory
	Commit, Session, Transaction        time.Duration
	Request, Latency                    time.Duration
}

// tinyBudget is filled by any change, so each is committed alone.
const tinyBudget = 100

// committingAlone returns the time that each event's own commit takes, if it needs one.
func (s settings) committingAlone() time.Duration {
	const roundTrips = 4
	if s.Memory.Uncommitted != tinyBudget {
		return 0
	}
	return roundTrips * s.Latency
}

// step adds one operator, or a few that belong together, behind the steps that have the ids In and Other.
type step struct {
	ID, In, Other int
	Operator      string
	Seed          uint64
}

// dice makes a seed's choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0x5eed))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) pick[T any](choices ...T) T { return choices[d.IntN(len(choices))] }

// millis returns a whole number of milliseconds, from least to most.
func (d dice) millis(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N((most-least).Milliseconds()+1))*time.Millisecond
}

func draw(seed uint64) plan {
	d := newDice(seed)
	p := plan{Seed: seed, Settings: drawSettings(d), Input: drawShape(d)}
	if p.Input.Records <= 100 && d.oneIn(5) {
		p.Settings.Memory.Uncommitted = tinyBudget
	}
	p.History = drawHistory(d, p.Input.Duration)
	if p.has(moveLeaders, moveCoordinators) {
		p.Settings.Nodes = 3
	}
	drawSteps(d, &p)
	return p
}

var (
	valueTypes = []string{flatValues, mapValues, pointerValues}
	policies   = []string{failPolicy, skipPolicy, deadLetterPolicy, retryPolicy}
	releases   = []string{"2.8", "3.9", "3.9", "4", "4"}
)

func drawSettings(d dice) settings {
	// Each budget is the default, or small enough for a few hundred records to fill.
	budget := func() int64 { return d.pick[int64](0, 0, 2<<10, 8<<10, 64<<10) }
	return settings{
		Values:         d.pick(valueTypes...),
		Policy:         d.pick(policies...),
		Brokers:        d.pick(releases...),
		Padding:        d.pick(0, 0, 60, 500),
		ClosesWhenIdle: d.oneIn(2),
		Nodes:          d.pick(1, 1, 2),
		Instances:      d.pick(1, 2, 2, 3),
		Workers:        d.pick(1, 1, 2),
		Standbys:       d.pick(0, 0, 1),
		Placement:      d.pick(byGroup, byGroup, byGroup, byInstanceID),
		Memory:         engine.Memory{Cache: budget(), Uncommitted: budget(), Fetch: 16 * budget(), Produce: budget(), DiskCache: 1 << 20},
		Commit:         d.pick(0, 0, 0, 20*time.Millisecond, 400*time.Millisecond),
		Session:        d.pick(2*time.Second, 3*time.Second, 6*time.Second),
		Transaction:    d.pick(2*time.Second, 2*time.Second, 4*time.Second, 10*time.Second),
		Request:        d.pick(time.Second, 3*time.Second),
		Latency:        d.pick(100*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond),
	}
}

func (p plan) has(kinds ...faultKind) bool {
	return slices.ContainsFunc(p.History, func(f fault) bool { return slices.Contains(kinds, f.Kind) })
}

func (p plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "settings: %+v\ninput: %+v\ntopology:\n", p.Settings, p.Input)
	for _, line := range compose(p, rehearsal()).story {
		fmt.Fprintf(&text, "  %s\n", line)
	}
	text.WriteString("history:\n")
	for _, f := range p.History {
		fmt.Fprintf(&text, "  %v\n", f)
	}
	return text.String()
}
