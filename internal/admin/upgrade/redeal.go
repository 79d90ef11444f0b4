package upgrade

import (
	"errors"
	"fmt"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
)

// dealer gives keys their new partitions.
type dealer struct {
	calls      *calls
	subject    string
	keys       *graph.KeyBytes
	placement  partitioner.Placement
	partitions int32
	// former, if set, is told where each key was.
	former *fitting
}

func (m *move) newDealer(keys *codec.Serde, topic string, source *graph.Node) *dealer {
	return &dealer{
		calls: m.calls, subject: topicNamed(topic), keys: m.keyBytes(graph.NewKeyBytes(keys, topic, source.Source, m.Application)),
		placement: source.Source.Placement, partitions: m.Plan.Partitions(source),
	}
}

// deal spreads the keys that are not hashed as they were spread.
func (d *dealer) deal(key []byte, was int32) (partition int32, err error) {
	err = d.calls.run(&d.subject, func() (err error) {
		partition, err = d.place(key, was)
		return err
	})
	return partition, err
}

func (d *dealer) place(key []byte, was int32) (int32, error) {
	if key == nil {
		return was % d.partitions, nil
	}
	hashed, err := d.keys.Hashed(key)
	if err != nil {
		return 0, err
	}
	d.calls.signal.Answer()
	if d.former != nil {
		if d.former.note(hashed, was); len(d.former.left) == 0 {
			return 0, errors.New("no known hash puts its keys where they are, so they may not be its records' keys, or one may be on two partitions")
		}
		d.calls.signal.Answer()
	}
	partition, isHashed := d.placement.Partition(hashed, d.partitions)
	switch {
	case !isHashed:
		return was % d.partitions, nil
	case partition < 0 || partition >= d.partitions:
		return 0, fmt.Errorf("the placement %v chose partition %d of %d", d.placement, partition, d.partitions)
	}
	return partition, nil
}

// subscribersOf returns the left side of the foreign-key join that a topic serves, if that side's partitions change.
func (u *Upgrade) subscribersOf(topic graph.InternalTopic) *graph.Subscribers {
	node := topic.Source
	if node == nil {
		node = u.storeOf(topic.Name).Users[0]
	}
	if node.Subscribers == nil || !u.rescaled[u.Graph.SubOf(node.Subscribers.Table)] {
		return nil
	}
	return node.Subscribers
}

// leftRows returns the function that gives the new partition of a foreign-key join's left row, or nil if the topic has no need of one.
func (m *move) leftRows(topic graph.InternalTopic) func(primaryKey []byte) (int32, error) {
	left := m.subscribersOf(topic)
	if left == nil {
		return nil
	}
	table := graph.Store{Users: []*graph.Node{left.Table}}
	source, reason := m.placingSource(table.Sources())
	if source == nil {
		return func([]byte) (int32, error) { return 0, fmt.Errorf("of its left table, %s", reason) }
	}
	d := m.newDealer(left.Key, topic.Name, source)
	return func(primaryKey []byte) (int32, error) { return d.deal(primaryKey, 0) }
}

// refuseAt names the record that cannot be moved.
func refuseAt(tp wire.TopicPartition, rec *wire.Record, err error) error {
	if outage.Blameless(err) {
		return err
	}
	return refusal(fmt.Errorf("%v offset %d cannot be moved: %w", tp, rec.Offset, err))
}

// copyStore copies a whole changelog. Each key is on one partition, so its records keep their order.
func (m *move) copyStore(store *graph.Store, topic graph.InternalTopic, out *stagingWriter) error {
	from := m.holder(topic.Name)
	copier := &storeCopier{store: store, migrate: m.migrator(store), leftRows: m.leftRows(topic), fanOuts: map[int32]*wire.Record{}}
	if source, _ := m.placingSource(store.Sources()); m.rescaled[store.Sub] && source != nil {
		copier.dealer = m.newDealer(store.Key, topic.Name, source)
		copier.dealer.former = newFitting(source.Source.Placement, m.placedOver(store, source))
		m.formerly[store.Name] = copier.dealer.former
	}
	for tp := range m.partitions(from) {
		for rec := range m.read(tp, m.extent(tp).Start, m.extent(tp).High) {
			m.noteNewest(store, tp.Partition, rec)
			moved := *rec
			partition, err := copier.convert(tp.Partition, &moved)
			if err != nil {
				return refuseAt(tp, rec, err)
			}
			if partition < 0 {
				continue
			}
			if err := out.write(partition, &moved); err != nil {
				return err
			}
		}
	}
	return copier.writeFanOuts(out)
}

