package upgrade

import (
	"context"
	"errors"
	"iter"

	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/wire"
)

// survey asks a cluster each thing once. After its first error it answers as if nothing existed, so callers check err once.
type survey struct {
	ctx     context.Context
	cluster Cluster
	ledger  *Follower
	offsets map[wire.TopicPartition]wire.Offset
	topics  map[string]wire.TopicInfo
	extents map[wire.TopicPartition]wire.Extent
	err     error
}

// newSurvey reads the offsets after the ledger, so that they are never behind it unless someone has moved them.
func newSurvey(ctx context.Context, c Cluster, f *Follower) *survey {
	s := &survey{ctx: ctx, cluster: c, ledger: f, topics: map[string]wire.TopicInfo{}, extents: map[wire.TopicPartition]wire.Extent{}}
	s.offsets, s.err = c.Offsets(ctx)
	return s
}

func (s *survey) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *survey) topic(name string) wire.TopicInfo {
	info, asked := s.topics[name]
	if !asked && s.err == nil {
		info, s.err = s.cluster.Topic(s.ctx, name)
		s.topics[name] = info
	}
	return info
}

func (s *survey) exists(topic string) bool { return s.topic(topic).Partitions > 0 }

// remains is exists for a topic that the topology does not use, and so may have no right to.
func (s *survey) remains(topic string) bool {
	if s.err != nil {
		return false
	}
	exists := s.exists(topic)
	if errors.Is(s.err, ErrHidden) {
		s.err = nil
		delete(s.topics, topic)
	}
	return exists
}

func (s *survey) partitions(topic string) iter.Seq[wire.TopicPartition] {
	return func(yield func(wire.TopicPartition) bool) {
		for partition := range s.topic(topic).Partitions {
			if s.err != nil || !yield(wire.TopicPartition{Topic: topic, Partition: partition}) {
				return
			}
		}
	}
}

func (s *survey) extent(tp wire.TopicPartition) wire.Extent {
	log, asked := s.extents[tp]
	if !asked && s.err == nil {
		log, s.err = s.cluster.Extent(s.ctx, tp)
		s.extents[tp] = log
	}
	return log
}

// isBlank reports whether nothing has ever been written to a topic.
func (s *survey) isBlank(topic string) bool {
	for tp := range s.partitions(topic) {
		if s.extent(tp).High > 0 {
			return false
		}
	}
	return true
}

// read yields a partition's records from one offset up to another.
func (s *survey) read(tp wire.TopicPartition, from, to int64) iter.Seq[*wire.Record] {
	return func(yield func(*wire.Record) bool) {
		for rec, err := range records(s.ctx, s.cluster, tp, from, to) {
			if s.fail(err); s.err != nil || !yield(rec) {
				return
			}
		}
	}
}

// sample yields the first records of a topic's first partitions, from the offsets that from gives.
func (s *survey) sample(topic string, from func(wire.TopicPartition) int64) iter.Seq2[int32, *wire.Record] {
	return func(yield func(int32, *wire.Record) bool) {
		for tp := range s.partitions(topic) {
			if tp.Partition == samplePartitions {
				return
			}
			count := 0
			for rec := range s.read(tp, from(tp), s.extent(tp).High) {
				if !yield(tp.Partition, rec) {
					return
				}
				if count++; count == sampleRecords {
					break
				}
			}
		}
	}
}

func (s *survey) logStart(tp wire.TopicPartition) int64 { return s.extent(tp).Start }

// latest is where a sample of a partition's newest records begins.
func (s *survey) latest(tp wire.TopicPartition) int64 {
	return max(s.extent(tp).Start, s.extent(tp).High-sampleRecords)
}

// A sample takes so many records, of each of so many partitions.
const sampleRecords, samplePartitions = 1000, 32

// isLost reports whether a changelog is gone, or has been made anew with nothing in it.
func (s *survey) isLost(changelog string, was ledger.Store) bool {
	if !s.remains(changelog) {
		return true
	}
	sameCluster := s.ledger.Topology != nil && s.ledger.Topology.Ledger == s.ledger.Info.ID
	return sameCluster && s.topic(changelog).ID != was.Changelog && s.isBlank(changelog)
}

func (u *Upgrade) changelogOf(store string) string {
	return operator.ChangelogTopic(u.Application, store)
}

// holder returns the topic that now holds what is to be in another.
func (u *Upgrade) holder(topic string) string {
	if former, moves := u.holders[topic]; moves {
		return former
	}
	return topic
}
