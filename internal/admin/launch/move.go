package launch

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/freshet-go/freshet/internal/admin/provision"
	"github.com/freshet-go/freshet/internal/admin/upgrade"
	"github.com/freshet-go/freshet/internal/allocation/static"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/stall"
)

const (
	pollInterval = 250 * time.Millisecond
	// moverTimeout is how long a mover may show no progress before another takes over.
	moverTimeout = 10 * time.Second
)

// errRunning marks a move that waits for other instances to stop.
var errRunning = errors.New("the application is running")

var errMoved = fmt.Errorf("%w: the state was moved while it was compared", provision.ErrChanged)

// compareOnceMoved returns an upgrade that has no refusal, and nothing left to move. Of
// the instances that start together, one moves the state and the others wait for it.
func (l *launcher) compareOnceMoved(ctx context.Context, c upgrade.Cluster) (*upgrade.Upgrade, error) {
	var waitingFor string
	var waiting stall.Wait
	defer waiting.End()
	wait := func(what string) error {
		waiting.Note(l.Stalls, stall.Rollout, time.Now(), "waiting for "+what)
		if what != waitingFor {
			waitingFor = what
			l.Logger.Info("waiting for " + what)
		}
		return sleep(ctx, pollInterval)
	}
	// Instances that have died stay in the group until their sessions end.
	patience := time.Now().Add(l.SessionTimeout + moverTimeout/2)
	for {
		if err := l.open(ctx, c); err != nil {
			return nil, err
		}
		if !l.follower.IsHalfMoved() {
			u, err := l.compare(ctx, c, false)
			if err == nil {
				err = u.Refusal()
			}
			if err = l.unlessMoved(ctx, c, err); errors.Is(err, errMoved) {
				continue
			}
			if err != nil || !u.Moves() {
				return u, err
			}
		}
		var err error
		if l.isBeingMoved() {
			err = wait("another instance to move the state")
		} else if err = l.move(ctx, false); errors.Is(err, kafka.ErrFenced) {
			err = sleep(ctx, 4*pollInterval)
		} else if errors.Is(err, errRunning) && time.Now().Before(patience) {
			err = wait("the earlier instances to stop, so that the state can be moved")
		}
		if err != nil {
			return nil, err
		}
	}
}

// unlessMoved returns a comparison's error only once the ledger shows that no move of state overlapped it.
func (l *launcher) unlessMoved(ctx context.Context, c upgrade.Cluster, failure error) error {
	if failure == nil {
		return nil
	}
	before := l.follower.Topology
	if err := l.open(ctx, c); err != nil {
		return err
	}
	if !before.Equal(l.follower.Topology) {
		return errMoved
	}
	return failure
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Rescale moves a stopped application's state to the partitions that a new one would have.
func Rescale(ctx context.Context, cfg Config) error {
	l, err := newLauncher(ctx, cfg)
	if err != nil {
		return err
	}
	if err := l.checkStopped(ctx); err != nil {
		return err
	}
	return l.move(ctx, true)
}

// move takes over from any other mover, finishes what that had made count, and makes the move that is still needed.
func (l *launcher) move(ctx context.Context, rescale bool) error {
	// A transaction can time out while the copy waits for one of another's.
	const attempts = 3
	if err := l.makeLedger(ctx); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		m, err := newMover(ctx, l.Config)
		if err != nil {
			return err
		}
		err = m.release(ctx, l.moveOnce(ctx, m, rescale))
		if attempt == attempts || !errors.Is(err, kafka.ErrAborted) {
			return err
		}
		// It may be another mover's doing, and two that try again at once go on aborting each other.
		if err := sleep(ctx, pollInterval+rand.N(4*pollInterval)); err != nil {
			return err
		}
		if !rescale && l.hasOtherMover(ctx) {
			return fmt.Errorf("the move of the state was %w", kafka.ErrFenced)
		}
		l.Logger.Warn("moving the state again", "error", err)
	}
}

func (l *launcher) hasOtherMover(ctx context.Context) bool {
	c := newKafkaCluster(l.Config.Config, false)
	defer c.close()
	return l.open(ctx, c) == nil && l.isBeingMoved()
}

func (l *launcher) isBeingMoved() bool {
	return time.Since(time.UnixMilli(l.follower.MovingAt)).Abs() < moverTimeout
}

func (l *launcher) moveOnce(ctx context.Context, m *mover, rescale bool) error {
	if err := m.beat(ctx); err != nil {
		return err
	}
	if err := upgrade.Finish(ctx, m, &l.follower, l.ApplicationID); err != nil {
		return err
	}
	u, err := l.compare(ctx, m, rescale)
	if err != nil {
		return err
	}
	if err := u.Refusal(); err != nil || !u.Moves() {
		return err
	}
	if u.MustBeStopped() && !rescale {
		if err := l.checkStopped(ctx); err != nil {
			return err
		}
	}
	l.log(u)
	began := time.Now()
	if err := u.Move(ctx, m); err != nil {
		return err
	}
	if err := upgrade.Finish(ctx, m, &l.follower, l.ApplicationID); err != nil {
		return fmt.Errorf("%w; the new state is whole but not yet in place, so try again", err)
	}
	l.Logger.Info("moved the state", "took", time.Since(began))
	return nil
}

func (l *launcher) checkStopped(ctx context.Context) error {
	members, err := l.Admin.CountMembers(ctx, l.ApplicationID)
	running := members > 0
	if err == nil && !running {
		running, err = static.Running(ctx, l.Admin, l.ApplicationID)
	}
	if running {
		return fmt.Errorf("%w, so its state cannot be moved: stop every instance of %q, and wait out their session timeout", errRunning, l.ApplicationID)
	}
	return err
}
