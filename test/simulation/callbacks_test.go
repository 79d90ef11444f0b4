//go:build !quick

package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/test/simulation/model"
)

var errCallback = errors.New("the callback fails, as planned")

func timeOf(ctx context.Context) int64 {
	info, _ := processor.RecordOf(ctx)
	return info.Time.UnixMilli()
}

// slowCallback takes its time over the newest events, which are all of them or a few.
func (c *composer[V]) slowCallback(f flow[V]) node[V] {
	if len(f.events) == 0 {
		return node[V]{}
	}
	slow := max(1, len(f.events)/c.pick(1, 1, 4))
	from := model.ByTime(f.events)[len(f.events)-slow].Time
	slow = len(model.Filter(f.events, func(e model.Event) bool { return e.Time >= from }))
	total := millis(c.plan.Settings.Transaction.Milliseconds() * c.pick[int64](1, 4, 8) / 2)
	cost := min(total/time.Duration(slow), 200*time.Millisecond)
	c.use("TryPeek", "slow callback")
	c.note("%d of %v", slow, cost)
	c.work += cost * time.Duration(slow)
	c.longestStep += cost * time.Duration(min(f.fanOut, slow))
	if f.released {
		c.releasedWork += cost * time.Duration(slow)
	}
	// A forwarded record is located in its input, which another task commits.
	mayBeForwarded := c.plan.has(addPartitions)
	f.Stream = f.TryPeek(func(ctx context.Context, _ string, _ V) error {
		info, _ := processor.RecordOf(ctx)
		if info.Time.UnixMilli() < from {
			return nil
		}
		time.Sleep(cost)
		var of partitionID
		if info.Topic != "" && !mayBeForwarded {
			of = partitionID{info.Topic, info.Partition}
		}
		c.host.uncommitted.add(of, cost)
		return nil
	})
	return f.node()
}

func (c *composer[V]) failingCallback(f flow[V]) node[V] {
	return c.failingOnTheSide(c.repartitioned(f)).node()
}

// failingOnTheSide fails some records of a flow that comes straight from a topic. It does so on the last
// branch, after all the others have changed their state and sent their output, which must be taken back.
func (c *composer[V]) failingOnTheSide(f flow[V]) flow[V] {
	salted := c.salt()
	panics := c.choose("callback error", "callback panic") == "callback panic"
	poisoned := func(n int64) bool { return salted(n)%20 == 0 }
	retries := c.plan.Settings.Policy == retryPolicy
	flaky := func(n int64) bool { return retries && !f.ofTable && salted(n)%20 == 1 }
	c.use("TryForEach")
	c.last = append(c.last, func() {
		f.TryForEach(func(ctx context.Context, _ string, v V) error {
			info, _ := processor.RecordOf(ctx)
			isRetry := strings.Contains(info.Topic, "-retry-")
			if n := c.number(v); !poisoned(n) && (!flaky(n) || isRetry) {
				return nil
			}
			if panics {
				panic(errCallback)
			}
			return errCallback
		})
	})
	f.events = model.Filter(f.events, func(e model.Event) bool {
		if poisoned(e.Value) {
			c.fails(e)
		}
		return !poisoned(e.Value)
	})
	if retries {
		f.lag = max(f.lag, c.plan.Input.span())
		f.facts = f.mixed()
	}
	return f
}

func (c *composer[V]) concurrentCalls(f flow[V]) node[V] {
	if !f.early {
		f = c.repartitioned(f)
	}
	salted, limit, longest := c.salt(), c.pick(1, 4, 50), c.pick[int64](1, 5, 40)
	c.use("MapValuesConcurrently")
	c.note("%d of up to %d ms", limit, longest)
	c.work += millis(longest) * time.Duration(len(f.events))
	c.workAhead += time.Duration(max(f.fanOut-1, 0)) * c.longestStep
	var inFlight sync.Map
	oneTaskToAKey := !c.plan.has(addPartitions)
	f.Stream = f.MapValuesConcurrently(func(_ context.Context, key string, v V) (V, error) {
		if _, overlaps := inFlight.LoadOrStore(key, nil); overlaps && oneTaskToAKey {
			c.host.object(fmt.Errorf("%w: two calls for key %s are in flight", errBounds, key))
		}
		defer inFlight.Delete(key)
		n := salted(c.number(v))
		time.Sleep(millis(n % longest))
		return c.of(n), c.host.service()
	}, limit, time.Minute)
	f.events = model.Map(f.events, func(e *model.Event) { e.Value = salted(e.Value) })
	return f.node()
}
