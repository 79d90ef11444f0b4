//go:build kafka && unix

package faults

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

const (
	sessionTimeout     = 4 * time.Second
	transactionTimeout = 8 * time.Second
)

// buildTopology is the application under test. Its results do not depend on how
// its inputs interleave, so the workload can foretell them.
func buildTopology(t topics) (*stream.Topology, error) {
	type located struct {
		Region string
		Amount int64
	}
	text := serde.String()
	// With no grace, a task that runs ahead of the others must not make their records late.
	second := window.Tumbling(windowSize)

	b := stream.NewBuilder()
	regions := b.Table(t.accounts, consumed.With(text, text), materialized.As("regions", text))
	payments := b.Stream(t.payments, consumed.With(text, serde.Int64()))
	receipts := b.Stream(t.receipts, consumed.With(text, text))

	payments.GroupByKey().
		Aggregate(tally.add, materialized.As("balances", serde.JSON[tally]())).
		ToStream().
		MapValues(tally.String).
		To(t.balances, produced.With(text, text))

	payments.JoinTable(regions, func(amount int64, region string) located { return located{region, amount} }).
		Map(func(_ string, l located) (string, int64) { return l.Region, l.Amount }).
		GroupByKey(repartitioned.With(text, serde.Int64())).
		WindowedBy(second).
		EmitFinal().
		Aggregate(tally.add, materialized.As("totals", serde.JSON[tally]())).
		ToStream().
		MapValues(tally.String).
		To(t.totals, produced.With(serde.TimeWindowed(text, second), text))

	// The grace outlasts any outage of one input's leader, and still lets records expire.
	within := window.Around(0, receiptDelay).Grace(10 * time.Minute)
	payments.Filter(func(_ string, amount int64) bool { return amount >= needsReceipt }).
		Join(receipts, func(amount int64, receipt string) string { return fmt.Sprint(receipt, " for ", amount) }, within, "settlement").
		To(t.settled, produced.With(text, text))

	return b.Build()
}

// runInstance is the main function of an instance's process.
func runInstance(encodedConfig string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	var config instanceConfig
	if err := json.Unmarshal([]byte(encodedConfig), &config); err != nil {
		return err
	}
	topology, err := buildTopology(topicsOf(config.App))
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	settings := engine.Config{
		ApplicationID: config.App, Brokers: config.Brokers, StateDir: config.StateDir,
		Workers: 2, Standbys: config.Standbys,
		CommitInterval: 300 * time.Millisecond, SessionTimeout: sessionTimeout, TransactionTimeout: transactionTimeout,
		Logger:  log,
		OnState: func(state engine.State) { log.Info("state", "now", state) },
	}
	if config.AtLeastOnce {
		settings.Guarantee, settings.CommitInterval = engine.AtLeastOnce, 2*time.Second
	}
	app, err := engine.New(topology, settings)
	if err != nil {
		return err
	}
	return app.Run(ctx)
}
