package letters

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
)

// Router says where letters go back to.
type Router struct {
	Client *kafka.Client
	// To, if set, takes all of them, each on its key's partition by murmur2.
	To     string
	topics map[string]wire.TopicInfo
}

// Route returns a letter's partition, or why the letter cannot go there.
func (r *Router) Route(ctx context.Context, l *policy.Letter) (wire.TopicPartition, error) {
	tp := wire.TopicPartition{Topic: l.Source.Topic, Partition: l.Source.Partition}
	if r.To != "" {
		tp.Topic = r.To
	}
	if tp.Topic == "" {
		return tp, errors.New("it is a result that an operator had held, and so came from no topic: name one with -to, or leave it out with -cause")
	}
	info, err := r.describe(ctx, tp.Topic)
	if err != nil {
		return tp, err
	}
	if r.To != "" {
		placer := codec.KeyPlacer{Placement: partitioner.ByMurmur2(), Spread: uint32(max(l.Source.Partition, 0))}
		if tp.Partition, err = placer.Place(l.Original.Key, info.Partitions); err != nil {
			return tp, err
		}
	}
	switch {
	case tp.Partition < 0 || tp.Partition >= info.Partitions:
		return tp, fmt.Errorf("topic %q has no partition %d", tp.Topic, tp.Partition)
	case !info.Accepts(l.Original.Time, time.Now().UnixMilli()):
		return tp, fmt.Errorf("topic %q refuses its timestamp, %d ms: widen the topic's limits on timestamps", tp.Topic, l.Original.Time)
	case info.Compacted && l.Original.Key == nil:
		return tp, fmt.Errorf("topic %q is compacted, so it refuses a record with no key", tp.Topic)
	}
	return tp, nil
}

func (r *Router) describe(ctx context.Context, topic string) (wire.TopicInfo, error) {
	if info, known := r.topics[topic]; known {
		return info, nil
	}
	if err := codec.CheckName("topic name", topic); err != nil {
		return wire.TopicInfo{}, err
	}
	described, err := r.Client.Describe(ctx, topic)
	if errors.Is(err, cluster.ErrUnknownTopic) {
		err = fmt.Errorf("%w: create it, or name another with -to", err)
	}
	if err != nil {
		return wire.TopicInfo{}, err
	}
	if r.topics == nil {
		r.topics = map[string]wire.TopicInfo{}
	}
	r.topics[topic] = described.TopicInfo
	return described.TopicInfo, nil
}

// Replayer writes letters back, each in one transaction with the entry that says so.
type Replayer struct {
	producer kafka.Producer
	topic    wire.TopicID
	log      wire.TopicPartition
	// open has the letters of the open transaction, by their partitions in the dead-letter topic.
	open    map[int32]*entry
	letters int
	began   time.Time
}

const (
	transactionTimeout = time.Minute
	// mostLetters keeps an entry far below a topic's limit on records.
	mostLetters = 5000
)

// NewReplayer fences any other replay of the topic. Only a ReadReplayed that follows it is sure to stay true.
func NewReplayer(ctx context.Context, client *kafka.Client, deadLetters string) (*Replayer, error) {
	info, err := client.Identify(ctx, deadLetters)
	if err != nil {
		return nil, err
	}
	name := ReplayedTopic(deadLetters)
	if err := client.EnsureCompacted(ctx, name, 0); err != nil {
		return nil, err
	}
	producer, err := client.NewProducer(ctx, kafka.ProducerConfig{TransactionalID: name, TransactionTimeout: transactionTimeout, Bytes: 16 << 20})
	if err != nil {
		return nil, err
	}
	return &Replayer{producer: producer, topic: info.ID, log: wire.TopicPartition{Topic: name}, open: map[int32]*entry{}}, nil
}

// Send writes the letter that is at a partition and offset of the dead-letter topic.
func (r *Replayer) Send(ctx context.Context, l *policy.Letter, to wire.TopicPartition, partition int32, offset int64) error {
	if err := r.producer.Send(ctx, []wire.Batch{{TopicPartition: to, Records: []wire.Record{l.Original}}}); err != nil {
		return err
	}
	if r.letters == 0 {
		r.began = time.Now()
	}
	if r.open[partition] == nil {
		r.open[partition] = &entry{Version: entryVersion, Topic: r.topic, Partition: partition}
	}
	r.open[partition].add(offset)
	r.letters++
	if r.letters < mostLetters && r.producer.Pace().Room > 0 {
		return nil
	}
	return r.Commit(ctx)
}

// CommitIfOld keeps a transaction from lasting, and the application's input from waiting, while few letters are found.
func (r *Replayer) CommitIfOld(ctx context.Context) error {
	if time.Since(r.began) < time.Second {
		return nil
	}
	return r.Commit(ctx)
}

// Commit ends the open transaction, if there is one.
func (r *Replayer) Commit(ctx context.Context) error {
	if r.letters == 0 {
		return nil
	}
	entries := wire.Batch{TopicPartition: r.log}
	for _, e := range r.open {
		rec, err := e.record(time.Now().UnixMilli())
		if err != nil {
			return err
		}
		entries.Records = append(entries.Records, rec)
	}
	if err := r.producer.Send(ctx, []wire.Batch{entries}); err != nil {
		return err
	}
	clear(r.open)
	r.letters = 0
	_, err := r.producer.Commit(ctx, nil, nil)
	return err
}

// Close aborts what is not committed.
func (r *Replayer) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	r.producer.Close(ctx)
}
