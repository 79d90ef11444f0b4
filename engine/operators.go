package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// OperatorStats is one step of the topology.
type OperatorStats struct {
	// Kind is the method that added it. Name is that of its store or its own, and Detail
	// its settings. They are for people, and their wording may change.
	Kind, Name, Detail string
	// Topic is the one that it reads or writes, if there is one.
	Topic string
	// Subtopology numbers the sets of operators that run in one task. A global table has -1.
	Subtopology int
	// From lists the operators that send it records, and Reads the tables that
	// it looks keys up in, by their indexes in Stats.Operators.
	From, Reads []int
	Stores      []string
	// Records counts those that reached it.
	Records int64
	// Site is the file and line that added it.
	Site string
	// Drops say where its share of Stats.Dropped came from.
	Drops []DropStats
	// Clocks has one for each of its tasks that is processing here, if it has windows, timers or a buffer.
	Clocks []ClockStats
}

// DropStats counts the records of one input partition that an operator has dropped for one reason.
type DropStats struct {
	Reason record.DropReason
	// Kept means that they went on to the stream of Late or Future.
	Kept bool
	// Topic is the one that the task read them from, which may be a repartition topic.
	Topic     string
	Partition int32
	// Offset is that of the input record behind the last of them, or -1 if no one record was.
	Offset  int64
	Records int64
}

// ClockStats is an operator's event time in one task, at most a second ago. It need not be committed.
type ClockStats struct {
	Partition int32
	// Time is zero before the first record.
	Time time.Time
	// Due is the Time that the operator's next held result waits for. It is zero if there is none.
	Due time.Time
	// HeldBy says, for people, which task or operator holds Time back. If it is empty,
	// the clock waits only for a record with a later timestamp.
	HeldBy string
	// Unheld is what Time would be if nothing held it back.
	Unheld time.Time
}

func (a *App) operators(counts *task.Stats) []OperatorStats {
	nodes := a.graph.InOrder()
	indexes := func(some []*graph.Node) (found []int) {
		for _, node := range some {
			found = append(found, slices.Index(nodes, node))
		}
		return found
	}
	drops, clocks := describeDrops(counts.Drops), describeClocks(a.reporter.Clocks())
	operators := make([]OperatorStats, len(nodes))
	for i, node := range nodes {
		operators[i] = OperatorStats{
			Kind: node.Kind, Name: node.Name, Detail: node.Detail, Site: node.Site, Topic: node.TopicIn(a.cfg.ApplicationID),
			Subtopology: slices.IndexFunc(a.graph.Subs, func(sub []*graph.Node) bool { return slices.Contains(sub, node) }),
			From:        indexes(node.Feeders()), Reads: indexes(node.Reads()), Records: counts.Reached[node],
			Drops: drops[node], Clocks: clocks[node],
		}
		for _, store := range node.Stores {
			operators[i].Stores = append(operators[i].Stores, store.Name)
		}
	}
	return operators
}

func describeDrops(all map[task.DropSite]task.Drops) map[*graph.Node][]DropStats {
	byNode := map[*graph.Node][]DropStats{}
	for site, drops := range all {
		byNode[site.Node] = append(byNode[site.Node], DropStats{
			Reason: site.Reason, Kept: site.Kept, Topic: site.Topic, Partition: site.Partition, Offset: drops.Offset, Records: drops.Records,
		})
	}
	for _, drops := range byNode {
		slices.SortFunc(drops, func(a, b DropStats) int {
			return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
	}
	return byNode
}

func describeClocks(all []task.Clock) map[*graph.Node][]ClockStats {
	slices.SortFunc(all, func(a, b task.Clock) int { return cmp.Compare(a.Partition, b.Partition) })
	byNode := map[*graph.Node][]ClockStats{}
	for _, c := range all {
		byNode[c.Node] = append(byNode[c.Node], ClockStats{
			Partition: c.Partition, Time: eventTime(c.Time), Due: eventTime(c.Due), HeldBy: c.HeldBy(), Unheld: eventTime(c.Reach),
		})
	}
	return byNode
}

// eventTime is zero for a time that is unknown or never comes.
func eventTime(millis int64) time.Time {
	if millis < 0 || millis > timing.Latest {
		return time.Time{}
	}
	return timing.Time(millis)
}
