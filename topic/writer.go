package topic

import (
	"context"
	"fmt"

	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
)

// writer keeps one producer from write to write, since the brokers remember
// every producer for a day.
type writer struct {
	producer kafka.Producer
	// written are the topics whose sequence numbers the producer is counting.
	written map[string]wire.TopicID
}

// send writes one topic's batches and waits until they are acknowledged.
func (c *Client) send(ctx context.Context, id wire.TopicID, batches []wire.Batch) error {
	var w *writer
	select {
	case w = <-c.writer:
		defer func() { c.writer <- w }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	topic := batches[0].Topic
	if earlier, known := w.written[topic]; known && earlier != id {
		w.reset(ctx) // The topic was created again, and counts from the start.
	}
	if w.producer == nil {
		producer, err := c.kafka.NewProducer(ctx, kafka.ProducerConfig{Bytes: bufferBytes})
		if err != nil {
			return err
		}
		*w = writer{producer, map[string]wire.TopicID{}}
	}
	w.written[topic] = id

	err := w.producer.Send(ctx, batches)
	if err == nil {
		err = w.producer.Flush(ctx)
	}
	if err != nil {
		w.reset(ctx) // It may still hold records, which must not go out with the next write.
		return fmt.Errorf("%w (some of the records may have been written)", err)
	}
	return nil
}

func (w *writer) reset(ctx context.Context) {
	if w.producer != nil {
		w.producer.Close(ctx)
	}
	*w = writer{}
}
