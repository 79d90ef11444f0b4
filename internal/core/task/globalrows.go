package task

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

// GlobalRows decides what a global table keeps of its topic. It is safe for concurrent use.
type GlobalRows struct {
	graph.GlobalPlan
	// OnFlaw, if set, is told of a row that another serde or registry could have admitted better.
	OnFlaw func(error) error

	serdes   codec.Serdes
	skipsBad bool
	joined   bool
	reporter *Reporter
}

// NewGlobalRows returns nil for a table that keeps every record as it is.
func NewGlobalRows(plan *graph.Plan, global graph.GlobalPlan, reporter *Reporter) *GlobalRows {
	g := &GlobalRows{GlobalPlan: global, serdes: global.Node.Stores[0].Serdes, reporter: reporter}
	g.skipsBad = plan.Graph.SkipsBadRows(global.Node)
	g.joined = slices.ContainsFunc(plan.Graph.Nodes(), func(n *graph.Node) bool { return n.Global == global.Node })
	if !g.skipsBad && g.serdes.Key.Format == codec.OtherFormat && g.serdes.Value.Format != codec.RegistryFormat {
		return nil
	}
	return g
}

// Rules names what Admit does. It is stored, so its number must rise with any change to that.
func (g *GlobalRows) Rules() string {
	return fmt.Sprintf("1 keys=%d headers=%t skips=%t", g.serdes.Key.Format, g.serdes.Value.Format == codec.RegistryFormat, g.skipsBad)
}

// Admit returns the records as lookups need them. Its only errors are those of a serde's service and of OnFlaw.
func (g *GlobalRows) Admit(partition int32, records []wire.Record) ([]wire.Record, error) {
	admitted := make([]wire.Record, 0, len(records))
	var skipped []policy.Outcome
	var flaw error
	key, value := g.serdes.Key.New(), g.serdes.Value.New()
	for _, row := range records {
		if row.Key == nil {
			continue
		}
		given := row.Key
		var unwritten error
		err := policy.Protect(func() (err error) {
			unwritten, err = g.prepareKey(&row, key)
			return errors.Join(err, g.prepareValue(&row, value))
		})
		flaw = cmp.Or(flaw, err, unwritten)
		switch {
		case outage.Blameless(err):
			return nil, fmt.Errorf("the global table of topic %q: %w", g.Topic, err)
		case err != nil && g.skipsBad:
			skipped = append(skipped, policy.Outcome{
				Failure: &policy.OperatorError{Operator: g.Node.Label(), Err: err},
				Source:  policy.Source{Topic: g.Topic, Partition: partition, Offset: row.Offset},
			})
		default:
			if !bytes.Equal(row.Key, given) && wire.SchemaHeader(row.Headers, true) == nil {
				// A copy that could not be rebuilt may have the row under the key as it came.
				admitted = append(admitted, wire.Record{Key: given, Offset: row.Offset, Time: row.Time})
			}
			// A bad row that is kept fails the first record that looks it up.
			admitted = append(admitted, row)
		}
	}
	if flaw != nil && g.OnFlaw != nil {
		if err := g.OnFlaw(flaw); err != nil {
			return nil, err
		}
	}
	g.report(skipped)
	return admitted, nil
}

// prepareKey gives a key the bytes that a lookup of it has. If it keeps its own, unwritten says why.
func (g *GlobalRows) prepareKey(row *wire.Record, slot any) (unwritten, err error) {
	keys := g.serdes.Key
	if keys.Format == codec.OtherFormat && !g.skipsBad {
		return nil, nil
	}
	if err := keys.Decode(&serde.Context{Topic: g.Topic, Headers: row.Headers, IsKey: true}, row.Key, slot); err != nil {
		return nil, fmt.Errorf("decoding the key: %w", err)
	}
	if keys.Format == codec.OtherFormat {
		return nil, nil
	}
	own, err := keys.Append(&serde.Context{Topic: g.Topic, IsKey: true}, nil, slot)
	switch {
	case err == nil:
		row.Key = own
		return nil, nil
	case outage.Passing(err), g.joined && outage.Blameless(err):
		// Were a refusal lifted before the first lookup, the join would miss the row in silence.
		return nil, err
	}
	// A lookup reports any other failure, and a table that is only scanned has no need to write keys.
	return fmt.Errorf("encoding the key: %w", err), nil
}

// prepareValue makes a value readable without its headers, which the store does not keep.
func (g *GlobalRows) prepareValue(row *wire.Record, slot any) error {
	if row.Value == nil {
		return nil
	}
	values, ctx := g.serdes.Value, &serde.Context{Topic: g.Topic}
	header := wire.SchemaHeader(row.Headers, false)
	labelled := header != nil && values.Format == codec.RegistryFormat
	if labelled {
		prefixed := slices.Concat(header, row.Value)
		if err := values.Decode(ctx, prefixed, slot); err == nil || outage.Blameless(err) {
			row.Value = prefixed
			return err
		}
	}
	if !g.skipsBad && !labelled {
		return nil
	}
	if err := values.Decode(ctx, row.Value, slot); err != nil {
		return fmt.Errorf("decoding the value: %w", err)
	}
	return nil
}

func (g *GlobalRows) report(skipped []policy.Outcome) {
	for _, outcome := range skipped {
		g.reporter.onFailure(outcome)
	}
	g.reporter.mu.Lock()
	defer g.reporter.mu.Unlock()
	for _, outcome := range skipped {
		site := DropSite{Node: g.Node, Reason: record.DropSkipped, TopicPartition: wire.TopicPartition{Topic: g.Topic, Partition: outcome.Source.Partition}}
		g.reporter.addDrops(site, Drops{1, outcome.Source.Offset})
	}
}