type storeCopier struct {
	store    *graph.Store
	migrate  func(int32, *wire.Record) error
	leftRows func([]byte) (int32, error)
	// dealer is nil if the entries stay on their partitions.
	dealer *dealer
	// fanOuts has each old partition's last record of an unfinished fan-out. All have one key, so they cannot go by that.
	fanOuts map[int32]*wire.Record
}

// convert changes a record into what the new changelog holds, and returns its partition there, or -1 for none.
func (c *storeCopier) convert(was int32, rec *wire.Record) (partition int32, err error) {
	if c.store.Format == operator.Subscriptions && operator.IsFanOut(rec) {
		c.fanOuts[was] = new(*rec)
		return -1, nil
	}
	if err := c.migrate(was, rec); err != nil {
		return 0, err
	}
	defer policy.Recover(&err)
	if c.leftRows != nil && rec.Value != nil {
		if rec.Value, err = operator.Resubscribe(rec.Value, c.leftRows); err != nil {
			return 0, err
		}
	}
	if c.dealer == nil {
		return was, nil
	}
	key, err := c.store.RecordKey(rec)
	if err != nil {
		return 0, err
	}
	if len(key) == 0 && isReordering(c.store) {
		rec.Key, key = operator.KeepApart(rec.Key, was, c.dealer.former.partitions), nil
	}
	return c.dealer.deal(key, was)
}

func (c *storeCopier) writeFanOuts(out *stagingWriter) error {
	taken := map[int32]bool{}
	for partition, rec := range c.fanOuts {
		if rec.Value == nil {
			continue
		}
		if c.dealer != nil {
			row, err := c.store.FanOutRow(rec)
			if err == nil {
				partition, err = c.dealer.deal(row, partition)
			}
			if err != nil {
				return err
			}
		}
		if taken[partition] {
			return refusal(fmt.Errorf("store %q was stopped in the middle of several rows' updates: run the application until it has finished them", c.store.Name))
		}
		taken[partition] = true
		if err := out.write(partition, rec); err != nil {
			return err
		}
	}
	return nil
}

// copyBacklog copies what is unread of a topic that tasks read. It leaves the markers out, so clocks wait until the backlog is through.
func (m *move) copyBacklog(topic graph.InternalTopic, out *stagingWriter) error {
	source, from := topic.Source, m.holder(topic.Name)
	leftRows := m.leftRows(topic)
	var keys *dealer
	if m.rescaled[m.subOf(topic)] && source.Source.Placement != nil {
		keys = m.newDealer(source.Source.Key, source.TopicIn(m.Application), source)
	}
	var late *overtaking
	if keys != nil && topic.Kind == graph.Forwarded {
		late = m.newOvertaking(source)
	}
	convert := func(was int32, rec *wire.Record) (partition int32, err error) {
		defer policy.Recover(&err)
		switch {
		case leftRows != nil && source.Source.Responses:
			return leftRows(rec.Key)
		case leftRows != nil:
			rec.Value, err = operator.Resubscribe(rec.Value, leftRows)
		}
		if err != nil || keys == nil {
			return was, err
		}
		return keys.deal(rec.Key, was)
	}
	write := func(tp wire.TopicPartition, rec wire.Record) error {
		partition, err := convert(tp.Partition, &rec)
		if err == nil {
			err = late.note(tp, &rec, partition)
		}
		if err != nil {
			return refuseAt(tp, &rec, err)
		}
		return out.write(partition, &rec)
	}
	for partition, rec := range m.backlog(from) {
		if watermark.IsMarker(rec) {
			continue
		}
		if err := write(wire.TopicPartition{Topic: from, Partition: partition}, *rec); err != nil {
			return err
		}
	}
	if topic.Kind != graph.Forwarded {
		return nil
	}
	// The input's own unread records may be placed for the old count.
	input := source.Source.Topic
	for partition, rec := range m.backlog(input) {
		if err := write(wire.TopicPartition{Topic: input, Partition: partition}, operator.Forwarded(rec, partition)); err != nil {
			return err
		}
	}
	for tp := range m.partitions(input) {
		m.forwardedTo[tp] = m.extent(tp).High
	}
	if late != nil && late.found != nil {
		m.overtaken[m.subOf(topic)] = late.found
	}
	return nil
}
