// Package topic is a small typed Kafka client, to feed a topology and to read
// its results. It writes each record to the partition that a topology's sink
// would choose, and reads only committed records.
//
// While the cluster is unavailable, calls keep trying until their context ends.
// Their errors may match those of package cluster.
package topic

import (
	"context"
	"errors"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/kafka"
)

var errClosed = errors.New("the topic client is closed")

// bufferBytes bounds the records in flight for a client's writes, and for each read.
const bufferBytes = 16 << 20

// Config says which cluster to reach, and how.
type Config struct {
	// Brokers are bootstrap addresses, each as host:port.
	Brokers []string
	// Connection holds TLS, SASL and compression settings.
	Connection cluster.Connection
}

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	kafka *kafka.Client
	// closed ends on Close, and takes calls in progress with it.
	closed context.Context
	close  context.CancelFunc
	// writer holds the client's one writer. A write takes it out, so writes take turns.
	writer chan *writer
}

// Connect returns a client once a broker has answered. It fails if none does
// within the connection's timeout.
func Connect(ctx context.Context, cfg Config) (*Client, error) {
	connection, err := kafka.Dial(ctx, kafka.Config{Brokers: cfg.Brokers, Connection: cfg.Connection})
	if err != nil {
		return nil, err
	}
	c := &Client{kafka: connection, writer: make(chan *writer, 1)}
	c.closed, c.close = context.WithCancel(context.Background())
	c.writer <- &writer{}
	return c, nil
}

// Close ends the calls in progress and releases the client's connections.
func (c *Client) Close() {
	c.close()
	w := <-c.writer
	w.reset(c.closed)
	c.writer <- w
	c.kafka.Close()
}

// bind returns a context that also ends when the client is closed.
func (c *Client) bind(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.closed, func() { cancel(errClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
