// Package launch is all that comes before an instance's tasks on Kafka: it has the
// topology compared with the stored state, that state moved, and the topics made.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/admin/provision"
	"github.com/freshet-go/freshet/internal/admin/upgrade"
	"github.com/freshet-go/freshet/internal/allocation/static"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/stall"
)

// Config describes the application.
type Config struct {
	provision.Config
	// Strict and StrictPlacement are as in upgrade.Request.
	Strict, StrictPlacement bool
	IsStatic                bool

	SessionTimeout, TransactionTimeout time.Duration
	CallbackTimeout, ShutdownTimeout   time.Duration
	Now                                func() int64
	Stalls                             *stall.Monitor
}

// Start is what an instance runs on.
type Start struct {
	Plan    *graph.Plan
	Catalog *provision.Catalog
	// Keeper is nil if the application keeps no ledger.
	Keeper *Keeper

	// described has the stores whose changelogs remain.
	described *ledger.Topology
}

// KeepsStore reports whether a store's local copy can be of use. With no record to go by, any can.
func (s *Start) KeepsStore(name string) bool {
	if s.described == nil {
		return true
	}
	_, remains := s.described.Stores[name]
	return remains || slices.ContainsFunc(s.Plan.Globals, func(global graph.GlobalPlan) bool { return global.Spec.Name == name })
}

// launcher is one look at an application.
type launcher struct {
	Config
	catalog  *provision.Catalog
	follower upgrade.Follower
	// said has the findings that have been logged.
	said map[upgrade.Finding]bool
}

func newLauncher(ctx context.Context, cfg Config) (*launcher, error) {
	catalog, err := provision.External(ctx, cfg.Config)
	return &launcher{Config: cfg, catalog: catalog, said: map[upgrade.Finding]bool{}}, err
}

// open takes a ledger that the application has no right to as none.
func (l *launcher) open(ctx context.Context, c upgrade.Cluster) error {
	err := l.follower.Open(ctx, c, l.ApplicationID)
	if errors.Is(err, cluster.ErrDenied) {
		l.follower = upgrade.Follower{}
		return nil
	}
	return err
}

func (l *launcher) compare(ctx context.Context, c upgrade.Cluster, rescale bool) (*upgrade.Upgrade, error) {
	return upgrade.Compare(ctx, c, &l.follower, upgrade.Request{
		Graph: l.Graph, Application: l.ApplicationID, Inputs: l.catalog.Inputs,
		Strict: l.Strict, StrictPlacement: l.StrictPlacement, Rescale: rescale, Now: l.Now(),
		Watch: upgrade.Watch{CallbackTimeout: l.CallbackTimeout, ShutdownTimeout: l.ShutdownTimeout, Stalls: l.Stalls},
	})
}

func (l *launcher) log(u *upgrade.Upgrade) {
	for _, found := range u.Findings {
		if l.said[found] {
			continue
		}
		l.said[found] = true
		switch message := found.Subject + ": " + found.Reason; found.Action {
		case upgrade.Warn, upgrade.Forward:
			l.Logger.Warn(message)
		case upgrade.Keep, upgrade.Create:
			l.Logger.Debug(message)
		default:
			l.Logger.Info(message)
		}
	}
}

// Check returns what Prepare would do, and its refusal if it has one.
func Check(ctx context.Context, cfg Config) ([]upgrade.Finding, error) {
	l, err := newLauncher(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := l.requireTopicIDs(ctx); err != nil {
		return nil, err
	}
	c := newKafkaCluster(cfg.Config, false)
	defer c.close()
	if err := l.open(ctx, c); err != nil {
		return nil, err
	}
	if l.follower.IsHalfMoved() {
		return nil, errors.New("a move of state is half done, so there is nothing to compare with: call Rescale again, or start the application, to finish it")
	}
	u, err := l.compare(ctx, c, false)
	if err != nil {
		return nil, err
	}
	return u.Findings, u.Refusal()
}

// Prepare returns once the state and the topics are fit for the topology. It waits for no open
// transaction, as one may be its predecessor's, which only the workers' producers will end.
func Prepare(ctx context.Context, cfg Config) (*Start, error) {
	l, err := newLauncher(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := l.refuseStaticPeers(ctx); err != nil {
		return nil, err
	}
	if err := l.requireTopicIDs(ctx); err != nil {
		return nil, err
	}
	c := newKafkaCluster(cfg.Config, false)
	defer c.close()
	u, err := l.compareOnceMoved(ctx, c)
	if err != nil {
		return nil, l.unlessGrown(ctx, err)
	}
	l.log(u)
	if u.UsesLedger() && l.follower.Info.Partitions == 0 {
		provision.Ahead(ctx, l.Config.Config, append(slices.Clone(u.Plan.Internal), provision.Ledger(l.ApplicationID)))
	}
	if err := provision.Internal(ctx, l.Config.Config, l.catalog, u.Plan.Internal); err != nil {
		return nil, l.unlessGrown(ctx, err)
	}
	if err := l.requireTopicIDs(ctx); err != nil { // there may have been no topic to tell by
		return nil, err
	}
	start := &Start{Plan: u.Plan, Catalog: l.catalog}
	described, isRecorded := u.Description()
	if l.follower.Topology != nil {
		start.described = described
	}
	if !u.UsesLedger() && l.follower.Info.Partitions == 0 {
		return start, nil
	}
	err = l.makeLedger(ctx)
	if err != nil && ctx.Err() == nil && l.follower.Info.Partitions == 0 && !u.NeedsLedger() {
		l.Logger.Warn("going on with no ledger, so nothing checks that a later topology fits the state", "error", err)
		return start, nil
	}
	start.Keeper = newKeeper(l, u.Plan)
	if isRecorded {
		start.Keeper.settled = described
	}
	return start, err
}

// unlessGrown returns a refusal, or provision.ErrChanged if an input has grown since it was
// counted: another instance may then have fitted the internal topics to the new count.
func (l *launcher) unlessGrown(ctx context.Context, refusal error) error {
	if errors.Is(refusal, cluster.ErrUnreachable) {
		return refusal
	}
	if err := l.catalog.Confirm(ctx); errors.Is(err, provision.ErrChanged) {
		return err
	}
	return cmp.Or(context.Cause(ctx), refusal) // a stop leaves it unconfirmed
}

func (l *launcher) makeLedger(ctx context.Context) error {
	return provision.Internal(ctx, l.Config.Config, l.catalog, []graph.InternalTopic{provision.Ledger(l.ApplicationID)})
}

// refuseStaticPeers is the counterpart of a static instance's check that the group has no members.
func (l *launcher) refuseStaticPeers(ctx context.Context) error {
	if l.IsStatic {
		return nil
	}
	running, err := static.Running(ctx, l.Admin, l.ApplicationID)
	if running {
		return fmt.Errorf("application %q is running under Static, and this instance would process the same records: give it Static too, or stop the others", l.ApplicationID)
	}
	return err
}
