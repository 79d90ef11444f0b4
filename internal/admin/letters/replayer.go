package letters

import (
	"context"
	"time"

	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
)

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
	return r.Mark(ctx, partition, offset)
}

// Mark has a letter count as replayed.
func (r *Replayer) Mark(ctx context.Context, partition int32, offset int64) error {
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
