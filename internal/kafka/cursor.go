package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/internal/wire"
)

const (
	fetchRetryPause = 50 * time.Millisecond
	leastFetchBytes = 1 << 10
)

// cursor is where a feed reads next, and how.
type cursor struct {
	next int64
	// epoch is that of the last leader whose log was known to reach next.
	epoch   wire.Epoch
	mode    fetchMode
	leader  leader
	topicID wire.TopicID
	// fetchBytes is the partition's max bytes, adapted so that the decompressed records fill the feed's memory.
	fetchBytes int
	redirect   redirect
	// shunsFollowersUntil is zero unless a follower has failed lately.
	shunsFollowersUntil time.Time
	// throttledSince is when the fetches began to be emptied by a quota, if the last one was.
	throttledSince time.Time
	// failure is why the leader must be looked up again.
	failure   error
	patience  patience
	warnTimer warnTimer
	// askedAt is when the last request began.
	askedAt time.Time
}

// findLeaders looks up the feeds' leaders, with fresh metadata for those that failed.
func (f *fetcher) findLeaders(feeds []*feed) {
	failed := map[string]bool{}
	for _, fd := range feeds {
		if fd.failure != nil {
			failed[fd.tp.Topic] = true
		}
	}
	if len(failed) > 0 && !sleep(f.ctx, fetchRetryPause) {
		return
	}
	for topic := range failed {
		f.client.forget(topic)
	}
	probes := map[string][]*probe{}
	probed := map[*probe]*feed{}
	for _, fd := range feeds {
		l, id, err := f.client.locate(f.ctx, fd.tp)
		if err == nil && fd.topicID != (wire.TopicID{}) && fd.topicID != id {
			err = ErrRecreated
		}
		if fd.onError(err); err != nil {
			continue
		}
		fd.leader, fd.topicID, fd.mode = l, id, behind
		if p := (&probe{tp: fd.tp, at: wire.Offset{Next: fd.next, Epoch: fd.epoch}, leader: l}); p.isNeeded() {
			probes[l.addr] = append(probes[l.addr], p)
			probed[p] = fd
		}
	}
	for addr, ofLeader := range probes {
		f.client.sendProbes(f.ctx, addr, ofLeader)
	}
	for p, fd := range probed {
		if p.err == nil && p.surviving < fd.next {
			p.err = fmt.Errorf("%w: the log was cut back to offset %d, as by an unclean leader election", ErrOutOfRange, p.surviving)
		}
		fd.onError(p.err)
	}
}

// onError ends the feed or, if err is retriable, has its leader looked up again. It ignores nil.
func (fd *feed) onError(err error) {
	if err == nil {
		return
	}
	// Only the leader can say that a feed must end: a follower may merely lack its offset.
	if fd.redirect.addr != "" {
		if !errors.Is(err, sarama.ErrFencedLeaderEpoch) && !errors.Is(err, sarama.ErrOffsetNotAvailable) {
			fd.shunFollowers()
		}
		fd.redirect = redirect{}
		err = transient{err}
	}
	if err = fd.patience.judge(err); !isTransient(err) {
		fd.fail(fmt.Errorf("reading %v at offset %d: %w", fd.tp, fd.next, err))
		return
	}
	fd.noteFailure(err)
	fd.failure = err
	fd.leader = leader{}
	fd.mode = needsLeader
	fd.warn("still trying to reach Kafka", "error", err)
}

func (fd *feed) warn(message string, args ...any) {
	if fd.warnTimer.due() {
		fd.fetcher.client.log.With("doing", "reading "+fd.tp.String()).Warn(message, args...)
	}
}

// onThrottle follows a fetch that the broker emptied because it was over the quota (KIP-219), and so says nothing of the log.
func (fd *feed) onThrottle() {
	fd.failing.End()
	fd.fetchBytes = max(fd.fetchBytes/2, leastFetchBytes) // a smaller one fits the quota sooner
	if fd.throttledSince.IsZero() {
		fd.throttledSince = time.Now()
	}
	if lasted := time.Since(fd.throttledSince); lasted > longThrottle {
		fd.warn("the brokers' quota lets no fetch through: raise consumer_byte_rate to over a tenth of the largest batch", "for", lasted.Round(time.Second))
	}
}

func (fd *feed) onResponse(block *kmsg.FetchResponseTopicPartition, asOf int64, feedBytes int) error {
	code := sarama.KError(block.ErrorCode)
	if code == sarama.ErrOffsetOutOfRange {
		return ErrOutOfRange
	}
	if err := (access{operation: "Read", topic: fd.tp.Topic}).check(code); err != nil {
		return err
	}
	if redirected, err := fd.followRedirect(block, asOf); redirected {
		return err
	}
	fetched, err := parsePartition(block, fd.next, feedBytes)
	if err != nil {
		return err
	}
	fetched.TopicPartition, fetched.Epoch, fetched.AsOf = fd.tp, fd.leader.epoch, asOf
	if fd.mode == singleBatch && fetched.Next == fd.next && fd.next < fetched.Stable {
		fd.onWithheld(fetched.Stable)
	} else {
		fd.warnTimer = warnTimer{}
		fd.failing.End()
	}
	fd.noteTransaction(&fetched.Fetched)
	fd.adapt(&fetched, feedBytes)
	fd.afterFetch(&fetched.Fetched)
	fd.next, fd.epoch = fetched.Next, fetched.Epoch
	fd.failure, fd.patience, fd.throttledSince = nil, patience{}, time.Time{}
	fd.deliver(fetched)
	return nil
}

var errWithheld = errors.New("the broker returns no records from before the log's end: if compaction has removed them all, write any record to the partition")

// onWithheld follows a fetch that had room for any batch, and brought none from below the last stable offset.
// That proves no gap: a broker also answers so when its remote storage is slow (KIP-405).
func (fd *feed) onWithheld(stable int64) {
	fd.warn(errWithheld.Error(), "offset", fd.next, "end", stable)
	fd.noteFailure(errWithheld)
	sleep(fd.fetcher.ctx, fetchRetryPause)
}

// adapt chooses the mode and the size of the next fetch.
func (c *cursor) adapt(fetched *completedFetch, feedBytes int) {
	switch {
	case fetched.Next >= fetched.Stable:
		c.mode = caughtUp
	case fetched.Next == c.next, c.mode == singleBatch && fetched.size > c.fetchBytes:
		c.mode = singleBatch
	default:
		c.mode = behind
	}
	if size := fetched.size; size > feedBytes {
		c.fetchBytes = max(int(int64(c.fetchBytes)*int64(feedBytes)/int64(size)), leastFetchBytes)
	} else if size < feedBytes/2 && c.mode != caughtUp {
		c.fetchBytes = min(c.fetchBytes*2, feedBytes)
	}
}
