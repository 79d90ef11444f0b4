package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/wire"
)

// FetcherConfig configures a Fetcher.
type FetcherConfig struct {
	// Bytes is the memory for fetched records, shared evenly among the feeds. It
	// allows for readers that hold one fetch each. A batch is never split, so
	// large batches can exceed it.
	Bytes int
	// Now stamps wire.Fetched.AsOf. Nil is the wall clock.
	Now func() int64
}

// NewFetcher returns a Fetcher with no feeds.
func (c *Client) NewFetcher(cfg FetcherConfig) Fetcher {
	if cfg.Now == nil {
		cfg.Now = func() int64 { return time.Now().UnixMilli() }
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &fetcher{
		client: c, cfg: cfg, ctx: ctx, cancel: cancel, feeds: map[*feed]struct{}{},
		busy: map[fetchConn]bool{}, sessions: map[fetchConn]*fetchSession{},
	}
}

type fetcher struct {
	client   *Client
	cfg      FetcherConfig
	ctx      context.Context
	cancel   context.CancelFunc
	requests sync.WaitGroup

	mu    sync.Mutex
	feeds map[*feed]struct{}
	busy  map[fetchConn]bool
	// Each of the sessions belongs to the request in flight on its connection.
	sessions map[fetchConn]*fetchSession
}

// fetchConn names a connection that carries one fetch at a time. A broker has one for
// each mode, so that a feed with records waiting never sits out the long poll of those without.
type fetchConn struct {
	addr string
	mode fetchMode
	// leaderOnly asks in a version that the leader cannot answer with a redirect.
	leaderOnly bool
}

type fetchMode int

const (
	needsLeader fetchMode = iota // the leader must be looked up
	behind                       // records are waiting, so the broker answers at once
	caughtUp                     // long poll
	singleBatch                  // one batch of one partition, too large for a shared fetch
)

type feed struct {
	fetcher *fetcher
	tp      wire.TopicPartition
	wake    chan<- struct{}

	// Guarded by fetcher.mu.
	queue    []completedFetch
	queued   int
	err      error
	inFlight bool

	// Owned by the reader.
	current   completedFetch
	decodeErr error

	// failing lasts while its requests fail, and blocked while an open transaction hides the records that come next.
	failing, blocked stall.Wait

	// Owned by the request in flight, if there is one.
	cursor
}

func (f *fetcher) Open(tp wire.TopicPartition, from wire.Offset, wake chan<- struct{}) Feed {
	opened := &feed{fetcher: f, tp: tp, wake: wake, cursor: cursor{next: from.Next, epoch: from.Epoch}}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeds[opened] = struct{}{}
	f.dispatch()
	return opened
}

func (f *fetcher) Close() {
	f.mu.Lock()
	for fd := range f.feeds {
		fd.endWaits()
	}
	clear(f.feeds)
	f.mu.Unlock()
	f.cancel()
	f.requests.Wait()
}

// feedBytes is the memory for one fetch of one feed. A feed has at most three: one
// with its reader, one queued and one on its way.
func (f *fetcher) feedBytes() int {
	const least, most = 16 << 10, 4 << 20
	return min(max(f.cfg.Bytes/(3*max(len(f.feeds), 1)), least), most)
}

// dispatch starts a request on every free connection that has feeds with room. The caller holds mu.
func (f *fetcher) dispatch() {
	feedBytes := f.feedBytes()
	ready := map[fetchConn][]*feed{}
	type slot struct {
		fetchConn
		wire.TopicPartition
	}
	taken := map[slot]bool{} // a request can name a partition only once
	for fd := range f.feeds {
		if fd.inFlight || fd.err != nil {
			continue
		}
		if fd.queued >= feedBytes {
			if fd.mode == caughtUp {
				fd.mode = behind
			}
			continue
		}
		fc := fd.source()
		if f.busy[fc] || taken[slot{fc, fd.tp}] || (fc.mode == singleBatch && len(ready[fc]) > 0) {
			continue
		}
		fd.inFlight = true
		taken[slot{fc, fd.tp}] = true
		ready[fc] = append(ready[fc], fd)
	}
	for fc, feeds := range ready {
		f.busy[fc] = true
		if fc.mode == caughtUp && f.sessions[fc] == nil {
			f.sessions[fc] = &fetchSession{}
		}
		session := f.sessions[fc]
		f.requests.Go(func() {
			f.fetch(fc, session, feeds, feedBytes)
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.busy, fc)
			for _, fd := range feeds {
				fd.inFlight = false
				signal(fd.wake)
			}
			f.dispatch()
		})
	}
}

func (fd *feed) deliver(d completedFetch) {
	fd.fetcher.mu.Lock()
	defer fd.fetcher.mu.Unlock()
	if n := len(fd.queue); n > 0 && d.count == 0 {
		// A fetch without records only updates the last entry, so a stalled reader's queue stays short.
		fd.queue[n-1].Fetched = d.Fetched
	} else {
		fd.queue = append(fd.queue, d)
		fd.queued += d.size
	}
	// The rest is told when the request is done, or a reader of many feeds would look at them all several times.
	if d.count > 0 {
		signal(fd.wake)
	}
}

func (fd *feed) fail(err error) {
	fd.fetcher.mu.Lock()
	defer fd.fetcher.mu.Unlock()
	fd.err = err
	fd.endWaits()
	signal(fd.wake)
}

func (fd *feed) Take(limit int) (fetched wire.Fetched, ok bool, err error) {
	if fd.decodeErr != nil {
		return fetched, false, fd.decodeErr
	}
	if fd.current.count == 0 {
		fd.current, ok, err = fd.dequeue()
		if !ok {
			return fetched, false, err
		}
	}
	fetched, fd.decodeErr = fd.current.take(limit)
	return fetched, fd.decodeErr == nil, fd.decodeErr
}

func (fd *feed) dequeue() (completedFetch, bool, error) {
	f := fd.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(fd.queue) == 0 {
		return completedFetch{}, false, fd.err
	}
	d := fd.queue[0]
	fd.queue[0] = completedFetch{}
	fd.queue = fd.queue[1:]
	fd.queued -= d.size
	if !fd.inFlight && d.count > 0 {
		f.dispatch()
	}
	return d, true, nil
}

func (fd *feed) Close() {
	fd.fetcher.mu.Lock()
	defer fd.fetcher.mu.Unlock()
	delete(fd.fetcher.feeds, fd)
	fd.endWaits()
}

// MaxPollRecords is a number of records to Take that stays in the CPU cache.
const MaxPollRecords = 1024

// Await waits for the feed's next records. wake is the channel it was opened with.
func Await(ctx context.Context, feed Feed, wake <-chan struct{}) (wire.Fetched, error) {
	for ctx.Err() == nil {
		if fetched, ok, err := feed.Take(MaxPollRecords); ok || err != nil {
			return fetched, err
		}
		select {
		case <-wake:
		case <-ctx.Done():
		}
	}
	return wire.Fetched{}, context.Cause(ctx)
}
