//go:build !quick

package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

type faultKind string

const (
	join     faultKind = "an instance joins"
	leave    faultKind = "an instance leaves"
	restart  faultKind = "an instance stops and starts"
	crash    faultKind = "an instance crashes"
	loseDisk faultKind = "an instance crashes and loses its disk"
	freeze   faultKind = "an instance freezes"
	cutOff   faultKind = "an instance is cut off"

	slowDown faultKind = "callbacks slow down"
	hang     faultKind = "a callback hangs"
	outage   faultKind = "a service is unavailable"

	dropRequests     faultKind = "requests are dropped"
	throttle         faultKind = "requests are throttled"
	answerLate       faultKind = "requests are answered late"
	deliverLate      faultKind = "requests are delivered late"
	moveLeaders      faultKind = "leaders move"
	moveCoordinators faultKind = "coordinators move"

	rollOut       faultKind = "an edit is rolled out"
	redeploy      faultKind = "an edit is deployed after a stop"
	replay        faultKind = "the input is replayed"
	loseOffsets   faultKind = "the group's offsets are lost"
	addPartitions faultKind = "partitions are added"
	rescale       faultKind = "the state is rescaled"
)

// gentle faults must cost no transaction.
var gentle = []faultKind{join, leave, restart}

var (
	harsh = []faultKind{
		crash, crash, loseDisk, freeze, cutOff, slowDown, hang, outage, outage,
		dropRequests, throttle, answerLate, deliverLate, deliverLate, moveLeaders, moveCoordinators,
	}
	// changes come at most once in a history, and never two of them.
	changes = [][]faultKind{{rollOut}, {rollOut}, {redeploy}, {replay}, {loseOffsets}, {addPartitions}, {addPartitions, rescale}}
)

// fault is one event of a history.
type fault struct {
	At, Length time.Duration
	Kind       faultKind
	// Target picks an instance, or a variant of the fault.
	Target int
}

func (f fault) String() string {
	return fmt.Sprintf("at %v %s (target %d, %v)", f.At, f.Kind, f.Target, f.Length)
}

// drawHistory puts the faults where there is work to spoil: while the input is being written, and just after.
func drawHistory(d dice, input time.Duration) (history []fault) {
	add := func(kind faultKind, after time.Duration) {
		history = append(history, fault{
			At: after + d.millis(0, input+time.Second), Kind: kind, Target: d.IntN(12),
			Length: d.millis(0, d.pick(300*time.Millisecond, 2*time.Second, 5*time.Second)),
		})
	}
	// A few kinds at a time, as some keep others from having an effect.
	kinds := gentle
	if !d.oneIn(4) {
		kinds = []faultKind{d.pick(gentle...), d.pick(harsh...), d.pick(harsh...), d.pick(harsh...)}
	}
	for range d.IntN(6) {
		add(d.pick(kinds...), 0)
	}
	if d.oneIn(2) {
		var after time.Duration
		for _, kind := range d.pick(changes...) {
			add(kind, after)
			after = history[len(history)-1].At + time.Millisecond
		}
	}
	slices.SortStableFunc(history, func(a, b fault) int { return cmp.Compare(a.At, b.At) })
	return history
}

// inject makes a fault happen, and reports whether there was anything for it to strike.
func (r *run) inject(f fault) bool {
	if !slices.Contains(gentle, f.Kind) {
		r.disturbed = true
	}
	switch f.Kind {
	case join:
		return r.fleet.add()
	case leave, restart, crash, loseDisk, freeze, cutOff, slowDown, hang, outage:
		return r.strikeInstance(f)
	case dropRequests, throttle, answerLate, deliverLate, moveLeaders, moveCoordinators:
		r.strikeNetwork(f)
		return true
	default:
		return r.change(f)
	}
}

func (r *run) strikeInstance(f fault) bool {
	running := r.fleet.running()
	if len(running) == 0 || f.Kind == leave && len(running) == 1 {
		return false
	}
	s := running[f.Target%len(running)]
	p := s.process
	r.troubled.cast(f.Length)
	switch f.Kind {
	case leave:
		s.retired = true
		r.fleet.stop(s, 0)
	case restart:
		r.fleet.stop(s, f.Length)
	case crash, loseDisk:
		r.fleet.crash(s, f.Length, f.Kind == crash)
	case freeze:
		p.frozen.cast(2 * f.Length)
		p.longestHang.Add(int64(2 * f.Length)) // it may be in a callback, or frozen already
		p.allHangs.Add(int64(2 * f.Length))
		r.troubled.cast(2 * f.Length)
	case cutOff:
		p.cutOff.cast(f.Length)
		p.disconnect()
	case slowDown:
		p.slow.cast(f.Length)
	case hang:
		p.hang.Store(int64(callbackTimeout/2 + 4*f.Length))
	default:
		for _, s := range running {
			s.process.outageOdds.Store([]int64{1, 4, 20}[f.Target%3])
			s.process.outage.cast(f.Length)
		}
	}
	return true
}

func (r *run) strikeNetwork(f fault) {
	r.troubled.cast(f.Length)
	switch f.Kind {
	case dropRequests:
		r.network.dropping.cast(f.Length)
	case throttle:
		r.network.throttling.cast(f.Length)
	case answerLate:
		r.network.answeringLate.cast(f.Length)
	case deliverLate:
		r.network.deliveringLate.cast(f.Length)
	case moveLeaders:
		r.exclusively(r.cluster.ShufflePartitionLeaders)
	default:
		r.cluster.RehashCoordinators()
	}
}
