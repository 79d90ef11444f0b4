package letters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
)

// Router says where letters go back to.
type Router struct {
	Client *kafka.Client
	// Into, if set, is the topic for all of them.
	Into string

	// placement is nil until it is chosen, and under samePartition.
	placement     partitioner.Placement
	samePartition bool
	topics        map[string]wire.TopicInfo
}

// SetPlacement takes a known hash's name, or "same" for the partition that each letter came from.
func (r *Router) SetPlacement(name string) error {
	var names []string
	for _, known := range codec.KnownPlacements {
		names = append(names, strings.ToLower(strings.TrimPrefix(known.Constructor, "By")))
		if strings.EqualFold(name, names[len(names)-1]) {
			r.placement = known.Placement
			return nil
		}
	}
	if r.samePartition = strings.EqualFold(name, "same"); r.samePartition {
		return nil
	}
	return fmt.Errorf("give one of %s, or same", strings.Join(names, ", "))
}

// Route returns a letter's partition, or why the letter cannot go there.
func (r *Router) Route(ctx context.Context, l *policy.Letter) (tp wire.TopicPartition, err error) {
	if tp.Topic = cmp.Or(r.Into, l.Source.Topic); tp.Topic == "" {
		return tp, errors.New("it is a result that an operator had held, and so came from no topic: name one with -into, or leave it out with -cause")
	}
	info, err := r.describe(ctx, tp.Topic)
	if err != nil {
		return tp, err
	}
	if tp.Partition, err = r.place(l, info.Partitions); err != nil {
		return tp, err
	}
	switch size := l.Original.Size() + wire.BatchFraming; {
	case tp.Partition < 0 || tp.Partition >= info.Partitions:
		return tp, fmt.Errorf("topic %q has no partition %d", tp.Topic, tp.Partition)
	case !info.Accepts(l.Original.Time, time.Now().UnixMilli()):
		return tp, fmt.Errorf("topic %q refuses its timestamp, %d ms: widen the topic's limits on timestamps", tp.Topic, l.Original.Time)
	case info.Compacted && l.Original.Key == nil:
		return tp, fmt.Errorf("topic %q is compacted, so it refuses a record with no key", tp.Topic)
	case size > info.MaxBatchBytes:
		return tp, fmt.Errorf("it has %d bytes, and topic %q accepts %d: raise its max.message.bytes", size, tp.Topic, info.MaxBatchBytes)
	}
	return tp, nil
}

// place does not guess. A key on the wrong partition would meet another task's state, and nothing would show it.
func (r *Router) place(l *policy.Letter, partitions int32) (int32, error) {
	from := l.Source.Partition
	if r.samePartition {
		return from, nil
	}
	placer := codec.KeyPlacer{Placement: cmp.Or(r.placement, partitioner.ByMurmur2())}
	partition, isHashed := placer.Hashed(l.Original.Key, partitions)
	switch {
	case !isHashed:
		return max(from, 0) % partitions, nil
	case partition != from && r.placement == nil && r.Into == "":
		return 0, fmt.Errorf("it came from partition %d, but murmur2 puts its key on %d, so the topic has grown or is placed in another way: "+
			"add -placement with the hash that its producers use, which freshet check names, or -placement same", from, partition)
	}
	return partition, nil
}

func (r *Router) describe(ctx context.Context, topic string) (wire.TopicInfo, error) {
	if info, known := r.topics[topic]; known {
		return info, nil
	}
	if err := codec.CheckName("topic name", topic); err != nil {
		return wire.TopicInfo{}, err
	}
	described, err := r.Client.Describe(ctx, topic)
	if errors.Is(err, cluster.ErrUnknownTopic) {
		err = fmt.Errorf("%w: create it, or name another with -into", err)
	}
	if err != nil {
		return wire.TopicInfo{}, err
	}
	if r.topics == nil {
		r.topics = map[string]wire.TopicInfo{}
	}
	r.topics[topic] = described.TopicInfo
	return described.TopicInfo, nil
}
