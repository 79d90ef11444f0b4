package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

// Plan is a Graph laid over the partitions of real topics.
type Plan struct {
	Graph       *Graph
	Application string
	Internal    []InternalTopic
	// Tasks are ordered by sub-topology and then partition.
	Tasks   []TaskPlan
	Globals []GlobalPlan

	partitions map[*Node]int32
	limited    map[*Node]bool
	existing   Existing
	forwarders [][]*Node
}

// Existing is what a plan must fit itself to, as an earlier run has laid it out.
type Existing struct {
	// Topics has the partition counts that repartition topics have or must get, by their full names.
	// State has those of sub-topologies' changelogs.
	Topics map[string]int32
	State  map[int]int32
	// Routes are by input.
	Routes map[string]Route
}

// TopicKind is what an internal topic is for.
type TopicKind uint8

// The kinds of internal topic.
const (
	Repartition TopicKind = iota + 1
	Changelog
	Retry
	Forwarded
	// Ledger is in no plan, as no task reads it.
	Ledger
	// Anchor is a pattern's.
	Anchor
)

// InternalTopic is a topic that the application owns.
type InternalTopic struct {
	Name       string
	Partitions int32
	Kind       TopicKind
	// Source is the node that reads it, and nil for a changelog.
	Source *Node
}

// TaskID identifies a task within one version of a topology.
type TaskID struct {
	Sub       int
	Partition int32
}

func (id TaskID) String() string { return fmt.Sprintf("%d_%d", id.Sub, id.Partition) }

// TaskPlan is what one task reads and keeps.
type TaskPlan struct {
	ID TaskID
	// Inputs are ordered by name, with retry topics last.
	Inputs []wire.TopicPartition
	Stores []StorePlan
	// Writes are all the topics that it writes, but for those that records name themselves.
	Writes []string
}

// StorePlan is one store of a task.
type StorePlan struct {
	Spec      storage.Spec
	Changelog wire.TopicPartition
}

// GlobalPlan is a global table.
type GlobalPlan struct {
	Spec       storage.Spec
	Topic      string
	Partitions int32
	Node       *Node
}

// Plan lays g over topics with these partition counts, which cover g.Inputs, for an application that has no state yet.
func (g *Graph) Plan(applicationID string, partitions map[string]int32) (*Plan, error) {
	return g.PlanOver(applicationID, partitions, Existing{})
}

