// Package status reads what Kafka knows of an application, with no topology at hand.
// Its types' JSON is what "freshet status -json" prints, so it may only gain members.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/admin/manifest"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Status is an application at one time.
type Status struct {
	Application string `json:"application"`
	// State is "running", "rebalancing", "stopped" or "static".
	State string `json:"state"`
	// Lag is nil if nothing says which topics it reads.
	Lag     *int64   `json:"lag,omitempty"`
	Members []Member `json:"members"`
	// Inputs are in the order of their lags, the greatest first.
	Inputs []Input `json:"inputs"`
	Stores []Store `json:"stores"`
}

// Input is a partition that the application reads.
type Input struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Task      string `json:"task,omitempty"`
	Member    string `json:"member,omitempty"`
	// Committed is nil before the first commit.
	Committed *int64    `json:"committed,omitempty"`
	End       int64     `json:"end"`
	Lag       int64     `json:"lag"`
	EventTime time.Time `json:"eventTime,omitzero"`
}

// Store is a store's changelog.
type Store struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	// Offsets counts those that compaction has removed too.
	Offsets int64 `json:"offsets"`
	// Bytes is that of one replica, or nil if the cluster does not tell.
	Bytes *int64 `json:"bytes,omitempty"`
}

// Read fails for an application of which Kafka has nothing.
func Read(ctx context.Context, client *kafka.Client, application string) (*Status, error) {
	s := &Status{Application: application}
	offsets, err := client.AllCommitted(ctx, application, false)
	if err != nil {
		return nil, err
	}
	known, err := withSiblings(ctx, client, offsets)
	if err != nil {
		return nil, err
	}
	inputs, err := s.readMembers(ctx, client, known)
	if err != nil {
		return nil, err
	}
	if err := s.readInputs(ctx, client, inputs, offsets); err != nil {
		return nil, err
	}
	own, err := manifest.Read(ctx, client, application)
	if err != nil {
		return nil, err
	}
	if len(s.Members)+len(offsets)+len(own) == 0 {
		return nil, fmt.Errorf("these brokers have no members, offsets or topics of application %q: check its ApplicationID", application)
	}
	return s, s.readStores(ctx, client, own)
}

// withSiblings returns all partitions of the topics that have offsets, as one that has had no record may have none.
func withSiblings(ctx context.Context, client *kafka.Client, offsets map[wire.TopicPartition]wire.Offset) (all []wire.TopicPartition, err error) {
	topics := map[string]bool{}
	for tp := range offsets {
		topics[tp.Topic] = true
	}
	for topic := range topics {
		info, err := client.Identify(ctx, topic)
		if err != nil && !errors.Is(err, cluster.ErrUnknownTopic) {
			return nil, err
		}
		for partition := range info.Partitions {
			all = append(all, wire.TopicPartition{Topic: topic, Partition: partition})
		}
	}
	return all, nil
}

func (s *Status) readInputs(ctx context.Context, client *kafka.Client, inputs map[wire.TopicPartition]Input, offsets map[wire.TopicPartition]wire.Offset) error {
	for tp, in := range inputs {
		log, err := client.Extent(ctx, tp)
		if errors.Is(err, cluster.ErrUnknownTopic) {
			continue
		} else if err != nil {
			return err
		}
		in.Topic, in.Partition, in.End = tp.Topic, tp.Partition, log.High
		next := log.Start
		if offset, committed := offsets[tp]; committed {
			in.Committed, next = &offset.Next, offset.Next
			if meta, _ := ledger.DecodeMetadata(offset.Metadata); meta.Time >= 0 && meta.Time <= timing.Latest {
				in.EventTime = timing.Time(meta.Time)
			}
		}
		in.Lag = max(log.High-next, 0)
		s.Lag = cmp.Or(s.Lag, new(int64))
		*s.Lag += in.Lag
		s.Inputs = append(s.Inputs, in)
	}
	slices.SortFunc(s.Inputs, func(a, b Input) int {
		return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return nil
}

func (s *Status) readStores(ctx context.Context, client *kafka.Client, own manifest.Manifest) error {
	for _, topic := range slices.Sorted(maps.Keys(own)) {
		name, isChangelog := strings.CutSuffix(strings.TrimPrefix(topic, s.Application+"-"), "-changelog")
		if !isChangelog {
			continue
		}
		store, err := readStore(ctx, client, topic)
		if errors.Is(err, cluster.ErrUnknownTopic) {
			continue
		} else if err != nil {
			return err
		}
		store.Name = name
		s.Stores = append(s.Stores, store)
	}
	return nil
}

func readStore(ctx context.Context, client *kafka.Client, topic string) (Store, error) {
	info, err := client.Identify(ctx, topic)
	if err != nil {
		return Store{}, err
	}
	store := Store{Partitions: info.Partitions, Bytes: new(int64)}
	for partition := range info.Partitions {
		tp := wire.TopicPartition{Topic: topic, Partition: partition}
		log, err := client.Extent(ctx, tp)
		if err != nil {
			return Store{}, err
		}
		store.Offsets += log.High - log.Start
		if store.Bytes == nil {
			continue
		}
		switch bytes, err := client.LogBytes(ctx, tp); {
		case errors.Is(err, cluster.ErrDenied), errors.Is(err, cluster.ErrUnsupported):
			store.Bytes = nil
		case err != nil:
			return Store{}, err
		default:
			*store.Bytes += bytes
		}
	}
	return store, nil
}
