package engine

import (
	"context"
	"fmt"

	"github.com/freshet-go/freshet/internal/admin/launch"
	"github.com/freshet-go/freshet/internal/admin/provision"
	"github.com/freshet-go/freshet/internal/admin/upgrade"
	"github.com/freshet-go/freshet/internal/kafka"
)

// Action is what a start does about a store or a topic.
type Action string

const (
	// ActionKeep goes on with a store's state.
	ActionKeep = Action(upgrade.Keep)
	// ActionCreate makes a store or a topic, or reads an input from its starting point.
	ActionCreate = Action(upgrade.Create)
	// ActionMigrate moves a store's state to a new name or type. No other instance may be running.
	ActionMigrate = Action(upgrade.Migrate)
	// ActionDrop deletes what Builder.DropStore names.
	ActionDrop = Action(upgrade.Drop)
	// ActionLeave leaves in Kafka what the topology no longer uses.
	ActionLeave = Action(upgrade.Leave)
	// ActionForward sends an input that has grown through an internal topic, until Rescale.
	ActionForward = Action(upgrade.Forward)
	// ActionWarn goes on, with something that may not be meant.
	ActionWarn = Action(upgrade.Warn)
	// ActionRefuse ends the start with ErrIncompatible.
	ActionRefuse = Action(upgrade.Refuse)
)

// Finding is one thing that a start would do. The wording of Subject and Message may change.
type Finding struct {
	Action Action
	// Subject names what it is about, such as a store or a topic.
	Subject string
	Message string
}

// String gives the finding on one line.
func (f Finding) String() string { return fmt.Sprintf("%s %s: %s", f.Action, f.Subject, f.Message) }

// Check compares the topology with the state that is stored, as Run would now, and
// changes nothing. An earlier version may be running. If Run would refuse, the
// findings come with an error that matches ErrIncompatible.
func (a *App) Check(ctx context.Context) ([]Finding, error) {
	client, err := kafka.Dial(ctx, a.cfg.kafka())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := client.Require(ctx, a.cfg.features()...); err != nil {
		return nil, err
	}
	found, err := launch.Check(ctx, a.launchConfig(client))
	var findings []Finding
	for _, f := range found {
		findings = append(findings, Finding{Action(f.Action), f.Subject, f.Reason})
	}
	return findings, err
}

// Rescale moves the state to the partitions that a new application would have: as
// many as the inputs have now, or as WithPartitions says, and placed as the topology
// places keys. Every instance must be stopped, and every producer must have noticed
// its topic's new partitions. Producers can go on writing.
//
// It refuses, with ErrIncompatible, state that is not placed by a known hash. The old
// state stays until the new is whole, so it is safe to kill and to call again.
func (a *App) Rescale(ctx context.Context) error {
	return a.whileStopped(ctx, "rescale", func(client *kafka.Client) error { return launch.Rescale(ctx, a.launchConfig(client)) })
}

func (a *App) launchConfig(client *kafka.Client) launch.Config {
	c := a.cfg
	return launch.Config{
		Config: provision.Config{Admin: client, Graph: a.graph, ApplicationID: c.ApplicationID, Replicas: c.ReplicationFactor, Logger: c.Logger},
		Strict: c.StrictUpgrades, StrictPlacement: c.StrictPlacement, IsStatic: c.Static != nil,
		SessionTimeout: c.SessionTimeout, TransactionTimeout: c.TransactionTimeout,
		CallbackTimeout: c.CallbackTimeout, ShutdownTimeout: c.ShutdownTimeout,
		Now: func() int64 { return c.Clock().UnixMilli() }, Stalls: &a.stalls,
	}
}
