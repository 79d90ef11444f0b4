package upgrade

import (
	"cmp"
	"context"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/wire"
)

// Description returns what the ledger says once the topology is recorded, and whether it needs anything else written.
func (u *Upgrade) Description() (topology *ledger.Topology, isRecorded bool) {
	topology = u.describe()
	return topology, topology.Equal(u.ledger.Topology) && len(u.rewound) == 0 && u.err == nil
}

// Record makes the topology the one that the next is compared with. Its topics must
// exist, and no instance may be running one whose tasks differ. It returns the Description.
func (u *Upgrade) Record(ctx context.Context) (*ledger.Topology, error) {
	u.ctx = ctx
	topology, isRecorded := u.Description()
	if isRecorded {
		return topology, nil
	}
	var entries []wire.Record
	if u.wasReset {
		entries = u.ledger.Erase()
	}
	err := u.calls.watch(ctx, func() error {
		// The description comes last, since whoever finds it takes the rest as done.
		entries = slices.Concat(entries, u.adoptions(), u.rewinds(), u.proposeStarts(), []wire.Record{topology.Record()})
		return u.err
	})
	if err != nil {
		return nil, err
	}
	return topology, u.cluster.Append(ctx, entries)
}

func (u *Upgrade) rewinds() (entries []wire.Record) {
	for _, tp := range u.rewound {
		entries = append(entries, ledger.ErasePosition(tp))
	}
	return entries
}

// describe keeps what the topology no longer has, for as long as its topics exist.
func (u *Upgrade) describe() *ledger.Topology {
	next := (*ledger.Topology)(nil).Clone()
	next.Ledger, next.Moved = u.ledger.Info.ID, u.last.Moved
	for name, was := range u.last.Stores {
		if was.Unused = true; !u.hasStore(name) && u.remains(u.changelogOf(name)) {
			next.Stores[name] = was
		}
	}
	for _, store := range u.stores {
		next.Stores[store.Name] = u.describeStore(store)
	}
	for _, topic := range u.Plan.Internal {
		if topic.Source != nil {
			source := topic.Source.Source
			next.Topics[topic.Name] = ledger.Internal{Placement: source.PlacementName(), Types: typesOf(source.Key, source.Value), Reaches: u.reaches(topic.Source)}
		}
	}
	for name, was := range u.last.Topics {
		if _, inUse := next.Topics[name]; !inUse && !slices.Contains(u.dropped, name) && u.remains(name) {
			was.Unused = true
			next.Topics[name] = was
		}
	}
	for _, source := range u.sources() {
		if source.Source.Writer == nil {
			next.Inputs[source.Source.Topic] = u.describeInput(source)
		}
	}
	return next
}

func (u *Upgrade) describeStore(store *graph.Store) ledger.Store {
	was := u.last.Stores[store.Name]
	described := ledger.Store{
		Definition: store.Definition(), Types: typesOf(store.Key, store.Value),
		Changelog: u.topic(u.changelogOf(store.Name)).ID, Partitions: u.keyPartitions(store), Formerly: was.Formerly, Closed: was.Closed,
	}
	if former, renamed := u.formerNames[store.Name]; renamed {
		described.Formerly = append(without(was.Formerly, []string{store.Name}), former)
	}
	all, keeping := store.Sources()
	described.Counts = u.countsByInput(all)
	for _, source := range all {
		if slices.Contains(keeping, source) {
			described.Placements = append(described.Placements, u.placementOf(source))
		} else {
			described.Rekeyed = append(described.Rekeyed, source.Source.PlacementName())
		}
	}
	described.Placements, described.Rekeyed = sortedSet(described.Placements), sortedSet(described.Rekeyed)
	return described
}

func (u *Upgrade) describeInput(source *graph.Node) ledger.Input {
	route := u.Plan.Route(source)
	input := ledger.Input{Reaches: u.reaches(source), Forwarders: route.Forwarders, Leftover: route.Leftover}
	if u.hasState(u.Graph.SubOf(source)) {
		input.Partitions = u.Plan.Partitions(source)
	}
	return input
}

func sortedSet[T cmp.Ordered](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}
