package graph

import (
	"slices"

	"github.com/freshet-go/freshet/internal/core/operator"
)

// SubOf returns the index of a node's sub-topology, or -1 for a global table.
func (g *Graph) SubOf(n *Node) int {
	return slices.IndexFunc(g.Subs, func(sub []*Node) bool { return slices.Contains(sub, n) })
}

// Sources returns the sources of a sub-topology.
func (g *Graph) Sources(sub int) []*Node { return sourcesAmong(g.Subs[sub]) }

// Downstream returns the nodes that a node's records can reach, in any task.
func (g *Graph) Downstream(n *Node) (found []*Node) {
	reached := map[*Node]bool{n: true}
	for _, later := range g.InOrder() {
		if slices.ContainsFunc(later.Feeders(), func(feeder *Node) bool { return reached[feeder] }) {
			reached[later] = true
			found = append(found, later)
		}
	}
	return found
}

// StoredUpstream returns the nearest nodes with a store from which records reach a node, in any task.
func (n *Node) StoredUpstream() []*Node {
	found := reach(n, func(m *Node) []*Node {
		if m != n && len(m.Stores) > 0 {
			return nil
		}
		return m.Feeders()
	})
	return slices.DeleteFunc(found[1:], func(m *Node) bool { return len(m.Stores) == 0 })
}

// WholeFrom returns the event time from which each node gets all that it would have, had no
// input a starting point. starts has that time for each input that has one.
func (g *Graph) WholeFrom(starts map[string]int64) map[*Node]int64 {
	from := map[*Node]int64{}
	if len(starts) == 0 {
		return from
	}
	for _, n := range g.InOrder() {
		if n.Source != nil && n.Source.Writer == nil {
			from[n] = starts[n.Source.Topic]
		}
		for _, feeder := range n.Feeders() {
			sent := from[feeder]
			if sent > 0 && feeder.WholeAfter != nil {
				sent = feeder.WholeAfter(sent)
			}
			from[n] = max(from[n], sent)
		}
	}
	return from
}

// HasStore reports whether the node uses the store with this name.
func (n *Node) HasStore(name string) bool {
	return slices.ContainsFunc(n.Stores, func(def *operator.StoreDef) bool { return def.Name == name })
}

// MeetsAllSources reports whether each source of a store's sub-topology writes it, reads it or is joined with its rows.
func (g *Graph) MeetsAllSources(store string, sub int) bool {
	met := g.BeforeReaders(store)
	hasRows := func(table *Node) bool {
		return slices.ContainsFunc(table.rowsFrom(), func(n *Node) bool { return n.HasStore(store) })
	}
	for _, n := range g.Subs[sub] {
		if n.Keyed && slices.ContainsFunc(n.Parents, hasRows) {
			met = append(met, n.Sources()...)
		}
	}
	return !slices.ContainsFunc(g.Sources(sub), func(source *Node) bool { return !slices.Contains(met, source) })
}

// Inputs returns the sources whose records reach a store's operators, or are looked up on the way there.
func (s *Store) Inputs() (sources []*Node) {
	for _, user := range s.Users {
		sources = append(sources, sourcesAmong(reach(user, (*Node).inputs))...)
	}
	return sources
}

// BeforeReaders returns the nodes of a task whose records can still lead to a store's being read or
// written. What follows from the store's own changes is left out, as that must not wait for itself.
func (g *Graph) BeforeReaders(store string) (found []*Node) {
	isUser := func(n *Node) bool { return n.HasStore(store) }
	looksUp := func(table *Node) bool { return slices.ContainsFunc(table.rowsFrom(), isUser) }
	for _, n := range g.Nodes() {
		if !isUser(n) && !slices.ContainsFunc(n.Lookups, looksUp) {
			continue
		}
		for _, earlier := range reach(n, func(m *Node) []*Node { return m.Parents }) {
			isOwn := slices.ContainsFunc(earlier.Upstream(), func(m *Node) bool { return m.Keyed && isUser(m) }) || earlier.Keyed && isUser(earlier)
			if !isOwn && !slices.Contains(found, earlier) {
				found = append(found, earlier)
			}
		}
	}
	return found
}
