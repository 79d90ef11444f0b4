package topic

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// visitor takes a run of one partition's records.
type visitor func(wire.TopicPartition, []wire.Record) error

var errStopped = errors.New("the reader has had enough")

// Read yields the topic's committed records, one partition after another, each
// from its start to its present end. It waits for transactions that are open
// before that end.
//
// A record that cannot be decoded comes with an error and only its place set,
// and the loop may go on past it. Any other error is the last thing yielded.
// While a serde reports serde.ErrUnavailable, Read waits until ctx ends.
func (t Topic[K, V]) Read(ctx context.Context) iter.Seq2[record.Located[K, V], error] {
	return t.decoded(ctx, t.client.readToEnd)
}

// Follow is like [Topic.Read], but mixes the partitions and goes on to yield new
// records as they are committed. When ctx ends it yields the context's error.
// It does not see partitions that are added to the topic later.
func (t Topic[K, V]) Follow(ctx context.Context) iter.Seq2[record.Located[K, V], error] {
	return t.decoded(ctx, t.client.follow)
}

func (t Topic[K, V]) decoded(ctx context.Context, read func(context.Context, []wire.TopicPartition, visitor) error) iter.Seq2[record.Located[K, V], error] {
	return func(yield func(record.Located[K, V], error) bool) {
		err := t.visit(ctx, read, func(ctx context.Context, tp wire.TopicPartition, records []wire.Record) error {
			for i := range records {
				rec, err := outage.Retry(ctx, func() (record.Located[K, V], error) { return t.decode(tp, &records[i]) })
				if outage.Blameless(err) {
					return err
				}
				if !yield(rec, err) {
					return errStopped
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(record.Located[K, V]{}, err)
		}
	}
}

func (t Topic[K, V]) visit(ctx context.Context, read func(context.Context, []wire.TopicPartition, visitor) error, visit func(context.Context, wire.TopicPartition, []wire.Record) error) error {
	ctx, release, err := t.begin(ctx)
	if err != nil {
		return err
	}
	defer release()
	info, err := t.client.kafka.Identify(ctx, t.name)
	if err != nil {
		return err
	}
	partitions := make([]wire.TopicPartition, info.Partitions)
	for p := range info.Partitions {
		partitions[p] = wire.TopicPartition{Topic: t.name, Partition: p}
	}
	return read(ctx, partitions, func(tp wire.TopicPartition, records []wire.Record) error { return visit(ctx, tp, records) })
}

func (t Topic[K, V]) decode(tp wire.TopicPartition, raw *wire.Record) (record.Located[K, V], error) {
	placed := record.Located[K, V]{Partition: tp.Partition, Offset: raw.Offset}
	rec, err := t.serdes.Decode(t.name, raw)
	if err != nil {
		return placed, fmt.Errorf("%v offset %d: %w", tp, raw.Offset, err)
	}
	placed.Record = rec
	return placed, nil
}

func (c *Client) readToEnd(ctx context.Context, partitions []wire.TopicPartition, visit visitor) error {
	for _, tp := range partitions {
		if err := c.kafka.Read(ctx, tp, func(records []wire.Record) error { return visit(tp, records) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) follow(ctx context.Context, partitions []wire.TopicPartition, visit visitor) error {
	fetcher := c.kafka.NewFetcher(kafka.FetcherConfig{Bytes: bufferBytes})
	defer fetcher.Close()
	wake := make(chan struct{}, 1)
	feeds := make([]kafka.Feed, len(partitions))
	for i, tp := range partitions {
		extent, err := c.kafka.Extent(ctx, tp)
		if err != nil {
			return err
		}
		feeds[i] = fetcher.Open(tp, extent.Start, wake)
	}

	for ctx.Err() == nil {
		idle := true
		for i, feed := range feeds {
			fetched, ok, err := feed.Take(kafka.Handful)
			if ok {
				idle, err = false, visit(partitions[i], fetched.Records)
			}
			if err != nil {
				return err
			}
		}
		if idle {
			select {
			case <-wake:
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}
