package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// StagingTopic names the topic that holds what is to replace another, until all such are whole.
func StagingTopic(topic string) string { return topic + "-moving" }

// move is an Upgrade while it moves state. All that it writes goes to staging topics, and
// one transaction makes that count. Until then the old state is whole, and the application can run on it.
type move struct {
	*Upgrade
	mover Mover
	next  *ledger.Topology
	// staging are the topics made so far.
	staging []string
	// formerly has the placement that each rescaled store's keys had.
	formerly map[string]*fitting
	// newest has the greatest time in each changelog partition of a store with a retention.
	newest map[storePartition]int64
	// overtaken has a refusal for each sub-topology whose backlog would be late if its partitions do not only split.
	overtaken map[int]error
	// forwardedTo has the offset up to which each input partition has been copied.
	forwardedTo map[wire.TopicPartition]int64
}

// Move renames, migrates, drops and rescales state. The Upgrade must be one that was made with the
// mover, and has no Refusal. Finish must follow, and then a new comparison.
func (u *Upgrade) Move(ctx context.Context, mover Mover) error {
	u.ctx = ctx
	if !u.MustBeStopped() {
		return u.dropUnused(mover)
	}
	m := &move{
		Upgrade: u, mover: mover, next: u.describe(), overtaken: map[int]error{},
		formerly: map[string]*fitting{}, newest: map[storePartition]int64{}, forwardedTo: map[wire.TopicPartition]int64{},
	}
	var entries []wire.Record
	err := u.calls.watch(ctx, func() (err error) {
		entries, err = m.stageAll()
		return err
	})
	if err != nil {
		if errors.Is(err, ErrRefused) {
			for _, topic := range m.staging {
				err = errors.Join(err, mover.Delete(ctx, topic))
			}
		}
		return err
	}
	return mover.Commit(ctx, entries, m.offsetsAfter(), u.offsets)
}

// dropUnused leaves the description as it is otherwise, since the last topology may still be running.
func (u *Upgrade) dropUnused(mover Mover) error {
	next := u.last.Clone()
	next.Obsolete = u.dropped
	for _, topic := range u.dropped {
		delete(next.Topics, topic)
	}
	return mover.Commit(u.ctx, append(u.adoptions(), next.Record()), nil, nil)
}

// stageAll returns the ledger entries that make the move count.
func (m *move) stageAll() ([]wire.Record, error) {
	m.next.Moved, m.next.Obsolete = true, m.dropped
	for _, topic := range m.Plan.Internal {
		if err := m.stage(topic); err != nil {
			return nil, err
		}
	}
	for sub, err := range m.overtaken {
		if _, _, splits := m.rescaling(sub); !splits {
			return nil, err
		}
	}
	for _, source := range m.starting() {
		delete(m.next.Inputs, source.Source.Topic) // it is still to get its starting point
	}
	counters := m.allCounters()
	for sub := range m.rescaled {
		m.rescaleCounters(sub, counters)
	}
	entries := slices.Concat(m.replaceCounters(counters), m.rewinds())
	if m.replays() {
		entries = append(entries, m.proposeStarts()...)
	}
	for tp, next := range m.forwardedTo {
		entries = append(entries, ledger.Position{Topic: m.topic(tp.Topic).ID, Next: next, Time: timing.Unknown}.Record(tp))
	}
	return append(entries, m.next.Record()), m.err
}

// stage fills the staging topic of one that is renamed or rescaled.
func (m *move) stage(topic graph.InternalTopic) error {
	from := m.holder(topic.Name)
	isRescaled := m.rescaled[m.subOf(topic)]
	switch {
	case topic.Kind == graph.Forwarded && isRescaled:
	case !m.exists(from):
		m.forget(topic) // the start creates it
		return m.err
	case from == topic.Name && !isRescaled && m.subscribersOf(topic) == nil:
		return m.err
	}
	out := &stagingWriter{ctx: m.ctx, mover: m.mover, topic: StagingTopic(topic.Name)}
	staging := graph.InternalTopic{Name: out.topic, Partitions: topic.Partitions, Kind: topic.Kind, Source: topic.Source}
	if _, err := m.mover.Replace(m.ctx, staging, from); err != nil {
		return err
	}
	m.staging = append(m.staging, out.topic)
	staged := ledger.Staged{Topic: topic.Name, Partitions: topic.Partitions}
	var err error
	if topic.Kind == graph.Changelog {
		store := m.storeOf(topic.Name)
		staged.Store = store.Name
		err = m.copyStore(store, topic, out)
	} else {
		err = m.copyBacklog(topic, out)
	}
	if err = errors.Join(err, m.err); err != nil {
		return err
	}
	if from != topic.Name {
		m.next.Obsolete = append(m.next.Obsolete, from)
	}
	if topic.Kind == graph.Forwarded && out.count == 0 {
		m.forget(topic)
		m.next.Obsolete = append(m.next.Obsolete, topic.Name, out.topic)
		return nil
	}
	m.next.Staged = append(m.next.Staged, staged)
	return out.flush()
}

