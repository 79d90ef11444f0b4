//go:build !quick

package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/test/simulation/model"
)

// salt returns a function of a number that differs from step to step.
func (c *composer[V]) salt() func(int64) int64 {
	salt := c.Int64()
	return func(n int64) int64 { return model.Mix(n, salt) }
}

func (c *composer[V]) filter(f flow[V]) node[V] {
	salted := c.salt()
	keeps := func(n int64) bool { return salted(n)%4 != 0 }
	keep := func(e model.Event) bool { return keeps(e.Value) }
	switch c.choose("Filter", "FilterNot", "FilterKeys", "Nullable") {
	case "Filter":
		f.Stream = f.Filter(func(_ string, v V) bool { return keeps(c.number(v)) })
	case "FilterNot":
		f.Stream = f.FilterNot(func(_ string, v V) bool { return !keeps(c.number(v)) })
	case "FilterKeys":
		f.Stream = f.FilterKeys(func(key string) bool { return keeps(model.Hash(key)) })
		keep = func(e model.Event) bool { return keeps(model.Hash(e.Key)) }
	default:
		f.Stream = c.withoutTombstones(stream.FromNullable(f.Nullable().MapValues(func(v *V) *V {
			if keeps(c.number(*v)) {
				return v
			}
			return nil
		})))
	}
	f.events = model.Filter(f.events, keep)
	return f.node()
}

func (c *composer[V]) withoutTombstones(s stream.Stream[string, V]) stream.Stream[string, V] {
	return s.Filter(func(string, V) bool { return true })
}

func (c *composer[V]) mapValues(f flow[V]) node[V] {
	salted := c.salt()
	convert := func(v V) V { return c.of(salted(c.number(v))) }
	if c.choose("MapValues", "TryMapValues") == "MapValues" {
		f.Stream = f.MapValues(convert)
	} else {
		f.Stream = f.TryMapValues(func(_ context.Context, _ string, v V) (V, error) { return convert(v), c.host.service() })
	}
	f.events = model.Map(f.events, func(e *model.Event) { e.Value = salted(e.Value) })
	return f.node()
}

// expansion returns a function that makes up to three numbers of one.
func (c *composer[V]) expansion() func(int64) []int64 {
	salted := c.salt()
	return func(n int64) (numbers []int64) {
		for i := range salted(n) % 4 {
			numbers = append(numbers, salted(n+i+1))
		}
		return numbers
	}
}

func (c *composer[V]) flatMapValues(f flow[V]) node[V] {
	if len(f.events) > mostEvents/2 {
		return node[V]{}
	}
	numbers := c.expansion()
	expand := func(v V) (values []V) {
		for _, n := range numbers(c.number(v)) {
			values = append(values, c.of(n))
		}
		return values
	}
	if c.choose("FlatMapValues", "TryFlatMapValues") == "FlatMapValues" {
		f.Stream = f.FlatMapValues(expand)
	} else {
		f.Stream = f.TryFlatMapValues(func(_ context.Context, _ string, v V) ([]V, error) { return expand(v), c.host.service() })
	}
	f.events = model.FlatMap(f.events, func(e model.Event) (events []model.Event) {
		for _, e.Value = range numbers(e.Value) {
			events = append(events, e)
		}
		return events
	})
	f.fanOut *= 3
	return f.node()
}

// keyMaker returns a function that makes a key of a number.
func (c *composer[V]) keyMaker() func(int64) string {
	salted, keys := c.salt(), c.pick(1, 4, int64(c.plan.Input.Keys), 100)
	c.note("to %d keys", keys)
	return func(n int64) string { return keyName(salted(n) % keys) }
}

func (c *composer[V]) rekey(f flow[V]) node[V] {
	keyOf := c.keyMaker()
	one := func(v V) []stream.Pair[string, V] {
		return []stream.Pair[string, V]{{Key: keyOf(c.number(v)), Value: v}}
	}
	switch c.choose("SelectKey", "Map", "TryMap", "FlatMap", "TryFlatMap") {
	case "SelectKey":
		f.Stream = f.SelectKey(func(_ string, v V) string { return keyOf(c.number(v)) })
	case "Map":
		f.Stream = f.Map(func(_ string, v V) (string, V) { return keyOf(c.number(v)), v })
	case "TryMap":
		f.Stream = f.TryMap(func(_ context.Context, _ string, v V) (string, V, error) {
			return keyOf(c.number(v)), v, c.host.service()
		})
	case "FlatMap":
		f.Stream = f.FlatMap(func(_ string, v V) []stream.Pair[string, V] { return one(v) })
	default:
		f.Stream = f.TryFlatMap(func(_ context.Context, _ string, v V) ([]stream.Pair[string, V], error) {
			return one(v), c.host.service()
		})
	}
	f.events = model.Map(f.events, func(e *model.Event) { e.Key = keyOf(e.Value) })
	f.facts = f.mixed()
	f.rekeyed, f.early = true, false
	return f.node()
}

