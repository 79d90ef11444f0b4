package kafka

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/freshet-go/freshet/cluster"
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	pool  *pool
	seeds []string
	rack  string
	log   *slog.Logger
	// compressor is nil if batches are not compressed.
	compressor  kgo.Compressor
	quota       *quota
	requestSize requestSize
	// strayOffsets lasts while an unanswered TxnOffsetCommit of the protocol before KIP-890 may still arrive.
	strayOffsets throttle
	// refusedSettings has the names of those that have been warned of.
	refusedSettings sync.Map
	// life ends with Close, which then waits for the background requests.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	mu             sync.Mutex
	brokers        map[int32]string
	controller     int32
	topics         map[string]topicLayout
	coordinators   map[coordinatorKey]string
	lookupSlots    map[string]chan struct{}
	fetchThrottles map[string]*throttle
	descriptions   map[string]description
	// describing has the topics with a request in the background.
	describing map[string]bool
	forgotAt   time.Time
}

var _ Admin = (*Client)(nil)

// Dial makes the first contact with the cluster, within the connection's timeout.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	conf, err := cfg.sarama()
	if err != nil {
		return nil, err
	}
	c := &Client{
		pool:           &pool{conf: conf, stalls: cfg.Stalls, idle: map[route][]*conn{}, failedAt: map[string]time.Time{}},
		seeds:          slices.Clone(cfg.Brokers),
		rack:           cfg.Connection.Rack,
		log:            cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		topics:         map[string]topicLayout{},
		coordinators:   map[coordinatorKey]string{},
		lookupSlots:    map[string]chan struct{}{},
		fetchThrottles: map[string]*throttle{},
		descriptions:   map[string]description{},
		describing:     map[string]bool{},
		quota:          newQuota(),
	}
	if c.compressor, err = kgo.DefaultCompressor(codecs[cfg.Connection.Compression]); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	context.AfterFunc(c.life, cfg.Stalls.Watch(c.pool.throttling.probe))
	limit := conf.Net.DialTimeout
	timed, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v", cluster.ErrUnreachable, limit))
	defer cancel()
	err = c.retry(timed, "connecting to "+strings.Join(cfg.Brokers, ", "), func() error {
		// A seed that never answers must leave time for the others.
		attempt, cancel := context.WithTimeout(timed, limit/time.Duration(min(len(c.seeds), 3)))
		defer cancel()
		addr := c.addresses()[0]
		_, err := c.metadata(attempt, addr, nil)
		if err != nil {
			c.pool.markFailed(addr)
		}
		return err
	})
	if err == nil && cfg.Connection.Compression == cluster.Zstd {
		err = c.Require(timed, zstd)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the idle connections, and the others as their requests end.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.background.Wait()
	c.pool.close()
}

// lookup is roundTrip for metadata and admin requests, of which only a few go to a
// broker at a time: a thousand tasks starting at once must not open a thousand connections.
func (c *Client) lookup[R any](ctx context.Context, addr string, request request[R]) (R, error) {
	const concurrentLookups = 4
	c.mu.Lock()
	slots := c.lookupSlots[addr]
	if slots == nil {
		slots = make(chan struct{}, concurrentLookups)
		c.lookupSlots[addr] = slots
	}
	c.mu.Unlock()
	queued := time.Now()
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
	}
	if c.pool.failedSince(addr, queued) {
		var none R
		return none, transient{fmt.Errorf("broker %s has just failed", addr)}
	}
	return c.pool.roundTrip(ctx, addr, 0, request)
}
