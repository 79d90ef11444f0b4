// Package graph is a topology without its types: which operators there are, how
// they connect, and how they fall into tasks.
package graph

import (
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/partitioner"
)

// Node is one operator.
type Node struct {
	// Kind is the DSL's word for it, Name the user's, and Detail its settings.
	Kind, Name, Detail string
	// Site is the user's file and line.
	Site string
	// Parents send it records. Lookups are tables that it only reads.
	Parents, Lookups []*Node
	// Global is the global table that it reads.
	Global *Node
	Stores []*operator.StoreDef
	Source *Source
	Sink   *Sink
	// Keyed is whether all its inputs must put a key on the same partition.
	Keyed bool
	// EndsTable is whether it turns a table's updates into a stream, through which no row can be looked up.
	EndsTable bool
	// Late is whether its records are those that windows have found late.
	Late bool
	// Rekeys is whether records may leave it with another key.
	Rekeys bool
	// Grace is how late a record may be, for an operator that has such a limit.
	Grace *int64
	// Stateless is whether what it makes of a record depends on nothing that its task keeps.
	Stateless bool
	// Concurrent is whether it makes calls for records before their turn.
	Concurrent bool
	// Tracer is the topology's, if it has one.
	Tracer operator.Tracer
	// HoldsBack is whether its results can come after records with later times have passed it.
	HoldsBack bool
	// Restamps is whether its results' times are of another clock than its records'.
	Restamps bool
	// Accumulates is whether a record that reaches it twice counts twice.
	Accumulates bool
	// Subtracts is whether it takes a table's old rows out of its store.
	Subtracts bool
	// ReducesAgain is whether it keeps records of its store's type, to make more entries from.
	ReducesAgain bool
	// WholeAfter is set for an operator that combines records of different times. Given the time
	// from which it has had all its input, it returns that from which it gives all its results.
	WholeAfter func(from int64) int64
	// Subscribers is set for the sources of a foreign-key join's topics, and for the node that keeps its subscriptions.
	Subscribers *Subscribers
	// Wire makes its instance in a task, after those of its parents and lookups.
	Wire operator.Wire
}

// Subscribers is the left side of a foreign-key join.
type Subscribers struct {
	Table *Node
	Key   *codec.Serde
}

// Label names the node in errors.
func (n *Node) Label() string {
	if n.Name == "" {
		return fmt.Sprintf("%s at %s", n.Kind, n.Site)
	}
	return fmt.Sprintf("%s %q at %s", n.Kind, n.Name, n.Site)
}

// TopicIn returns the full name of the topic that the node reads or writes, if it has one.
func (n *Node) TopicIn(application string) string {
	switch {
	case n.Source != nil:
		return n.Source.TopicIn(application)
	case n.Sink == nil:
		return ""
	case n.Sink.Reader != nil:
		return n.Sink.Reader.TopicIn(application)
	}
	return n.Sink.Topic
}

// Source is a topic that a node reads.
type Source struct {
	// Topic is the topic's name, less the application's prefix if it is internal.
	Topic string
	// Writer is the sink that writes an internal topic, and nil for any other.
	Writer *Node
	// Pattern is set for a source by pattern, whose Topic is then its anchor.
	Pattern *Pattern
	// Partitions is the count asked for an internal topic, or 0.
	Partitions int32
	// Table is whether the records are updates, which must keep their order.
	Table  bool
	Global bool
	// Policy is nil until Seal, unless the user gave one. It is that of the first of Origins.
	Policy  *option.Policy
	Origins []Origin
	// Options are the user's, and nil for an internal topic.
	Options *option.Source
	// Placement puts a key where it is, by the bytes that Key gives it. It is nil
	// for an internal topic that a StreamPartitioner writes, which has a Partitioner.
	Placement   partitioner.Placement
	Partitioner *codec.Partitioner
	Key, Value  *codec.Serde
	// Responses marks a foreign-key join's topic whose records go to their left rows' partitions.
	Responses bool
	// Forwards is set in a forwarder, to the source whose topic it copies.
	Forwards *Node
	// Guarded is whether its keys reach a store or a join as they are.
	Guarded bool
	// Meets are the sources, itself among them, whose keys reach a keyed operator together with its own.
	Meets []*Node
}

// TopicIn returns the topic's full name in an application.
func (s *Source) TopicIn(application string) string {
	if s.IsNamed() {
		return s.Topic
	}
	return application + "-" + s.Topic
}

// RetryTopicIn names the topic where a record waits for its nth retry, from 1.
func (s *Source) RetryTopicIn(application string, n int) string {
	return fmt.Sprintf("%s-%s-retry-%d", application, s.Topic, n)
}

// Sink is a topic that a node writes.
type Sink struct {
	// Topic is empty if each record names its own.
	Topic string
	// Reader is the source that reads an internal topic, and nil for any other.
	Reader *Node
}

// OnlyLate reports whether all of n's records are late ones, as they came or through operators that keep nothing.
func (n *Node) OnlyLate() bool {
	passesOn := n.Stateless || n.Sink != nil
	return n.Late || passesOn && len(n.Parents) > 0 && !slices.ContainsFunc(n.Parents, func(parent *Node) bool { return !parent.OnlyLate() })
}

// Upstream returns the nodes of n's task from which records can reach it, nearest first.
func (n *Node) Upstream() []*Node {
	return reach(n, func(m *Node) []*Node { return m.Parents })[1:]
}

// Sources returns the sources in n's task from which records can reach it, or n itself if it is one.
func (n *Node) Sources() []*Node {
	return sourcesAmong(reach(n, func(m *Node) []*Node { return m.Parents }))
}

// KeySources returns those of n's Sources whose keys reach it unchanged.
func (n *Node) KeySources() []*Node {
	return sourcesAmong(reach(n, func(m *Node) []*Node { return keepingKeys(m.Parents) }))
}

func keepingKeys(nodes []*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Rekeys })
}

func (n *Node) inputs() []*Node { return slices.Concat(n.Parents, n.Lookups) }

// Reads returns the tables in which the node looks keys up, a global one too.
func (n *Node) Reads() []*Node {
	if n.Global != nil {
		return []*Node{n.Global}
	}
	return n.Lookups
}

// Feeders returns a node's parents or, for an internal topic, its writer.
func (n *Node) Feeders() []*Node {
	if n.Source != nil && n.Source.Writer != nil {
		return []*Node{n.Source.Writer}
	}
	return n.Parents
}

// reach returns start and all that next leads to from it, nearest first.
func reach(start *Node, next func(*Node) []*Node) []*Node {
	found, seen := []*Node{start}, map[*Node]bool{start: true}
	for i := 0; i < len(found); i++ {
		for _, n := range next(found[i]) {
			if !seen[n] {
				seen[n] = true
				found = append(found, n)
			}
		}
	}
	return found
}

func sourcesAmong(nodes []*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Source == nil })
}

// sets is a partition of nodes into sets.
type sets map[*Node]*Node

func (s sets) leader(n *Node) *Node {
	for s[n] != nil {
		n = s[n]
	}
	return n
}

func (s sets) unite(a, b *Node) {
	a, b = s.leader(a), s.leader(b)
	if a != b {
		s[b] = a
	}
}
