// Package upgrade compares a topology with the state that is stored, and goes on,
// moves that state, or refuses. The engine and the test driver both use it, each
// through its own Cluster. docs/upgrading.md has the rules.
package upgrade

import (
	"context"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/wire"
)

// Request says what is to start.
type Request struct {
	Graph       *graph.Graph
	Application string
	// Inputs has each of the graph's.
	Inputs map[string]wire.TopicInfo
	// Strict and StrictPlacement are the engine's settings for refusing in place of a warning.
	Strict, StrictPlacement bool
	// Rescale plans the tasks as for a new application, and has the state moved to fit.
	Rescale bool
	Now     int64
	Watch   Watch
}

// Upgrade is the way from what is stored to a topology.
type Upgrade struct {
	Request
	Plan     *graph.Plan
	Findings []Finding

	*survey
	calls  *calls
	stores []*graph.Store
	// last describes what is stored, under the topology's names. It is empty unless known.
	last  *ledger.Topology
	known bool
	// wasReset is whether the ledger has outlived all that it describes.
	wasReset bool

	// holders has, by a topic's name, the one that holds its records until a move.
	holders map[string]string
	// formerNames and migrations are by store.
	formerNames map[string]string
	migrations  map[string]*graph.Migration
	// owners has the new name of each counter's owner that is renamed, and "" for one that is forgotten.
	owners map[string]string
	// dropped are the topics to delete, and dropsInUse whether the last topology used any.
	dropped    []string
	dropsInUse bool

	// matched has the topics that each source by pattern reads now.
	matched map[*graph.Node][]string
	created map[string]bool
	// shownCounts has, by store, what countsShownByKeys has found.
	shownCounts map[string][]int32
	// rescaled are the sub-topologies whose keys must be dealt out anew.
	rescaled map[int]bool
	// rewound are the inputs that are read again from an earlier offset, at the user's wish.
	rewound []wire.TopicPartition
}

// Compare changes nothing. The follower must be open. A topology that must not start gives a Refusal, and no error.
func Compare(ctx context.Context, c Cluster, f *Follower, r Request) (*Upgrade, error) {
	u := &Upgrade{
		Request: r, survey: newSurvey(ctx, c, f), stores: r.Graph.Stores(),
		holders: map[string]string{}, formerNames: map[string]string{}, migrations: map[string]*graph.Migration{},
		owners: map[string]string{}, created: map[string]bool{}, rescaled: map[int]bool{}, matched: map[*graph.Node][]string{},
		calls: &calls{Watch: r.Watch}, shownCounts: map[string][]int32{},
	}
	if err := u.calls.watch(ctx, u.compare); err != nil {
		return nil, err
	}
	return u, nil
}

func (u *Upgrade) compare() error {
	u.recall()
	u.applyChanges()
	u.checkStores()
	if u.err != nil {
		return u.err
	}
	if err := u.plan(); err != nil {
		return err
	}
	u.checkPartitions()
	u.checkPlacements()
	u.checkOffsets()
	if u.Rescale {
		u.planRescale()
	}
	if u.err != nil {
		return u.err
	}
	u.checkBacklogs()
	u.checkResponses()
	u.checkStarts()
	u.checkPatterns()
	for _, mismatch := range u.Plan.Mismatches() {
		u.find(warnUnless(u.StrictPlacement), "the topology", "%s", mismatch)
	}
	return u.err
}

// recall takes the last topology from the ledger.
func (u *Upgrade) recall() {
	u.last = u.ledger.Topology.Clone()
	u.known = u.ledger.Topology != nil
	if u.known && u.wasResetByHand() {
		u.last = (*ledger.Topology)(nil).Clone()
		u.known, u.wasReset = false, true
	}
	for _, offset := range u.offsets {
		meta, _ := ledger.DecodeMetadata(offset.Metadata)
		u.fail(meta.CheckVersion())
		if meta.LedgerOnly && !u.known {
			u.find(Refuse, topicNamed(ledger.Topic(u.Application)), "it holds the state's clocks, and is gone or cannot be read: "+
				"allow Read and Write on it, or reset the application")
		}
	}
}

// wasResetByHand recognizes the work of a tool that knows no ledger: no store is left, nor any offset of the application's own.
func (u *Upgrade) wasResetByHand() bool {
	for _, offset := range u.offsets {
		if _, isOwn := ledger.DecodeMetadata(offset.Metadata); isOwn {
			return false
		}
	}
	inUse := 0
	for name, store := range u.last.Stores {
		if store.Unused {
			continue
		}
		if !u.isLost(u.changelogOf(name), store) {
			return false
		}
		inUse++
	}
	return inUse > 0
}

// Moves reports whether Move must come before the start.
func (u *Upgrade) Moves() bool { return len(u.dropped) > 0 || u.MustBeStopped() }

// MustBeStopped reports whether no instance may be running during the Move.
func (u *Upgrade) MustBeStopped() bool { return len(u.holders)+len(u.rescaled) > 0 || u.dropsInUse }

// UsesLedger reports whether the application should have a ledger.
func (u *Upgrade) UsesLedger() bool { return len(u.Plan.Internal) > 0 || u.NeedsLedger() }

// NeedsLedger reports whether the application cannot run without one.
func (u *Upgrade) NeedsLedger() bool {
	isForwarded := func(topic graph.InternalTopic) bool { return topic.Kind == graph.Forwarded }
	return u.Moves() || len(u.starting()) > 0 || len(u.Graph.Patterns()) > 0 || slices.ContainsFunc(u.Plan.Internal, isForwarded)
}
