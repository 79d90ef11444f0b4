package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/internal/stall"
)

// retry repeats attempt while it fails transiently. doing names the operation in errors and logs.
func (c *Client) retry(ctx context.Context, doing string, attempt func() error) error {
	const longestPause = 250 * time.Millisecond
	var (
		last      error
		patience  patience
		warnTimer warnTimer
		failing   stall.Wait
	)
	defer failing.End()
	// The first pauses are short because back-to-back transactions routinely meet CONCURRENT_TRANSACTIONS.
	for pause := time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		began := time.Now()
		err := attempt()
		if err == nil {
			return nil
		}
		if err = patience.judge(err); !isTransient(err) {
			return fmt.Errorf("%s: %w", doing, err)
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !isUnanswered(err) {
			began = time.Now() // the attempt may rightly have taken long, as a join does
		}
		c.noteFailure(&failing, began, doing, last)
		if !sleep(ctx, pause) {
			return fmt.Errorf("%s: %w (last failure: %s)", doing, context.Cause(ctx), last.Error())
		}
		if warnTimer.due() {
			c.log.Warn("still trying to reach Kafka", "doing", doing, "error", err)
		}
	}
}

// patience bounds the retries of UNKNOWN_SERVER_ERROR. The protocol has that as
// final, but brokers also give it for a moment as they shut down. Its zero value is ready.
type patience struct{ since time.Time }

// judge returns err, or a final error in its place.
func (p *patience) judge(err error) error {
	const longest = 2 * time.Second
	switch {
	case !errors.Is(err, sarama.ErrUnknown):
		p.since = time.Time{}
	case p.since.IsZero():
		p.since = time.Now()
	case time.Since(p.since) > longest:
		return fmt.Errorf("%w: the broker's log has the cause", sarama.ErrUnknown)
	}
	return err
}

// warnTimer rate-limits warnings about a failure that lasts. Its zero value is ready.
type warnTimer struct{ next time.Time }

func (w *warnTimer) due() bool {
	const first, again = 5 * time.Second, 30 * time.Second
	now := time.Now()
	if w.next.IsZero() {
		w.next = now.Add(first)
	}
	if now.Before(w.next) {
		return false
	}
	w.next = now.Add(again)
	return true
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
