// Command orders joins orders with their customers and prices them through a
// service that fails. A failed order is retried twice and then dead-lettered.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/examples/internal/demo"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

func main() { demo.Main(run) }

func run(ctx context.Context, env demo.Env) error {
	if err := feed(ctx, env); err != nil {
		return err
	}
	topology, err := newTopology(env.Prefix, flakyPricing(env.Out))
	if err != nil {
		return err
	}
	env.Config.Logger = slog.New(slog.DiscardHandler) // The report shows the failures.
	app, err := engine.New(topology, env.Config)
	if err != nil {
		return err
	}
	if err := app.RunToEnd(ctx, engine.End{}); err != nil {
		return err
	}
	return report(ctx, env)
}

// flakyPricing times out on the first lamp, and knows no sofas.
func flakyPricing(out io.Writer) Pricing {
	prices := map[string]int{"desk": 20000, "lamp": 4000}
	var warm atomic.Bool
	return func(_ context.Context, item string) (int, error) {
		if item == "lamp" && !warm.Swap(true) {
			fmt.Fprintln(out, "pricing times out on a lamp")
			return 0, errors.New("pricing timed out")
		}
		cents, found := prices[item]
		if !found {
			return 0, fmt.Errorf("no price for %q", item)
		}
		return cents, nil
	}
}

func feed(ctx context.Context, env demo.Env) error {
	if err := env.CreateTopics(ctx, "customers", "orders", "invoices", "dead"); err != nil {
		return err
	}
	err := env.Client.Topic(env.Prefix+"customers", serde.String(), serde.JSON[Customer]()).Write(ctx,
		record.Record[string, Customer]{Key: "c1", Value: Customer{Name: "Cafe", Discount: 10}},
		record.Record[string, Customer]{Key: "c2", Value: Customer{Name: "Library"}})
	if err != nil {
		return err
	}
	// Written as text, so that one can be broken.
	return env.Client.Topic(env.Prefix+"orders", serde.String(), serde.String()).Write(ctx, []record.Record[string, string]{
		{Key: "o1", Value: `{"id":"o1","customerId":"c1","item":"desk"}`},
		{Key: "o2", Value: `{"id":"o2","customerId":"c2","item":"lamp"}`},
		{Key: "o3", Value: `{"id":"o3","customerId":"c1","item":"sofa"}`},
		{Key: "o4", Value: `{"id":"o4","customerId":"c9","item":"desk"}`},
		{Key: "o5", Value: `{"id":"o5","custo`},
	}...)
}

func report(ctx context.Context, env demo.Env) error {
	for r, err := range env.Client.Topic(env.Prefix+"invoices", serde.String(), serde.JSON[Invoice]()).Read(ctx) {
		if err != nil {
			return err
		}
		fmt.Fprintf(env.Out, "invoice %s: %s for %s, %d cents\n", r.Key, r.Value.Order.Item, r.Value.Customer.Name, r.Value.Cents)
	}
	for r, err := range env.Client.Topic(env.Prefix+"dead", serde.String(), serde.String()).Read(ctx) {
		if err != nil {
			return err
		}
		why, _ := r.Headers.Last("__streams.errors.message")
		fmt.Fprintf(env.Out, "dead letter %s: %s\n", r.Value, why)
	}
	return nil
}
