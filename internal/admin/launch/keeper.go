package launch

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/freshet-go/freshet/internal/admin/provision"
	"github.com/freshet-go/freshet/internal/admin/upgrade"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/wire"
)

// Keeper tells an instance's tasks what the ledger holds. It is safe for concurrent use.
//
// It records the topology only when a task is about to start. Instances with other tasks
// have stopped by then, so what they left since Prepare is checked too.
type Keeper struct {
	plan    *graph.Plan
	resumer *upgrade.Resumer
	// turn holds a token while the rest is in use.
	turn chan struct{}
	*launcher
	// readAt is when the last read of the ledger began.
	readAt time.Time
	// settled is the description that this topology needs, once that is known.
	settled *ledger.Topology
}

func newKeeper(l *launcher, plan *graph.Plan) *Keeper {
	return &Keeper{plan: plan, resumer: upgrade.NewResumer(plan, l.catalog.ID), turn: make(chan struct{}, 1), launcher: l}
}

// Resume implements instance.Ledger. The error may match provision.ErrChanged or upgrade.ErrRefused.
func (k *Keeper) Resume(ctx context.Context, planned graph.TaskPlan, offsets map[wire.TopicPartition]wire.Offset,
) (recorded *task.Recorded, uncommitted bool, err error) {
	err = k.withLedger(ctx, func(l *ledger.Ledger) (err error) {
		recorded, uncommitted, err = k.resumer.Resume(l, planned, offsets)
		return err
	})
	return recorded, uncommitted, err
}

// ResumeMatched implements instance.Ledger. Its errors are those of Resume.
func (k *Keeper) ResumeMatched(ctx context.Context, matched []task.Matched, offsets map[wire.TopicPartition]wire.Offset) error {
	return k.withLedger(ctx, func(l *ledger.Ledger) error {
		for i := range matched {
			if err := k.resumer.ResumeMatched(l, &matched[i], offsets); err != nil {
				return err
			}
		}
		return nil
	})
}

// withLedger calls use with the ledger as it is now.
func (k *Keeper) withLedger(ctx context.Context, use func(*ledger.Ledger) error) error {
	asked := time.Now()
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// Tasks that start together share a read.
	if !k.readAt.After(asked) {
		began := time.Now()
		if err := k.refresh(ctx); err != nil {
			return err
		}
		k.readAt = began
	}
	return use(&k.follower.Ledger)
}

func (k *Keeper) refresh(ctx context.Context) error {
	c := newKafkaCluster(k.Config.Config, true)
	defer c.close()
	if err := k.follower.Open(ctx, c, k.ApplicationID); err != nil {
		return err
	}
	if k.follower.Info.ID != k.catalog.ID(ledger.Topic(k.ApplicationID)) || k.follower.Info.Partitions == 0 {
		return fmt.Errorf("%w: the application has been reset", provision.ErrChanged)
	}
	if k.settled != nil && k.settled.Equal(k.follower.Topology) {
		return nil
	}
	if k.follower.Topology != nil && len(k.follower.Topology.Staged) > 0 {
		return fmt.Errorf("%w: the state is being moved", provision.ErrChanged)
	}
	return k.settle(ctx, c)
}

func (k *Keeper) settle(ctx context.Context, c upgrade.Cluster) error {
	// Another instance may have recorded a plan for inputs that have grown since.
	if err := k.catalog.Verify(ctx); err != nil {
		return err
	}
	u, err := k.compare(ctx, c, false)
	if err == nil {
		err = u.Refusal()
	}
	if err != nil {
		return k.unlessMoved(ctx, c, err)
	}
	if u.Moves() || !reflect.DeepEqual(u.Plan.Tasks, k.plan.Tasks) {
		return fmt.Errorf("%w: the stored state is no longer what the tasks were planned for", provision.ErrChanged)
	}
	k.log(u)
	if k.settled, err = u.Record(ctx); err != nil {
		return err
	}
	return k.follower.CatchUp(ctx, c, k.ApplicationID)
}
