package upgrade

import (
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
)

// Resumer tells a plan's tasks where they go on.
type Resumer struct {
	plan    *graph.Plan
	id      func(topic string) wire.TopicID
	stores  []*graph.Store
	sources map[string]*graph.Node
	// patterns need positions even with no state, as those have their topics' ids.
	patterns []*graph.Node
}

// NewResumer takes a function that gives the id of any topic that the tasks read.
func NewResumer(plan *graph.Plan, id func(topic string) wire.TopicID) *Resumer {
	return &Resumer{plan: plan, id: id, stores: plan.Graph.Stores(), sources: readers(plan), patterns: plan.Graph.Patterns()}
}

// Resume completes the group's offsets for a task, from a ledger that has been read after them and in which the plan is
// recorded. An input that is left with none is read from its beginning. recorded is nil for an application with no state or pattern.
func (r *Resumer) Resume(l *ledger.Ledger, planned graph.TaskPlan, offsets map[wire.TopicPartition]wire.Offset,
) (recorded *task.Recorded, uncommitted bool, err error) {
	positions := map[wire.TopicPartition]ledger.Position{}
	for _, tp := range planned.Inputs {
		before, committed := offsets[tp]
		if positions[tp], err = r.resumeInput(l, r.sources[tp.Topic], tp, r.id(tp.Topic), offsets); err != nil {
			return nil, false, err
		}
		offset, resumes := offsets[tp]
		isUnrecorded := len(r.stores) > 0 && offset.Next != positions[tp].Next
		uncommitted = uncommitted || resumes && (!committed || offset.Next != before.Next || isUnrecorded)
	}
	if len(r.stores)+len(r.patterns) == 0 {
		return nil, uncommitted, nil
	}
	partition := planned.ID.Partition
	recorded = &task.Recorded{
		Counters: l.Counters(partition), Written: l.Written(partition), Positions: positions, Moved: l.Topology.Moved,
		WholeFrom: map[string]int64{}, FormerlyClosed: map[string][]operator.FormerlyClosed{},
	}
	for _, topic := range r.plan.Graph.Inputs() {
		if start, found := l.Start(topic); found {
			recorded.WholeFrom[topic] = start.WholeFrom
		}
	}
	for _, source := range r.patterns {
		start, _ := l.Start(source.TopicIn(r.plan.Application))
		recorded.WholeFrom[source.Source.Topic] = start.WholeFrom
	}
	for _, store := range r.stores {
		if store.Sub == planned.ID.Sub {
			recorded.FormerlyClosed[store.Name] = r.formerlyClosed(store, l.Topology.Stores[store.Name].Closed)
		}
	}
	return recorded, uncommitted, nil
}

func (r *Resumer) resumeInput(l *ledger.Ledger, source *graph.Node, tp wire.TopicPartition, id wire.TopicID, offsets map[wire.TopicPartition]wire.Offset,
) (ledger.Position, error) {
	standing, position := compareOffset(l, offsets, tp, id)
	offset, committed := offsets[tp]
	_, isOwn := ledger.DecodeMetadata(offset.Metadata)
	withTime := ledger.Metadata{Time: position.Time}.Encode()
	switch {
	case standing == movedBack:
		if store := effectsOf(r.plan.Graph, source, nil).doubled; store != "" {
			return position, refusal(fmt.Errorf("%s: %s", topicNamed(tp.Topic), movedBackReason(tp, offset.Next, position.Next, store)))
		}
	case standing == missing, standing == stale:
		offsets[tp] = wire.Offset{Next: position.Next, Metadata: withTime}
	case committed && !isOwn && position.Next >= 0: // moved forward
		offsets[tp] = wire.Offset{Next: offset.Next, Metadata: withTime}
	case !committed:
		if next, found := startOffset(l, tp, position.Topic); found {
			offsets[tp] = wire.Offset{Next: next}
		}
	}
	return position, nil
}

func (r *Resumer) formerlyClosed(store *graph.Store, recorded []ledger.Closed) (all []operator.FormerlyClosed) {
	sources, keeping := store.Sources()
	if len(keeping) > 0 { // or an edit has put a re-key before a processor
		sources = keeping
	}
	if len(recorded) == 0 || len(sources) == 0 {
		return nil
	}
	source := sources[0].Source
	keys := store.KeyBytes(source, r.plan.Application)
	for _, closed := range recorded {
		candidates := newFitting(source.Placement, 0).left
		i := slices.IndexFunc(candidates, func(p partitioner.Placement) bool { return p.String() == closed.Placement })
		if i < 0 {
			continue // the user's own placement has been replaced since
		}
		placer := codec.KeyPlacer{Placement: candidates[i]}
		all = append(all, operator.FormerlyClosed{Through: closed.Through, Emitted: closed.Emitted, Partition: func(key []byte) int32 {
			hashed, _ := keys.Hashed(key) // the same serdes have just read or written it
			partition, _ := placer.Hashed(hashed, int32(len(closed.Through)))
			return partition
		}})
	}
	return all
}
