package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/internal/wire"
)

const (
	preferredBatchBytes = 512 << 10
	maxRoundBytes       = 8 << 20
)

// sender writes queued records in rounds of at most one batch per partition. A
// round ends only when all its batches are acknowledged, so retries cannot reorder.
type sender struct {
	txn      *transaction
	client   *Client
	queues   map[wire.TopicPartition]*queue
	waiting  []*queue
	maxBatch map[string]int
	ends     map[wire.TopicPartition]int64
}

type queue struct {
	tp       wire.TopicPartition
	runs     [][]wire.Record
	sequence int32
}

// flight is a batch on its way to a partition.
type flight struct {
	tp    wire.TopicPartition
	batch *sealedBatch
	end   int64
	err   error
}

func newSender(txn *transaction) *sender {
	return &sender{
		txn: txn, client: txn.client,
		queues: map[wire.TopicPartition]*queue{}, maxBatch: map[string]int{}, ends: map[wire.TopicPartition]int64{},
	}
}

func (s *sender) enqueue(batches []wire.Batch) {
	for _, batch := range batches {
		q := s.queues[batch.TopicPartition]
		if q == nil {
			q = &queue{tp: batch.TopicPartition}
			s.queues[q.tp] = q
		}
		if len(q.runs) == 0 {
			s.waiting = append(s.waiting, q)
		}
		q.runs = append(q.runs, batch.Records)
	}
}

func (s *sender) pending() bool { return len(s.waiting) > 0 }

func (s *sender) takeEnds() map[wire.TopicPartition]int64 {
	ends := s.ends
	s.ends = map[wire.TopicPartition]int64{}
	return ends
}

// round sends the next batch of the waiting partitions and returns their size.
func (s *sender) round(ctx context.Context) (size int, err error) {
	var (
		flights []*flight
		tps     []wire.TopicPartition
	)
	for turns := len(s.waiting); turns > 0 && size < maxRoundBytes; turns-- {
		q := s.waiting[0]
		batch, err := s.seal(ctx, q)
		if err != nil {
			return 0, err
		}
		if s.waiting = s.waiting[1:]; len(q.runs) > 0 {
			s.waiting = append(s.waiting, q)
		}
		flights, tps, size = append(flights, &flight{tp: q.tp, batch: batch}), append(tps, q.tp), size+batch.size
	}
	if err := s.txn.include(ctx, tps); err != nil {
		return 0, err
	}
	return size, s.client.retry(ctx, "producing", func() error {
		s.send(ctx, flights)
		var worst error
		flights = slices.DeleteFunc(flights, func(f *flight) bool {
			if f.err != nil {
				s.client.forget(f.tp.Topic)
				worst = worse(worst, fmt.Errorf("%v: %w", f.tp, f.err))
				return false
			}
			s.ends[f.tp] = f.end
			f.batch.release()
			return true
		})
		return worst
	})
}

// seal takes a queue's next batch and gives it its sequence number.
func (s *sender) seal(ctx context.Context, q *queue) (*sealedBatch, error) {
	limit, known := s.maxBatch[q.tp.Topic]
	if !known {
		topic, err := s.client.Describe(ctx, q.tp.Topic)
		if err != nil {
			return nil, err
		}
		limit = topic.MaxBatchBytes
		s.maxBatch[q.tp.Topic] = limit
	}
	// Compression can enlarge a batch a little, so one near the limit goes without.
	roomy := limit - limit/16 - 2*wire.BatchFraming
	batch, err := sealBatch(&q.runs, min(roomy, preferredBatchBytes))
	if err != nil {
		return nil, fmt.Errorf("producing to %v: %w", q.tp, err)
	}
	if settings := s.client.pool.conf.Producer; batch.size <= roomy {
		batch.Codec, batch.CompressionLevel = settings.Compression, settings.CompressionLevel
	}
	batch.ProducerID, batch.ProducerEpoch, batch.IsTransactional = s.txn.id, s.txn.epoch, s.txn.name != ""
	batch.FirstSequence = q.sequence
	q.sequence = (q.sequence + int32(len(batch.Records))) & math.MaxInt32
	return batch, nil
}

// send makes one attempt at each flight, on all their leaders at once.
func (s *sender) send(ctx context.Context, flights []*flight) {
	byLeader := map[string][]*flight{}
	for _, f := range flights {
		var l leader
		if l, _, f.err = s.client.locate(ctx, f.tp); f.err == nil {
			byLeader[l.addr] = append(byLeader[l.addr], f)
		}
	}
	var requests sync.WaitGroup
	for addr, flights := range byLeader {
		requests.Go(func() { s.sendTo(ctx, addr, flights) })
	}
	requests.Wait()
}

func (s *sender) sendTo(ctx context.Context, addr string, flights []*flight) {
	request := &sarama.ProduceRequest{
		Version: 8, TransactionalID: optional(s.txn.name),
		RequiredAcks: sarama.WaitForAll, Timeout: int32(s.client.brokerPatience().Milliseconds()),
	}
	for _, f := range flights {
		request.AddBatch(f.tp.Topic, f.tp.Partition, &f.batch.RecordBatch)
	}
	response, err := s.client.pool.exchange(ctx, addr, 0, func(b *sarama.Broker) (*sarama.ProduceResponse, error) {
		return b.Produce(request)
	})
	for _, f := range flights {
		if f.err = err; err != nil {
			continue
		}
		block := response.GetBlock(f.tp.Topic, f.tp.Partition)
		if block == nil {
			f.err = errIncomplete
			continue
		}
		f.end = block.Offset + int64(len(f.batch.Records))
		f.err = access{operation: "Write", topic: f.tp.Topic, transactionalID: s.txn.name}.explain(block.Err, block.ErrorMessage)
		if errors.Is(f.err, sarama.ErrMessageSizeTooLarge) {
			f.err = fmt.Errorf("a batch of up to %d bytes is over the topic's max.message.bytes: %w", f.batch.size, f.err)
		}
	}
}

// optional maps the empty string to Kafka's null.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
