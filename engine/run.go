package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/freshet-go/freshet/internal/admin/launch"
	"github.com/freshet-go/freshet/internal/admin/provision"
	"github.com/freshet-go/freshet/internal/allocation/assign"
	"github.com/freshet-go/freshet/internal/allocation/group"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/runtime/instance"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/storage/disk"
	"github.com/freshet-go/freshet/internal/wire"
)

// run starts over when a topic's partitions change, and once when local state turns out damaged.
func (a *App) run(ctx context.Context, end *End) (bool, error) {
	connection := a.cfg.kafka()
	connection.Stalls = &a.stalls
	client, err := kafka.Dial(ctx, connection)
	if err != nil {
		return false, err
	}
	defer client.Close()
	if err := client.Require(ctx, a.cfg.features()...); err != nil {
		return false, err
	}
	rebuilt := false
	for {
		finished, err := a.attempt(ctx, client, end)
		switch {
		case errors.Is(err, provision.ErrChanged):
			a.cfg.Logger.Warn("planning the tasks again", "reason", err)
		case errors.Is(err, disk.ErrDamaged) && !rebuilt:
			a.cfg.Logger.Warn("rebuilding local state from the changelogs", "error", err)
			rebuilt = true
		default:
			return finished, err
		}
		a.status.set(snapshot{state: Joining})
	}
}

// features returns what the application needs of the brokers.
func (c Config) features() []kafka.Feature {
	features := []kafka.Feature{kafka.Processing}
	if c.Static == nil {
		features = append(features, kafka.Membership)
	}
	if c.Guarantee == ExactlyOnce {
		features = append(features, kafka.Transactions)
	}
	return features
}

// attempt opens the state directory, plans the tasks and runs one instance on them.
func (a *App) attempt(ctx context.Context, client *kafka.Client, end *End) (finished bool, err error) {
	dir, err := openStateDir(ctx, a.cfg)
	if err != nil {
		return false, err
	}
	defer func() {
		if _, unreadable := errors.AsType[*storage.BackendError](err); unreadable {
			dir.MarkDamaged(err) // no effect if the database has already failed
		}
		closeErr := dir.Close()
		err = cmp.Or(dir.Err(), err, closeErr)
	}()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(dir.Health(), stop)()

	start, err := launch.Prepare(ctx, a.launchConfig(client))
	if err != nil {
		return false, err
	}
	if err := storage.NewStores(dir).Prune(start.KeepsStore); err != nil {
		return false, err
	}
	plan := start.Plan
	cfg := a.instanceConfig(client, dir, dir.ProcessID, plan)
	cfg.Catalog, cfg.SpoolDir = start.Catalog, dir.Path()
	if start.Keeper != nil {
		cfg.Ledger = start.Keeper
	}
	if len(a.graph.Stores()) > 0 {
		cfg.Confirm = start.Catalog.Confirm
	}
	if end != nil {
		cfg.Task.Bound, err = bound(ctx, client, plan, *end)
		if err != nil {
			return false, err
		}
	}
	running := instance.New(cfg)
	a.instance.Store(running)
	defer a.instance.Store(nil)
	return running.Run(ctx)
}

func (a *App) instanceConfig(client *kafka.Client, dir instance.Disk, processID string, plan *graph.Plan) instance.Config {
	c := a.cfg
	// A restart under the same identity fences its predecessor, without waiting for any timeout.
	identity := cmp.Or(c.InstanceID, processID)
	workers := max(min(c.Workers, len(plan.Tasks)), 1)
	cfg := instance.Config{
		Kafka: client, Lister: client, ListingInterval: a.listingInterval, Disk: dir, Plan: plan, Logger: c.Logger, Stalls: &a.stalls,
		Allocator: c.Affinity.applyTo(group.Group{
			Client: client, Tasks: instance.Tasks(plan), Capacity: c.Workers, Address: c.QueryURL, Logger: c.Logger, Stalls: &a.stalls,
			Config:   kafka.GroupConfig{Group: c.ApplicationID, InstanceID: identity, SessionTimeout: c.SessionTimeout, SkipLeaveGroup: c.InstanceID != ""},
			Strategy: assign.Sticky, Standbys: c.Standbys, AcceptableLag: c.AcceptableLag,
		}),
		Now:   func() int64 { return c.Clock().UnixMilli() },
		Task:  task.Config{StrictPlacement: c.StrictPlacement, Reporter: a.reporter},
		Group: c.ApplicationID, Relocate: a.relocate,

		Workers: workers, AcceptableLag: c.AcceptableLag,
		CacheBytes: c.Memory.Cache, UncommittedBytes: c.uncommitted(workers), FetchBytes: c.Memory.Fetch, ProduceBytes: c.Memory.Produce,
		TransactionTimeout: c.TransactionTimeout, CallbackTimeout: c.CallbackTimeout, ShutdownTimeout: c.ShutdownTimeout,
		HousekeepingInterval: a.housekeepingInterval, KeepUnusedState: a.keepUnusedState,

		OnStatus:  func(s instance.Status) { a.status.update(s, plan) },
		OnRestore: a.reportRestore, Meter: &a.meter,
	}
	cfg.CommitInterval, cfg.BacklogInterval = c.commitIntervals()
	if c.Guarantee == ExactlyOnce {
		cfg.TransactionalID = c.ApplicationID + "-" + identity
	}
	a.allocateStatically(&cfg, client)
	return cfg
}

// bound takes the inputs' present high watermarks as the end of the run.
func bound(ctx context.Context, admin kafka.Admin, plan *graph.Plan, end End) (*task.Bound, error) {
	b := &task.Bound{Ends: map[wire.TopicPartition]int64{}, CloseWindows: end.CloseWindows}
	for _, t := range plan.Tasks {
		for _, tp := range t.Inputs {
			log, err := admin.Extent(ctx, tp)
			if err != nil {
				return nil, err
			}
			b.Ends[tp] = log.High
		}
	}
	return b, nil
}

func (a *App) relocate(tp wire.TopicPartition, committed int64, unread kafka.Extent, cause string) (int64, error) {
	next := unread.Start
	switch a.cfg.OutOfRange {
	case FailOutOfRange:
		return 0, fmt.Errorf("%v: %w: the application stopped at %d, but %s; set OutOfRange to go on", tp, ErrOutOfRange, committed, cause)
	case ResumeAtEnd:
		next = unread.High
	}
	a.cfg.Logger.Warn("the committed offset is out of range",
		"topic", tp.Topic, "partition", tp.Partition, "committed", committed, "resuming_at", next, "cause", cause)
	return next, nil
}

// statePath returns the state directory or, if none is configured, the parent of the numbered ones.
func (c Config) statePath() string {
	if c.StateDir != "" {
		return filepath.Join(c.StateDir, c.ApplicationID)
	}
	cache, err := os.UserCacheDir()
	if err != nil { // a container without a home
		cache = os.TempDir()
	}
	return filepath.Join(cache, "freshet", c.ApplicationID)
}

// openStateDir must not be a method of App, or Pebble's generic types would be compiled
// again for every package that imports this one.
func openStateDir(ctx context.Context, c Config) (*disk.Dir, error) {
	cfg := disk.Config{Path: c.statePath(), CacheBytes: c.Memory.DiskCache, Logger: c.Logger, FS: disk.FSOf(ctx)}
	if c.StateDir != "" {
		return disk.Open(cfg)
	}
	dir, err := disk.OpenFree(cfg)
	if err != nil {
		return nil, fmt.Errorf("%w (set StateDir to use another)", err)
	}
	return dir, nil
}
