//go:build !quick

package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/core/graph"
)

// change does what an operator might to a live application, and reports whether it could.
func (r *run) change(f fault) bool {
	switch f.Kind {
	case rollOut:
		r.fleet.release.edited = true
		for _, s := range r.fleet.running() {
			r.fleet.stop(s, 0)
			r.pause(f.Length / 2)
		}
		return true
	case addPartitions:
		return r.addPartitions(f)
	case loseOffsets:
		if len(graph.Of(r.composition.topology).Stores()) == 0 {
			return false // with no state, nothing else records the positions
		}
	default:
	}
	r.stopAll()
	defer r.fleet.resume()
	switch f.Kind {
	case redeploy:
		r.fleet.release.edited, r.fleet.release.renamed = true, true
		r.disturbed = true
		return true
	case loseOffsets:
		r.await("the group to be empty", func() bool { return r.cluster.deleteGroup(application) })
		return true
	case replay:
		return r.replay(f)
	default:
		return r.administer(func(ctx context.Context, app *engine.App) error { return app.Rescale(ctx) })
	}
}

// addPartitions grows every input at once, as those that are joined must keep equal counts.
func (r *run) addPartitions(f fault) bool {
	r.await("a first commit, before which nothing records the old count", func() bool {
		group := r.cluster.GroupInfo(application)
		return group != nil && len(group.Commits) > 0
	})
	r.exclusively(func() {
		count := r.plan.Input.Partitions
		r.partitions = []int32{count + 1, 2 * count}[f.Target%2]
		for topic, canGrow := range r.composition.sources {
			if canGrow {
				r.cluster.grow(topic, r.partitions)
			}
		}
	})
	return true
}

// replay starts from before all input, so the model's results are due once more.
func (r *run) replay(f fault) bool {
	r.await("open transactions to end", func() bool { return !r.hasOpenTransaction() })
	done := r.administer(func(ctx context.Context, app *engine.App) error {
		if f.Target%2 == 0 {
			return app.Reset(ctx)
		}
		return app.ResetTo(ctx, time.UnixMilli(epoch).AddDate(-10, 0, 0))
	})
	r.readOutput()
	for _, c := range r.checkers {
		c.startOver()
	}
	return done
}

// isFencedLate reports whether a move may have been fenced by the late copy of its own first request.
func (r *run) isFencedLate(err error) bool {
	return errors.Is(err, engine.ErrFenced) && r.network.deliveredLate.Load() > 0
}

// administer calls a method of a stopped application until it succeeds or is refused.
func (r *run) administer(call func(context.Context, *engine.App) error) (done bool) {
	const mostCalls = 60
	for calls := 1; r.failure() == nil; calls++ {
		wasTroubled := r.troubled.holds()
		p := r.fleet.launch(&seat{number: -1}, call)
		r.await("an administrative call to return", p.hasEnded)
		switch {
		case !p.hasEnded():
			p.cancel()
		case p.err == nil:
			return true
		case r.isRefusedRescale(p.err):
			return false
		case calls < mostCalls && (isStillRunning(p.err) || wasTroubled && isUnreachable(p.err) || r.isFencedLate(p.err)):
			r.pause(time.Second)
		default:
			r.object(fmt.Errorf("%w: an administrative call has failed: %w", errProgress, p.err))
		}
	}
	return false
}
