package kafka

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/wire"
)

// errOtherMembers marks a group that this client can join only once its members have been replaced.
var errOtherMembers = errors.New("waiting for members of another kind, such as Kafka Streams, to leave the group")

// noteFailure says that what began at a time has failed, and will be tried again.
func (c *Client) noteFailure(wait *stall.Wait, began time.Time, doing string, err error) {
	cause := stall.Kafka
	if errors.Is(err, errOtherMembers) {
		cause = stall.Rollout
	}
	wait.Note(c.pool.stalls, cause, began, doing+": "+err.Error())
}

// watchRequest covers a broker that takes requests and answers none, for which no retry begins until the timeout.
func (p *pool) watchRequest(addr string, allowed time.Duration) (end func()) {
	due := time.Now().Add(allowed)
	return p.stalls.Watch(func() stall.Stall {
		return stall.Stall{Cause: stall.Kafka, For: time.Since(due), Message: "broker " + addr + " does not answer"}
	})
}

// throttling is a run of pauses that the brokers have asked for, under any quota.
type throttling struct {
	mu           sync.Mutex
	since, until time.Time
	last         kmsg.Key
}

// throttlingBreak is the time with no pause that ends a run.
const throttlingBreak = 2 * time.Second

func (t *throttling) add(request kmsg.Key, pause time.Duration) {
	if pause <= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.until) > throttlingBreak {
		t.since = now
	}
	if until := now.Add(pause); until.After(t.until) {
		t.until, t.last = until, request
	}
}

func (t *throttling) probe() stall.Stall {
	t.mu.Lock()
	defer t.mu.Unlock()
	past := max(time.Since(t.until), 0)
	if past > throttlingBreak {
		return stall.Stall{}
	}
	quota := "request_percentage"
	switch t.last {
	case kmsg.Produce:
		quota = "producer_byte_rate"
	case kmsg.Fetch:
		quota = "consumer_byte_rate"
	}
	message := fmt.Sprintf("the brokers keep throttling this client's %s requests: check its quotas, %s first", t.last.Name(), quota)
	return stall.Stall{Cause: stall.Quota, For: time.Since(t.since) - past, Message: message}
}

// noteFailure says that the feed's last request has failed.
func (fd *feed) noteFailure(err error) {
	f := fd.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, isOpen := f.feeds[fd]; isOpen { // nothing would end the wait of a closed one
		f.client.noteFailure(&fd.failing, fd.askedAt, "reading "+fd.tp.String(), err)
	}
}

// noteTransaction comes before the feed moves on to a fetch's end.
func (fd *feed) noteTransaction(fetched *wire.Fetched) {
	if fetched.Next > fd.next || fetched.Next < fetched.Stable || fetched.Stable >= fetched.High {
		fd.blocked.End()
		return
	}
	f := fd.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, isOpen := f.feeds[fd]; isOpen {
		fd.blocked.Note(f.client.pool.stalls, stall.Kafka, time.Now(),
			fmt.Sprintf("%v cannot be read past offset %d until its producer's open transaction ends or times out", fd.tp, fetched.Stable))
	}
}

func (fd *feed) endWaits() {
	fd.failing.End()
	fd.blocked.End()
}