// split sends some events down a branch of their own, and merges the two again.
func (c *composer[V]) split(f flow[V]) node[V] {
	c.use("Split", "Merge")
	salted := c.salt()
	branches := f.Split()
	even := branches.Branch(func(_ string, v V) bool { return c.number(v)%2 == 0 })
	f.Stream = even.MapValues(func(v V) V { return c.of(salted(c.number(v))) }).Merge(branches.Default())
	f.events = model.Map(f.events, func(e *model.Event) {
		if e.Value%2 == 0 {
			e.Value = salted(e.Value)
		}
	})
	return f.node()
}

func (c *composer[V]) merge(a, b flow[V]) node[V] {
	if len(a.events)+len(b.events) > mostEvents {
		return node[V]{}
	}
	c.use("Merge")
	f := flow[V]{Stream: a.Merge(b.Stream), events: slices.Concat(a.events, b.events), facts: c.meeting(a, b)}
	if a.odd || b.odd {
		f = c.toBeRepartitioned(f)
	}
	return f.node()
}

// meeting returns the facts where two flows come together.
func (c *composer[V]) meeting(a, b flow[V]) facts {
	f := facts{
		lag: max(a.lag, b.lag), untimed: a.untimed || b.untimed, rekeyed: a.rekeyed || b.rekeyed, odd: a.odd || b.odd,
		fresh: a.fresh && b.fresh, ofTable: a.ofTable || b.ofTable, reads: a.reads | b.reads, fanOut: a.fanOut + b.fanOut,
	}
	if a.reads != b.reads {
		f = c.overtaking(f)
	}
	f.released = a.released || b.released
	c.rejoins = c.rejoins || f.released && (a.reads&b.reads != 0 || a.reads|b.reads == 0)
	if !f.fresh { // what one record releases on the other branch is part of its step
		f.fanOut = len(a.events) + len(b.events)
	}
	return f.mixed()
}

// toBeRepartitioned makes the next operator with state move the events, to the partitions that it needs.
func (c *composer[V]) toBeRepartitioned(f flow[V]) flow[V] {
	f.Stream = f.SelectKey(func(key string, _ V) string { return key }).WithKeySerde(serde.String())
	f.rekeyed, f.early, f.direct, f.sorted = true, false, false, false
	return f
}

func (c *composer[V]) repartition(f flow[V]) node[V] {
	if !c.oneIn(3) {
		return c.repartitioned(f).node()
	}
	count := c.pick[int32](1, 2, 5)
	c.use("WithPartitions")
	c.note("%d", count)
	f = c.repartitioned(f, repartitioned.With(serde.String(), c.serde).WithPartitions(count))
	f.odd = true
	return f.node()
}

func (c *composer[V]) repartitioned(f flow[V], options ...repartitioned.Repartitioned[string, V]) flow[V] {
	c.use("Repartition")
	f.Stream = f.Repartition(c.name("moved"), options...)
	f.rekeyed, f.direct, f.fresh, f.sorted = false, false, false, false
	f.early, f.fanOut, f.reads, f.released = true, 1, 0, false
	return f
}

// placed puts each event on its key's partition, as a processor needs.
func (c *composer[V]) placed(f flow[V]) flow[V] {
	if f.rekeyed {
		return c.repartitioned(f)
	}
	return f
}

// editedRepartition is in only one of the application's two versions.
func (c *composer[V]) editedRepartition(f flow[V]) node[V] {
	if !c.plan.has(rollOut, redeploy) {
		return node[V]{}
	}
	added := c.choose("Repartition added", "Repartition added", "Repartition removed") == "Repartition added"
	if added == c.host.release.edited {
		f.Stream = f.Repartition(c.name("edited"))
	}
	// Added behind a change of key, it takes the place of the one that the next operator had.
	c.refusable = c.refusable || !added || f.rekeyed
	c.addsRepartition = c.addsRepartition || added
	f.direct, f.fresh, f.sorted = false, false, false
	return f.node()
}

func (c *composer[V]) restamp(f flow[V]) node[V] {
	if !f.fresh {
		return node[V]{}
	}
	c.use("Restamp")
	// The callback cannot see the time, so that travels in the value.
	back, of, number := c.ticks(2, 10), c.of, c.number
	f.Stream = f.TryMapValues(func(ctx context.Context, _ string, v V) (V, error) {
		return of(timeOf(ctx) - number(v)%back), nil
	}).Restamp(func(_ string, v V) time.Time { return time.UnixMilli(number(v)) })
	f.events = model.Map(f.events, func(e *model.Event) {
		e.Time -= e.Value % back
		e.Value = e.Time
	})
	f.lag += back
	f.keyLag += back
	return f.node()
}