// PlanOver is Plan for one that has.
func (g *Graph) PlanOver(applicationID string, partitions map[string]int32, existing Existing) (*Plan, error) {
	if err := codec.CheckName("application id", applicationID); err != nil {
		return nil, err
	}
	counts, err := g.countPartitions(applicationID, partitions, existing)
	if err != nil {
		return nil, err
	}
	p := &Plan{Graph: g, Application: applicationID, partitions: counts, limited: map[*Node]bool{}, existing: existing}
	for _, source := range sourcesAmong(g.Nodes()) {
		p.limited[source] = p.canBeOvertaken(source)
	}
	for i, nodes := range g.Subs {
		p.addSub(i, nodes)
	}
	for _, source := range sourcesAmong(g.Nodes()) {
		if p.Route(source).Forwarders > 0 {
			p.addForwarder(source, partitions[source.Source.Topic])
		}
	}
	for _, n := range g.Globals {
		p.Globals = append(p.Globals, GlobalPlan{n.Stores[0].Spec, n.Source.Topic, counts[n], n})
	}
	var problems []error
	external := slices.Concat(g.Inputs(), g.Outputs())
	for _, topic := range p.Internal {
		problems = append(problems, codec.CheckName("internal topic name", topic.Name))
		if slices.Contains(g.Outputs(), topic.Name) || topic.Kind != Changelog && slices.Contains(external, topic.Name) {
			problems = append(problems, fmt.Errorf("topic %q is one of the application's internal topics, "+
				"so the topology cannot use it too: rename one", topic.Name))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) addSub(sub int, nodes []*Node) {
	sources := sourcesAmong(nodes)
	slices.SortFunc(sources, func(a, b *Node) int { return cmp.Compare(a.Source.Topic, b.Source.Topic) })
	var inputs, retries []InternalTopic
	for _, n := range sources {
		topic := InternalTopic{n.Source.TopicIn(p.Application), p.partitions[n], Repartition, n}
		if n.Source.Pattern != nil {
			topic.Kind = Anchor
		}
		route := p.Route(n)
		if route.Forwarders > 0 || route.Leftover {
			forwarded := InternalTopic{n.Source.ForwardedTopicIn(p.Application), topic.Partitions, Forwarded, n}
			inputs = append(inputs, forwarded)
			p.Internal = append(p.Internal, forwarded)
		}
		if route.Forwarders == 0 {
			inputs = append(inputs, topic)
		}
		if !n.Source.IsNamed() {
			p.Internal = append(p.Internal, topic)
		}
		for i := range n.Source.Retries() {
			retries = append(retries, InternalTopic{n.Source.RetryTopicIn(p.Application, i+1), topic.Partitions, Retry, n})
		}
	}
	p.Internal = append(p.Internal, retries...)

	tasks := widest(sources, p.partitions)
	var stores []storage.Spec
	for _, n := range nodes {
		for _, store := range n.Stores {
			if !slices.Contains(stores, store.Spec) {
				stores = append(stores, store.Spec)
				p.Internal = append(p.Internal, InternalTopic{operator.ChangelogTopic(p.Application, store.Name), tasks, Changelog, nil})
			}
		}
	}
	writes := p.topicsWritten(nodes)
	for partition := range tasks {
		planned := TaskPlan{ID: TaskID{sub, partition}, Writes: writes}
		for _, topic := range slices.Concat(inputs, retries) {
			if partition < topic.Partitions {
				planned.Inputs = append(planned.Inputs, wire.TopicPartition{Topic: topic.Name, Partition: partition})
			}
		}
		for _, store := range stores {
			changelog := wire.TopicPartition{Topic: operator.ChangelogTopic(p.Application, store.Name), Partition: partition}
			planned.Stores = append(planned.Stores, StorePlan{store, changelog})
		}
		p.Tasks = append(p.Tasks, planned)
	}
}

func (p *Plan) topicsWritten(nodes []*Node) []string {
	var topics []string
	for _, n := range nodes {
		for _, store := range n.Stores {
			topics = append(topics, operator.ChangelogTopic(p.Application, store.Name))
		}
		if n.Sink != nil && n.Sink.Topic != "" {
			topics = append(topics, n.TopicIn(p.Application))
		}
		if n.Source == nil {
			continue
		}
		for _, origin := range n.Source.Origins {
			if origin.Policy.Action == option.DeadLetter {
				topics = append(topics, origin.Policy.DeadLetters)
			}
		}
		for i := range n.Source.Retries() {
			topics = append(topics, n.Source.RetryTopicIn(p.Application, i+1))
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// InternalNames lists the internal topics that an application can have, whatever its inputs' partitions.
func (g *Graph) InternalNames(application string) (names []string) {
	for _, store := range g.Stores() {
		names = append(names, operator.ChangelogTopic(application, store.Name))
	}
	for _, n := range sourcesAmong(slices.Concat(g.Subs...)) {
		if !n.Source.IsNamed() {
			names = append(names, n.TopicIn(application))
		}
		for i := range n.Source.Retries() {
			names = append(names, n.Source.RetryTopicIn(application, i+1))
		}
	}
	return names
}

// Recovers reports whether some record of a sub-topology has an error policy under which its task goes on after a failure.
func (p *Plan) Recovers(sub int) bool {
	return slices.ContainsFunc(sourcesAmong(p.Nodes(sub)), func(n *Node) bool {
		return slices.ContainsFunc(n.Source.Origins, func(origin Origin) bool { return origin.Policy.GoesOn() })
	})
}

// Task returns the plan of one of the tasks.
func (p *Plan) Task(id TaskID) TaskPlan {
	return p.Tasks[slices.IndexFunc(p.Tasks, func(t TaskPlan) bool { return t.ID == id })]
}

// Partitions returns the partition count of the topic from which a source's tasks read.
func (p *Plan) Partitions(source *Node) int32 { return p.partitions[source] }

// Widest returns the greatest partition count of some sources.
func (p *Plan) Widest(sources []*Node) int32 { return widest(sources, p.partitions) }

// Writers returns the number of tasks that write an internal source's topic, and 0 for any other.
func (p *Plan) Writers(source *Node) int32 {
	if source.Source.Writer == nil {
		return 0
	}
	return p.Widest(source.Source.Writer.Sources())
}

// Limited reports whether a source's records can be overtaken, by those of another
// task or another input, here or further upstream.
func (p *Plan) Limited(source *Node) bool { return p.limited[source] }

func (p *Plan) canBeOvertaken(source *Node) bool {
	return slices.ContainsFunc(sourcesAmong(reach(source, (*Node).Feeders)), func(n *Node) bool {
		followsPattern := n != source && n.Source.Pattern != nil // a new topic is behind the others
		return followsPattern || p.Writers(n) > 1 || p.Writers(n) == 1 && (p.Graph.SharesTask(n) || isHeldBack(n.Source.Writer))
	})
}

func isHeldBack(n *Node) bool {
	return slices.ContainsFunc(n.Upstream(), func(earlier *Node) bool { return earlier.HoldsBack })
}
