package upgrade

import (
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/wire"
)

// standing is how the group's offset in a partition compares with the position that the state reflects.
type standing uint8

const (
	// agreed is an offset at or after the position, or one with no position.
	agreed standing = iota
	missing
	// stale is an offset of the application's own whose commit failed after the state was written.
	stale
	movedBack
)

func compareOffset(l *ledger.Ledger, offsets map[wire.TopicPartition]wire.Offset, tp wire.TopicPartition, id wire.TopicID) (standing, ledger.Position) {
	position, recorded := l.Position(tp)
	if !recorded || position.Topic != id {
		return agreed, ledger.Position{Topic: id, Next: -1}
	}
	offset, committed := offsets[tp]
	_, isOwn := ledger.DecodeMetadata(offset.Metadata)
	switch {
	case !committed:
		return missing, position
	case offset.Next >= position.Next:
		return agreed, position
	case isOwn:
		return stale, position
	}
	return movedBack, position
}

// startOffset returns where an input's partition was to be read first, if not at its beginning.
func startOffset(l *ledger.Ledger, tp wire.TopicPartition, id wire.TopicID) (int64, bool) {
	start, found := l.Start(tp.Topic)
	if !found || start.Topic != id || int(tp.Partition) >= len(start.Offsets) {
		return 0, false
	}
	return start.Offsets[tp.Partition], true
}

// position returns the offset from which a task would read a partition, unless that is its beginning.
func (u *Upgrade) position(tp wire.TopicPartition) (next int64, known bool) {
	id := u.topic(tp.Topic).ID
	offset, committed := u.offsets[tp]
	if u.wasReset || slices.Contains(u.rewound, tp) {
		return offset.Next, committed
	}
	if standing, position := compareOffset(&u.ledger.Ledger, u.offsets, tp, id); standing == missing || standing == stale {
		return position.Next, true
	}
	if committed {
		return offset.Next, true
	}
	return startOffset(&u.ledger.Ledger, tp, id)
}

// readers returns the source that each input of the plan's tasks brings records to.
func readers(plan *graph.Plan) map[string]*graph.Node {
	sources := map[string]*graph.Node{}
	for sub := range plan.Graph.Subs {
		for _, n := range plan.Graph.Sources(sub) {
			sources[n.TopicIn(plan.Application)] = n
		}
	}
	for _, topic := range plan.Internal {
		if topic.Source != nil {
			sources[topic.Name] = topic.Source
		}
	}
	return sources
}

// effects is what reading a source's records again would do.
type effects struct {
	// doubled and doubtful name a store that would, or might, take them in twice.
	doubled, doubtful string
	// fillsNew is whether they reach a store that has never had them.
	fillsNew bool
}

func effectsOf(g *graph.Graph, source *graph.Node, created map[string]bool) (e effects) {
	for _, n := range g.Downstream(source) {
		for _, store := range n.Stores {
			switch {
			case created[store.Name]:
				e.fillsNew = true
			case n.Accumulates:
				e.doubled = store.Name
			case store.Queryable && !n.Keyed:
				e.doubtful = store.Name
			}
		}
	}
	return e
}

func movedBackReason(tp wire.TopicPartition, offset, position int64, store string) string {
	return fmt.Sprintf("the group's offset in partition %d has been moved back to %d, but store %q has taken in the records up to %d, and would count them twice: "+
		"to process them again, use App.ResetTo or freshet reset -to; to go on, delete the group's offsets", tp.Partition, offset, store, position)
}

// checkOffsets refuses offsets that have been moved back behind the state, and lets those stand that would count nothing twice.
func (u *Upgrade) checkOffsets() {
	if u.wasReset {
		return
	}
	sources, reported := readers(u.Plan), map[Finding]bool{}
	for _, planned := range u.Plan.Tasks {
		for _, tp := range planned.Inputs {
			standing, position := compareOffset(&u.ledger.Ledger, u.offsets, tp, u.topic(tp.Topic).ID)
			if standing != missing && standing != movedBack {
				continue
			}
			source := sources[tp.Topic]
			action, reason := u.judgeOffset(tp, standing, position.Next, effectsOf(u.Graph, source, u.created))
			if action == Keep {
				u.rewind(tp, source)
				action = Warn
			}
			if once := (Finding{Action: action, Subject: topicNamed(tp.Topic)}); !reported[once] {
				reported[once] = true
				u.find(action, once.Subject, "%s", reason)
			}
		}
	}
}

// judgeOffset returns Keep if the group's offset, or its absence, is to stand, and Warn if the position is.
func (u *Upgrade) judgeOffset(tp wire.TopicPartition, standing standing, position int64, e effects) (Action, string) {
	isInput := slices.Contains(u.Graph.Inputs(), tp.Topic)
	switch {
	case standing == missing && isInput && e.fillsNew && e.doubled+e.doubtful == "":
		return Keep, "the group has no offsets, and a new store follows, so it is read from its beginning"
	case standing == missing:
		return Warn, "the group's offsets are gone, so it is read from where the state has come to: to process it again, use App.ResetTo or freshet reset"
	case !u.extent(tp).Holds(position):
		return Keep, "it no longer holds the position that the state has come to, so it is read from the group's offsets"
	case e.doubled != "":
		return Refuse, movedBackReason(tp, u.offsets[tp].Next, position, e.doubled)
	case e.doubtful != "":
		return Keep, fmt.Sprintf("the group's offsets have been moved back, so the processor of store %q gets records that it has had", e.doubtful)
	}
	return Keep, "the group's offsets have been moved back, so its records are processed again"
}

// rewind also forgets the clocks downstream that have no state to go with.
func (u *Upgrade) rewind(tp wire.TopicPartition, source *graph.Node) {
	u.rewound = append(u.rewound, tp)
	for _, n := range u.Graph.Downstream(source) {
		if n.Sink != nil && n.Sink.Reader != nil {
			u.owners[n.Sink.Topic] = ""
		}
		hasState := slices.ContainsFunc(n.Stores, func(s *operator.StoreDef) bool { return !u.created[s.Name] })
		if n.Name != "" && !hasState && !u.hasStore(n.Name) {
			u.owners[n.Name] = ""
		}
	}
}
