package properties

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

const absent = "_"

var bothSides = []string{"left", "right"}

func pair(left, right string) string { return left + "&" + right }

func pairLeft(left string, right *string) string { return pairOuter(&left, right) }

func pairOuter(left, right *string) string {
	orAbsent := func(side *string) string {
		if side == nil {
			return absent
		}
		return *side
	}
	return pair(orAbsent(left), orAbsent(right))
}

// streamJoin is a join's definition and, once it has seen events, its model.
type streamJoin struct {
	kind                 string
	before, after, grace int64

	clock int64
	seen  []event
	// waiting has the records that have no partner yet and have not gone out alone.
	waiting []event
}

func drawStreamJoin(t *rapid.T) *streamJoin {
	return &streamJoin{
		kind:   rapid.SampledFrom([]string{"outer", "left", "inner"}).Draw(t, "kind"),
		before: rapid.Int64Range(0, 9).Draw(t, "before"), after: rapid.Int64Range(0, 9).Draw(t, "after"), grace: drawGrace(t),
	}
}

func (j *streamJoin) join(left, right textStream) textStream {
	within := window.Around(ms(j.before), ms(j.after)).Grace(ms(j.grace)).CloseWhenIdle(idleTimeout)
	switch j.kind {
	case "inner":
		return left.Join(right, pair, within, "join")
	case "left":
		return left.LeftJoin(right, pairLeft, within, "join")
	}
	return left.OuterJoin(right, pairOuter, within, "join")
}

func (j *streamJoin) define(b *stream.Builder) {
	j.join(b.Stream("left", fromText), b.Stream("right", fromText)).To("out", toText)
}

// step pairs an event with every earlier one in reach, and releases those whose wait is over.
func (j *streamJoin) step(e event) (results []result) {
	for _, other := range j.seen {
		left, right := e, other
		if e.Topic == "right" {
			left, right = other, e
		}
		if left.Topic != right.Topic && left.Key == right.Key && left.Time-j.before <= right.Time && right.Time <= left.Time+j.after {
			results = append(results, result{e.Key, pair(left.Value, right.Value), max(left.Time, right.Time)})
			j.waiting = slices.DeleteFunc(j.waiting, func(w event) bool { return w == other })
		}
	}
	if results == nil && (j.kind == "outer" || j.kind == e.Topic) {
		j.waiting = append(j.waiting, e)
	}
	j.seen = append(j.seen, e)
	return append(results, j.advance(e.Time)...)
}

func (j *streamJoin) advance(to int64) (alone []result) {
	j.clock = max(j.clock, to)
	j.waiting = slices.DeleteFunc(j.waiting, func(e event) bool {
		reach, value := j.after, pair(e.Value, absent)
		if e.Topic == "right" {
			reach, value = j.before, pair(absent, e.Value)
		}
		over := e.Time+reach+j.grace < j.clock
		if over {
			alone = append(alone, result{e.Key, value, e.Time})
		}
		return over
	})
	return alone
}

func (j *streamJoin) resultsOf(events []event) (results []result) {
	for _, e := range events {
		results = append(results, j.step(e)...)
	}
	return append(results, j.advance(math.MaxInt64)...)
}

func TestStreamJoinAgreesWithModelWithinGrace(t *testing.T) {
	check(t, func(t *rapid.T) {
		j := drawStreamJoin(t)
		r := start(t, drawConfig(t, 1), j.define)
		for _, e := range (script{topics: bothSides, disorder: j.grace}).draw(t) {
			r.pipe(e)
			r.disturb(t)
			same(t, e, sorted(j.step(e)), sorted(r.read("out")))
		}
		r.CloseWindows()
		same(t, "at the end", sorted(j.advance(math.MaxInt64)), sorted(r.read("out")))
	})
}

func TestStreamJoinDoesNotDependOnPartitionsOrBacklogs(t *testing.T) {
	check(t, func(t *rapid.T) {
		j := drawStreamJoin(t)
		events := script{topics: bothSides, disorder: j.grace}.draw(t)
		r := start(t, drawConfig(t, 4), j.define)
		r.pipeUnevenly(t, events)
		r.end(t, 1)
		same(t, "results", sorted(j.resultsOf(events)), sorted(r.read("out")))
	})
}

// A record later than grace may miss partners that have expired, but that is all.
func TestLateRecordsInStreamJoinAreNeitherLostNorRepeated(t *testing.T) {
	check(t, func(t *rapid.T) {
		j := drawStreamJoin(t)
		events := script{topics: bothSides, disorder: 30}.draw(t)
		r, calm := start(t, drawConfig(t, 1), j.define), start(t, drawConfig(t, 1), j.define)
		for _, e := range events {
			r.pipe(e)
			r.disturb(t)
		}
		calm.pipe(events...)
		r.CloseWindows()
		calm.CloseWindows()
		got := r.read("out")
		same(t, "with and without restarts", calm.read("out"), got)
		same(t, "without repeats", slices.Compact(sorted(got)), sorted(got))

		pairs := (&streamJoin{kind: "inner", before: j.before, after: j.after}).resultsOf(events)
		out := map[string]bool{}
		for _, res := range got {
			left, right, _ := strings.Cut(res.Value, "&")
			if left != absent && right != absent && !slices.Contains(pairs, res) {
				t.Fatalf("%v is no pair", res)
			}
			out[left], out[right] = true, true
		}
		for _, e := range events {
			if (j.kind == "outer" || j.kind == e.Topic) && !out[e.Value] {
				t.Fatalf("%v never came out: %v", e, got)
			}
		}
	})
}

func TestRekeyedStreamJoinLosesNothing(t *testing.T) {
	check(t, func(t *rapid.T) {
		j := drawStreamJoin(t)
		events := script{topics: bothSides, tags: tags, disorder: j.grace}.draw(t)
		rekeyed := rapid.SampledFrom([][]string{bothSides, {"left"}, {"right"}}).Draw(t, "rekeyed")
		r := start(t, drawConfig(t, 4), func(b *stream.Builder) {
			side := func(topic string) textStream {
				s := b.Stream(topic, fromText)
				if slices.Contains(rekeyed, topic) {
					return s.SelectKey(tagOfValue).WithKeySerde(text)
				}
				return s
			}
			j.join(side("left"), side("right")).To("out", toText)
		})
		byTag := keyedByTag(events)
		for i, e := range events {
			if !slices.Contains(rekeyed, e.Topic) {
				events[i] = byTag[i]
			}
		}
		r.pipeUnevenly(t, events)
		r.end(t, 1)
		same(t, "results", sorted(j.resultsOf(byTag)), sorted(r.read("out")))
	})
}
