package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/freshet-go/freshet/internal/admin/launch"
	"github.com/freshet-go/freshet/internal/admin/manifest"
	"github.com/freshet-go/freshet/internal/admin/reset"
	"github.com/freshet-go/freshet/internal/allocation/static"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/storage/disk"
)

// Reset makes the application start from nothing at its next run. It deletes the
// consumer group with its offsets, the internal topics of this topology and of
// those that ran before it, and this machine's local state. Input and output
// topics stay. It refuses while any instance is still in the group, and for a
// Static application until Undeploy.
func (a *App) Reset(ctx context.Context) error {
	return a.whileStopped(ctx, "reset", func(client *kafka.Client) error { return a.reset(ctx, client) })
}

// ResetTo is Reset, but the next run reads each stream from its first record with a
// Kafka timestamp at or after a time, and each table from its own starting point. A window
// that began before that time is not emitted, and an aggregate with no window
// counts from it. Results that have been written stay, and are written again.
func (a *App) ResetTo(ctx context.Context, from time.Time) error {
	if err := launch.CheckReplay(from); err != nil {
		return fmt.Errorf("engine: %w", err)
	}
	return a.whileStopped(ctx, "replay", func(client *kafka.Client) error {
		if err := a.reset(ctx, client); err != nil {
			return err
		}
		return launch.Replay(ctx, a.launchConfig(client).Config, from)
	})
}

func (a *App) whileStopped(ctx context.Context, verb string, do func(*kafka.Client) error) error {
	if state := a.State(); state != Created && state != Stopped {
		return fmt.Errorf("engine: cannot %s an application that is running", verb)
	}
	client, err := kafka.Dial(ctx, a.cfg.kafka())
	if err != nil {
		return err
	}
	defer client.Close()
	return do(client)
}

func (a *App) reset(ctx context.Context, client *kafka.Client) error {
	topics := a.graph.InternalNames(a.cfg.ApplicationID)
	// An interrupted start may have made the ledger, and not yet listed it in the manifest.
	ledgerTopic := ledger.Topic(a.cfg.ApplicationID)
	request := reset.Request{
		Application: a.cfg.ApplicationID,
		Named:       append([]string{ledgerTopic}, topics...),
		Unused:      []string{ledgerTopic},
	}
	if a.cfg.Static == nil {
		request.Unused = append(request.Unused, static.Topic(request.Application))
		if len(topics) == 0 {
			request.Unused = append(request.Unused, manifest.Topic(request.Application))
		}
	}
	plan, err := reset.Prepare(ctx, client, request)
	if err != nil {
		return err
	}
	if err := plan.Apply(ctx); err != nil {
		return err
	}
	return a.removeStateDirs()
}

func (a *App) removeStateDirs() error {
	path := a.cfg.statePath()
	if a.cfg.StateDir != "" {
		return disk.Remove(path)
	}
	numbered, _ := os.ReadDir(path) // there is none before the first run
	for _, entry := range numbered {
		// One that is in use serves the same application id on another cluster.
		if err := disk.Remove(filepath.Join(path, entry.Name())); err != nil && !errors.Is(err, ErrStateDirLocked) {
			return err
		}
	}
	_ = os.Remove(path) // fails if one was in use
	return nil
}
