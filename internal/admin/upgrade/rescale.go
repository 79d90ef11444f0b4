package upgrade

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/wire"
)

// planRescale refuses what cannot be dealt out anew, and has each rescaled task read what was unread of its inputs first.
func (u *Upgrade) planRescale() {
	routes := map[string]graph.Route{}
	for _, source := range u.sources() {
		if source.Source.IsNamed() && u.hasGrown(source) {
			u.rescaled[u.Graph.SubOf(source)] = true
		}
	}
	for _, source := range u.sources() {
		sub := u.Graph.SubOf(source)
		isRescaled := u.rescaled[sub] && u.hasState(sub) && u.hasRead(source.Source.Topic)
		if source.Source.IsNamed() && (isRescaled || u.Plan.Route(source).Leftover) {
			routes[source.Source.Topic] = graph.Route{Leftover: true}
		}
	}
	u.fail(u.planOver(graph.Existing{Routes: routes}))
	if u.err != nil {
		return
	}
	for _, topic := range u.Plan.Internal {
		switch {
		case !u.rescaled[u.subOf(topic)] || !u.isOwn(topic.Name):
		case topic.Kind == graph.Changelog:
			u.checkRescalable(u.storeOf(topic.Name), topic)
		case topic.Kind == graph.Forwarded:
			u.checkUnread(topic.Source.Source.Topic)
		case topic.Source.Source.Placement == nil && !topic.Source.Source.Responses && u.hasBacklog(u.holder(topic.Name)):
			u.find(Refuse, topicNamed(topic.Name), "it holds records that are placed by %s, which is no known hash. %s",
				topic.Source.Source.PlacementName(), drainFirst)
		}
	}
}

// hasGrown reports whether the state beside an input is placed for another count than the input's.
func (u *Upgrade) hasGrown(source *graph.Node) bool {
	was := u.last.Inputs[source.Source.Topic]
	return was.Forwarders > 0 || was.Partitions > 0 && was.Partitions != u.Inputs[source.Source.Topic].Partitions && u.hasState(u.Graph.SubOf(source))
}

func (u *Upgrade) checkRescalable(store *graph.Store, topic graph.InternalTopic) {
	changelog, subject := u.holder(topic.Name), storeNamed(store.Name)
	if u.isBlank(changelog) {
		return
	}
	old := u.topic(changelog)
	all, keeping := store.Sources()
	for _, source := range keeping {
		u.checkDeclared(store, source)
	}
	source, reason := u.placingSource(all, keeping)
	if source == nil {
		u.find(Refuse, subject, "%s, so nothing says where its entries belong: "+
			"keep the topology and the %d partitions that it was built with, give it a new name to start it afresh, or replay the application", reason, old.Partitions)
		return
	}
	placedOver := u.placedOver(store, source)
	switch {
	case placedOver == 1 && isProcessors(store):
		u.find(Refuse, subject, "with one partition nothing shows that its keys are those of its records: it can go on with that one, or be replayed")
	case isProcessors(store) && u.couldFitByChance(store, source, placedOver):
		u.find(Refuse, subject, "it has too few keys to show that they are its records' keys, and topic %q does not have them all: "+
			"it can go on with the topology and the %d partitions that it was built with, or be replayed", source.TopicIn(u.Application), placedOver)
	case old.ID == wire.TopicID{}:
		u.find(Refuse, subject, "these brokers give topics no ids, by which instances would tell its new changelog from the old")
	case u.isPartlyEmitted(store):
		u.find(Refuse, subject, "it was stopped in the middle of emitting closed windows: run the application until it has, and stop it again")
	default:
		u.Findings = slices.DeleteFunc(u.Findings, func(f Finding) bool { return f.Action == Keep && f.Subject == subject })
		u.find(Migrate, subject, "it goes from %d partitions to %d, by %s", placedOver, u.Plan.Partitions(source), source.Source.PlacementName())
	}
}

// couldFitByChance reports whether a processor's keys might be of its own making even if some known hash puts
// them all where they are. Dealt out by that hash, they would leave the partitions of the records that they belong to.
func (u *Upgrade) couldFitByChance(store *graph.Store, source *graph.Node, placedOver int32) bool {
	stored := map[string]bool{}
	for key := range u.storedKeys(store, source, false) {
		if key.isReadable { // the move names any other
			stored[key.key] = true
		}
	}
	if math.Pow(float64(placedOver), float64(len(stored))) >= leastOdds*float64(len(codec.KnownPlacements)) {
		return false
	}
	input, suffix := u.holder(source.TopicIn(u.Application)), source.Source.Key.WindowSuffix
	for _, from := range []func(wire.TopicPartition) int64{u.logStart, u.latest} {
		for _, rec := range u.sample(input, from) {
			delete(stored, string(rec.Key[:max(len(rec.Key)-suffix, 0)]))
		}
	}
	return len(stored) > 0
}

// placingSource returns the source by whose placement and count all of an operator's keys arrive, or why there is none.
func (u *Upgrade) placingSource(all, keeping []*graph.Node) (source *graph.Node, reason string) {
	if len(keeping) == 0 || len(keeping) < len(all) {
		return nil, "its records' keys have changed since they were placed"
	}
	for _, n := range keeping {
		if n.Source.Placement == nil {
			return nil, fmt.Sprintf("its keys are placed by %s, which is no known hash", n.Source.PlacementName())
		}
		if first := keeping[0]; n.Source.PlacementName() != first.Source.PlacementName() || u.Plan.Partitions(n) != u.Plan.Partitions(first) {
			return nil, "its inputs do not place keys alike"
		}
	}
	return keeping[0], ""
}

func (u *Upgrade) isPartlyEmitted(store *graph.Store) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(u.allCounters())), func(c ledger.Counters) bool { return c[store.Name+ledger.Partly] > 0 })
}

// checkUnread leaves it to a run, and its OutOfRange setting, to pass over records that were deleted unread.
func (u *Upgrade) checkUnread(topic string) {
	for tp := range u.partitions(topic) {
		if next, known := u.position(tp); known && !u.extent(tp).Holds(next) {
			u.find(Refuse, topicNamed(topic), "partition %d no longer holds offset %d, where the application stopped: run it first", tp.Partition, next)
			return
		}
	}
}
