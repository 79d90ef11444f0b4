package main

import (
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// Visit sums up one session of a user's clicks.
type Visit struct {
	Clicks int  `json:"clicks"`
	Bought bool `json:"bought"`
}

// Add counts a click on page.
func (v Visit) Add(page string) Visit {
	return v.Merge(Visit{Clicks: 1, Bought: page == "/checkout"})
}

// Merge joins two visits, as when a delayed click falls between them.
func (v Visit) Merge(other Visit) Visit {
	return Visit{Clicks: v.Clicks + other.Clicks, Bought: v.Bought || other.Bought}
}

func newTopology(prefix string) (*stream.Topology, error) {
	// Without CloseWhenIdle, a partition's last visit would wait for the next click.
	sessions := window.Session(30 * time.Minute).Grace(5 * time.Minute).CloseWhenIdle(2 * time.Second)

	b := stream.NewBuilder()
	b.Stream(prefix+"clicks", consumed.With(serde.String(), serde.String())).
		GroupByKey().
		WindowedBySession(sessions).
		EmitFinal().
		// Retention keeps closed visits for queries.
		Aggregate(Visit.Add, Visit.Merge, materialized.As("visits", serde.JSON[Visit]()).KeepAfterClose(24*time.Hour)).
		ToStream().
		To(prefix + "visits")
	return b.Build()
}
