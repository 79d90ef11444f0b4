package kafka

import (
	"bytes"
	"errors"
	"math"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/internal/wire"
)

// maxResponseBytes keeps a response well below the size that is refused.
const maxResponseBytes = 32 << 20

// longPoll is how long a broker may wait for records. An empty answer costs something for each
// partition, so many are asked less often. A partition that catches up meanwhile waits as long to join them.
func longPoll(partitions int) time.Duration {
	const shortest, each, longest = 100 * time.Millisecond, time.Millisecond, time.Second
	return min(max(time.Duration(partitions)*each, shortest), longest)
}

// fetch makes one request for the feeds on a connection. session is nil unless that is for long polls.
func (f *fetcher) fetch(fc fetchConn, session *fetchSession, feeds []*feed, feedBytes int) {
	if fc.mode == needsLeader {
		markAsked(feeds)
		f.findLeaders(feeds)
		return
	}
	throttle := f.client.fetchThrottle(fc.addr)
	if throttle.wait(f.ctx) != nil {
		return
	}
	markAsked(feeds)
	asOf := f.cfg.Now()
	response, blocks, err := f.roundTrip(fc, session, wantsOf(fc.mode, feeds, feedBytes))
	if errors.Is(err, sarama.ErrFetchSessionIDNotFound) || errors.Is(err, sarama.ErrInvalidFetchSessionEpoch) {
		return // the next request starts another
	}
	if err == nil {
		throttle.extend(time.Duration(response.ThrottleMillis) * time.Millisecond)
	}
	for _, fd := range feeds {
		block := blocks[fd.tp]
		blank := block == nil || block.ErrorCode == 0 && len(block.RecordBatches) == 0
		switch {
		case err != nil:
			fd.onError(err)
		case blank && response.ThrottleMillis > 0:
			fd.onThrottle()
		case block != nil:
			fd.onError(fd.onResponse(block, asOf, feedBytes))
		}
	}
}

func markAsked(feeds []*feed) {
	now := time.Now()
	for _, fd := range feeds {
		fd.askedAt = now
	}
}

func wantsOf(mode fetchMode, feeds []*feed, feedBytes int) map[wire.TopicPartition]want {
	wants := make(map[wire.TopicPartition]want, len(feeds))
	for _, fd := range feeds {
		if fd.fetchBytes == 0 {
			fd.fetchBytes = feedBytes / 8
		}
		limit := min(fd.fetchBytes, maxResponseBytes/len(feeds))
		if mode == singleBatch {
			limit = 1 // a response's first batch comes whole, whatever the limit (KIP-74)
		}
		wants[fd.tp] = want{offset: fd.next, epoch: fd.leader.epoch, bytes: int32(limit)}
	}
	return wants
}

func (f *fetcher) roundTrip(fc fetchConn, session *fetchSession, wants map[wire.TopicPartition]want,
) (*kmsg.FetchResponse, map[wire.TopicPartition]*kmsg.FetchResponseTopicPartition, error) {
	// The limits are per partition: the embedded broker omits the aborted
	// transactions from a response that reaches the overall limit.
	message := kmsg.NewPtrFetchRequest()
	message.MinBytes, message.MaxBytes = 1, math.MaxInt32
	message.IsolationLevel = int8(sarama.ReadCommitted)
	message.Rack = f.client.rack
	wait := longPoll(len(wants))
	if session != nil {
		message.MaxWaitMillis = int32(wait.Milliseconds())
		wants = session.begin(message, wants)
	}
	message.Topics = fetchTopics(wants)
	request := viaKmsg[*kmsg.FetchResponse](recordsLane, message)
	if fc.leaderOnly {
		request.most = fetchWithRedirects - 1
	}
	response, err := f.client.pool.roundTrip(f.ctx, fc.addr, wait, request)
	if err == nil {
		err = access{}.check(sarama.KError(response.ErrorCode))
	}
	if err != nil {
		if session != nil {
			session.restart()
		}
		return nil, nil, err
	}
	blocks := partitionsOf(response)
	if session != nil {
		session.complete(response, blocks)
	}
	return response, blocks, nil
}

func fetchTopics(wants map[wire.TopicPartition]want) (topics []kmsg.FetchRequestTopic) {
	byTopic := map[string][]kmsg.FetchRequestTopicPartition{}
	for tp, wanted := range wants {
		block := kmsg.NewFetchRequestTopicPartition()
		block.Partition = tp.Partition
		block.CurrentLeaderEpoch = fromEpoch(wanted.epoch)
		block.FetchOffset = wanted.offset
		block.PartitionMaxBytes = wanted.bytes
		byTopic[tp.Topic] = append(byTopic[tp.Topic], block)
	}
	for topic, blocks := range byTopic {
		topics = append(topics, kmsg.FetchRequestTopic{Topic: topic, Partitions: blocks})
	}
	return topics
}

// partitionsOf indexes a response, and copies each small partition's bytes. Otherwise
// a few records that wait, as for a retry, would keep a whole response alive.
func partitionsOf(response *kmsg.FetchResponse) map[wire.TopicPartition]*kmsg.FetchResponseTopicPartition {
	blocks := map[wire.TopicPartition]*kmsg.FetchResponseTopicPartition{}
	total := 0
	for _, topic := range response.Topics {
		for i, block := range topic.Partitions {
			blocks[wire.TopicPartition{Topic: topic.Topic, Partition: block.Partition}] = &topic.Partitions[i]
			total += len(block.RecordBatches)
		}
	}
	for _, block := range blocks {
		if len(block.RecordBatches) < total/5 {
			block.RecordBatches = bytes.Clone(block.RecordBatches)
		}
	}
	return blocks
}