// forget leaves a topic that will not exist out of the description.
func (m *move) forget(topic graph.InternalTopic) {
	delete(m.next.Topics, topic.Name)
	switch topic.Kind {
	case graph.Changelog:
		delete(m.next.Stores, m.storeOf(topic.Name).Name)
	case graph.Forwarded:
		input := m.next.Inputs[topic.Source.Source.Topic]
		input.Leftover = false
		m.next.Inputs[topic.Source.Source.Topic] = input
	default:
	}
}

// offsetsAfter marks every offset as needing the ledger, so that no instance goes on with the counters that were in them.
func (m *move) offsetsAfter() map[wire.TopicPartition]wire.Offset {
	after := map[wire.TopicPartition]wire.Offset{}
	mark := func(tp wire.TopicPartition, next, streamTime int64) {
		after[tp] = wire.Offset{Next: next, Metadata: ledger.Metadata{Time: streamTime, LedgerOnly: true}.Encode()}
	}
	for tp, offset := range m.offsets {
		if m.remains(tp.Topic) {
			meta, _ := ledger.DecodeMetadata(offset.Metadata)
			mark(tp, offset.Next, meta.Time)
		}
	}
	for tp, next := range m.forwardedTo {
		mark(tp, next, timing.Unknown) // its old time may be ahead of the keys and the backlog that its task now gets
	}
	return after
}

// Finish puts the staged topics in place and deletes those that a move has left. It can be cut short and repeated.
func Finish(ctx context.Context, mover Mover, f *Follower, application string) error {
	if err := f.Open(ctx, mover, application); err != nil || !f.IsHalfMoved() {
		return err
	}
	next := f.Topology.Clone()
	if len(next.Staged) > 0 {
		offsets := map[wire.TopicPartition]wire.Offset{}
		for _, staged := range next.Staged {
			if err := putInPlace(ctx, mover, staged, next, offsets); err != nil {
				return fmt.Errorf("moving state into topic %q: %w", staged.Topic, err)
			}
			next.Obsolete = append(next.Obsolete, StagingTopic(staged.Topic))
		}
		next.Staged = nil
		if err := mover.Commit(ctx, []wire.Record{next.Record()}, offsets, nil); err != nil {
			return err
		}
	}
	for _, topic := range next.Obsolete {
		if err := mover.Delete(ctx, topic); err != nil {
			return err
		}
	}
	next.Obsolete = nil
	if err := mover.Commit(ctx, []wire.Record{next.Record()}, nil, nil); err != nil {
		return err
	}
	return f.CatchUp(ctx, mover, application)
}

// putInPlace notes the new topic in the description, or in the offsets.
func putInPlace(ctx context.Context, mover Mover, staged ledger.Staged, next *ledger.Topology, offsets map[wire.TopicPartition]wire.Offset) error {
	from := StagingTopic(staged.Topic)
	topic := graph.InternalTopic{Name: staged.Topic, Partitions: staged.Partitions, Kind: graph.Repartition}
	if staged.Store != "" {
		topic.Kind = graph.Changelog
	}
	if info, err := mover.Topic(ctx, from); err != nil || info.Partitions != staged.Partitions {
		return errors.Join(err, fmt.Errorf("its staging topic %q is gone or has changed: reset or replay the application", from))
	}
	info, err := mover.Replace(ctx, topic, from)
	if err != nil {
		return err
	}
	out := &stagingWriter{ctx: ctx, mover: mover, topic: staged.Topic}
	for partition := range staged.Partitions {
		if err := out.copyPartition(wire.TopicPartition{Topic: from, Partition: partition}); err != nil {
			return err
		}
		if staged.Store == "" {
			offsets[wire.TopicPartition{Topic: staged.Topic, Partition: partition}] = wire.Offset{Metadata: ledger.Metadata{Time: timing.Unknown, LedgerOnly: true}.Encode()}
		}
	}
	if store, isStore := next.Stores[staged.Store]; isStore {
		store.Changelog = info.ID
		next.Stores[staged.Store] = store
	}
	return out.flush()
}
