package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/partitioner"
)

// plan lays the topology over the partitions that its state has, or for a rescale over its inputs'.
func (u *Upgrade) plan() (err error) {
	existing := graph.Existing{Routes: map[string]graph.Route{}}
	if !u.Rescale {
		existing = u.existing()
	}
	for _, n := range u.sources() {
		if topic := n.Source.Topic; n.Source.IsNamed() && u.hasLeftover(n) && existing.Routes[topic].Forwarders == 0 {
			existing.Routes[topic] = graph.Route{Leftover: true}
		}
	}
	return u.planOver(existing)
}

func (u *Upgrade) planOver(existing graph.Existing) (err error) {
	partitions := map[string]int32{}
	for topic, info := range u.Inputs {
		partitions[topic] = info.Partitions
	}
	u.Plan, err = u.Graph.PlanOver(u.Application, partitions, existing)
	return cmp.Or(u.err, err)
}

func (u *Upgrade) hasLeftover(source *graph.Node) bool {
	topic := source.Source.Topic
	return u.last.Inputs[topic].Leftover && u.topic(source.Source.ForwardedTopicIn(u.Application)).Partitions == u.Inputs[topic].Partitions
}

func (u *Upgrade) existing() graph.Existing {
	existing := graph.Existing{Topics: map[string]int32{}, State: map[int]int32{}, Routes: map[string]graph.Route{}}
	for _, store := range u.stores {
		if !u.created[store.Name] && existing.State[store.Sub] == 0 {
			existing.State[store.Sub] = u.topic(u.holder(u.changelogOf(store.Name))).Partitions
		}
	}
	for _, n := range u.sources() {
		topic := n.TopicIn(u.Application)
		if n.Source.IsNamed() {
			if route, needed := u.route(n, existing.State[u.Graph.SubOf(n)]); needed {
				existing.Routes[topic] = route
			}
		} else if _, recorded := u.last.Topics[topic]; recorded || !u.isBlank(u.holder(topic)) {
			existing.Topics[topic] = u.topic(u.holder(topic)).Partitions
		} else {
			existing.Topics[topic] = u.placedBehind(n)
		}
	}
	return existing
}

// placedBehind returns the count over which the keys lie in a store that a source feeds, or 0 if that is not known.
func (u *Upgrade) placedBehind(source *graph.Node) int32 {
	for _, store := range u.stores {
		sources, keeping := store.Sources()
		if count := u.last.Stores[store.Name].Partitions; count > 0 && slices.Contains(sources, source) {
			return count
		}
		if slices.Contains(keeping, source) {
			if shown := u.countsShownByKeys(store, source); len(shown) > 0 {
				return shown[0]
			}
		}
	}
	return 0
}

// route forwards an input whose partitions are no longer those of the state beside it, which has so many.
func (u *Upgrade) route(source *graph.Node, statePartitions int32) (route graph.Route, needed bool) {
	topic := source.Source.Topic
	was, actual := u.last.Inputs[topic], u.Inputs[topic].Partitions
	if statePartitions == 0 && u.hasState(u.Graph.SubOf(source)) && was.Forwarders > 0 {
		statePartitions = was.Partitions // the stores are new, but records are on their way to them
	}
	route.Partitions = min(cmp.Or(was.Partitions, actual), statePartitions)
	var former []int32
	if source.Source.Guarded && (statePartitions == 0 || !u.hasRead(topic)) {
		former = u.formerCounts(source)
	}
	if len(former) > 0 && statePartitions == 0 {
		route.Partitions = actual
	}
	if route.Partitions == 0 || route.Partitions == actual && was.Forwarders == 0 && len(former) == 0 {
		return graph.Route{}, false
	}
	route.Forwarders = 1
	if isModular(source.Source.Placement) {
		route.Forwarders = gcd(gcd(route.Partitions, actual), was.Forwarders)
		for _, count := range former {
			route.Forwarders = gcd(route.Forwarders, count)
		}
	}
	why := fmt.Sprintf("it has %d partitions and the state beside it %d", actual, route.Partitions)
	if route.Partitions == actual {
		why = "its older records were placed when it had fewer partitions"
	}
	u.find(Forward, topicNamed(topic), "%s, so its records go through topic %q until Rescale", why, source.Source.ForwardedTopicIn(u.Application))
	return route, true
}

func (u *Upgrade) hasState(sub int) bool {
	return slices.ContainsFunc(u.stores, func(s *graph.Store) bool { return s.Sub == sub })
}

// isModular reports whether a placement is a hash modulo the count, so that with a multiple of the count each partition only splits.
func isModular(placement partitioner.Placement) bool {
	return slices.ContainsFunc(codec.KnownPlacements, func(known codec.KnownPlacement) bool { return known.String() == placement.String() })
}

func gcd(a, b int32) int32 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// checkPartitions refuses, or has rescaled, the topics whose records are placed for a count other than the plan's.
func (u *Upgrade) checkPartitions() {
	for _, topic := range u.Plan.Internal {
		have := u.topic(u.holder(topic.Name)).Partitions
		switch {
		case have == 0 && topic.Kind != graph.Changelog:
			u.checkNotLost(topic)
		case have == 0, have == topic.Partitions:
		case topic.Kind == graph.Retry && have < topic.Partitions && !u.hasState(u.subOf(topic)): // it is only widened
		case u.Rescale:
			u.rescaled[u.subOf(topic)] = true
		case topic.Kind == graph.Anchor:
			u.find(Refuse, topic.Source.Source.Pattern.String(), "it has %d tasks and the topology asks for %d: "+
				"keep the old number, or stop the application and call Rescale", have, topic.Partitions)
		case topic.Kind == graph.Forwarded && u.last.Topics[topic.Name].Unused && !u.hasBacklog(topic.Name):
			u.find(Drop, topicNamed(topic.Name), "it is left from an earlier growth, and is made anew with %d partitions", topic.Partitions)
			u.dropped = append(u.dropped, topic.Name)
		default:
			u.find(Refuse, topicNamed(topic.Name), "it has %d partitions but needs %d (%s), and its records are placed for the old count: "+
				"stop the application and call Rescale, or reset it", have, topic.Partitions, u.describeInputs())
		}
	}
}

func (u *Upgrade) describeInputs() string {
	var parts []string
	for _, topic := range u.Graph.Inputs() {
		parts = append(parts, fmt.Sprintf("input %q has %d", topic, u.Inputs[topic].Partitions))
	}
	for _, source := range u.Graph.Patterns() {
		parts = append(parts, fmt.Sprintf("%v has %d tasks", source.Source.Pattern, source.Source.Partitions))
	}
	return strings.Join(parts, ", ")
}

func (u *Upgrade) checkNotLost(topic graph.InternalTopic) {
	if was, recorded := u.last.Topics[topic.Name]; recorded && !was.Unused && topic.Kind != graph.Anchor {
		u.find(Warn, topicNamed(topic.Name), "it has been deleted, and any records that were waiting in it are lost")
	} else {
		u.find(Create, topicNamed(topic.Name), "it gets %d partitions", topic.Partitions)
	}
}

func (u *Upgrade) subOf(topic graph.InternalTopic) int {
	if topic.Source != nil {
		return u.Graph.SubOf(topic.Source)
	}
	return u.storeOf(topic.Name).Sub
}

func (u *Upgrade) storeOf(changelog string) *graph.Store {
	return u.stores[slices.IndexFunc(u.stores, func(s *graph.Store) bool { return u.changelogOf(s.Name) == changelog })]
}
