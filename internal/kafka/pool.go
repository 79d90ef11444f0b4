package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/stall"
)

// pool lends each request a connection of its own, so that none waits behind a
// long poll and any can be interrupted by closing its socket.
type pool struct {
	conf       *sarama.Config
	stalls     *stall.Monitor
	throttling throttling

	mu       sync.Mutex
	idle     map[route][]*conn
	failedAt map[string]time.Time
	closed   bool
}

// route names the connections to a broker that serve one kind of request.
type route struct {
	addr string
	lane lane
}

// longestRequestThrottle is the most for which a broker on defaults mutes a connection under request_percentage.
const longestRequestThrottle = time.Second

// roundTrip runs one request on the broker at addr. The broker may hold it for wait.
func (p *pool) roundTrip[R any](ctx context.Context, addr string, wait time.Duration, r request[R]) (response R, err error) {
	err = p.withConn(ctx, route{addr, r.lane}, wait, func(c *conn) error {
		version, err := c.offer.choose(r.key, r.versions)
		if err != nil {
			return err
		}
		if response, err = r.send(c, version); err == nil {
			pause := throttleTime(response)
			c.muted.extend(pause)
			p.throttling.add(r.key, pause)
		}
		return err
	})
	return response, err
}

func (p *pool) withConn(ctx context.Context, to route, wait time.Duration, use func(*conn) error) error {
	if ctx.Err() != nil {
		return transient{context.Cause(ctx)}
	}
	c, err := p.acquire(to)
	if err != nil {
		return err
	}
	wait += c.muted.left()
	defer p.watchRequest(to.addr, wait)()
	limit := p.conf.Net.ReadTimeout + wait
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stopTimer := context.AfterFunc(timed, c.close)
	err = c.ready(to.lane)
	wasReady := err == nil
	if wasReady {
		err = use(c)
	}
	intact := stopTimer()
	unsupported := errors.Is(err, cluster.ErrUnsupported)
	if intact && (err == nil || unsupported) {
		p.release(to, c)
	} else {
		c.close()
	}
	switch {
	case err == nil:
		return nil
	case unsupported:
		return fmt.Errorf("broker %s: %w", to.addr, err)
	case ctx.Err() != nil:
		err = transient{errors.New("it has not answered")}
	case !intact:
		err = transient{fmt.Errorf("no answer within %v", limit)}
	case wasReady && errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		err = transient{errors.New("it refused to renew a login")} // only a new connection shows whether the credentials are wrong
	default:
		err = connectionError(p.conf, err)
	}
	if ctx.Err() == nil {
		p.markFailed(to.addr)
	}
	err = fmt.Errorf("broker %s: %w", to.addr, err)
	if wasReady {
		return unanswered{err}
	}
	return err
}

func (p *pool) acquire(to route) (*conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, sarama.ErrClosedClient
	}
	p.closeRetired(to)
	if c := p.takeIdle(to, 0); c != nil {
		return c, nil
	}
	// A new connection would evade a quota on requests, and its pauses are short. Requests with records have waited already.
	if to.lane != recordsLane {
		if c := p.takeIdle(to, longestRequestThrottle); c != nil {
			return c, nil
		}
	}
	return newConn(to.addr, p.conf)
}

func (p *pool) closeRetired(to route) {
	p.idle[to] = slices.DeleteFunc(p.idle[to], func(c *conn) bool {
		retired := c.isRetired()
		if retired {
			c.close()
		}
		return retired
	})
}

// takeIdle returns the most recently used connection that is muted for no longer than given, or nil.
func (p *pool) takeIdle(to route, muted time.Duration) *conn {
	for i, c := range slices.Backward(p.idle[to]) {
		if c.muted.left() <= muted {
			p.idle[to] = slices.Delete(p.idle[to], i, i+1)
			return c
		}
	}
	return nil
}

func (p *pool) release(to route, c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	c.usedAt = time.Now()
	p.idle[to] = append(p.idle[to], c)
}

// markFailed drops a broker's idle connections, which are likely as dead as the one that failed.
func (p *pool) markFailed(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failedAt[addr] = time.Now()
	for to, idle := range p.idle {
		if to.addr != addr {
			continue
		}
		for _, c := range idle {
			c.close()
		}
		delete(p.idle, to)
	}
}

func (p *pool) failedSince(addr string, t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failedAt[addr].After(t)
}

// byHealth orders brokers so that the one that failed last comes last.
func (p *pool) byHealth(a, b string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failedAt[a].Compare(p.failedAt[b])
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, idle := range p.idle {
		for _, c := range idle {
			c.close()
		}
	}
	clear(p.idle)
}
