package main

import (
	"context"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// Order is keyed by its ID.
type Order struct {
	ID         string `json:"id"`
	CustomerID string `json:"customerId"`
	Item       string `json:"item"`
}

// Customer is keyed by the id that orders refer to.
type Customer struct {
	Name     string `json:"name"`
	Discount int    `json:"discount"` // in percent
}

// Invoice is an order with its customer and price, keyed by the order's ID.
type Invoice struct {
	Order    Order     `json:"order"`
	Customer *Customer `json:"customer"`
	Cents    int       `json:"cents"`
}

// Pricing asks another service for an item's list price.
type Pricing func(ctx context.Context, item string) (cents int, err error)

func newTopology(prefix string, price Pricing) (*stream.Topology, error) {
	b := stream.NewBuilder()
	b.SetErrorPolicy(processor.Retry(processor.ExponentialDelays(2, 250*time.Millisecond, 4, time.Minute), processor.DeadLetter(prefix+"dead")))

	customers := b.Table(prefix+"customers", consumed.With(serde.String(), serde.JSON[Customer]()), "customers")
	b.Stream(prefix+"orders", consumed.With(serde.String(), serde.JSON[Order]())).
		SelectKey(func(_ string, o Order) string { return o.CustomerID }).
		// An inner join would lose the order of a customer who has yet to arrive.
		LeftJoinTable(customers, func(o Order, c *Customer) Invoice { return Invoice{Order: o, Customer: c} }).
		TryMap(func(ctx context.Context, customerID string, in Invoice) (string, Invoice, error) {
			if in.Customer == nil {
				return "", in, fmt.Errorf("no customer %q", customerID)
			}
			cents, err := price(ctx, in.Order.Item)
			in.Cents = cents * (100 - in.Customer.Discount) / 100
			return in.Order.ID, in, err
		}).
		To(prefix+"invoices", produced.With(serde.String(), serde.JSON[Invoice]()))
	return b.Build()
}
