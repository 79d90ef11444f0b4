package letters

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
)

// ReplayedTopic names the compacted topic that says which of a topic's letters have been replayed.
// A consumer group's offsets would not do: they expire, and cannot leave out one cause's letters.
func ReplayedTopic(deadLetters string) string { return deadLetters + "-freshet-replayed" }

const entryVersion = 1

// entry is the value of a record there. Each has a key of its own, so compaction removes none.
type entry struct {
	Version int `json:"version"`
	// Topic is the dead-letter topic's id, as one that is made anew uses the same offsets again.
	Topic     wire.TopicID `json:"topic"`
	Partition int32        `json:"partition"`
	Offsets   []span       `json:"offsets"`
}

// span is a first offset, and the one after the last.
type span [2]int64

func (e *entry) add(offset int64) {
	if last := len(e.Offsets) - 1; last >= 0 && e.Offsets[last][1] == offset {
		e.Offsets[last][1]++
		return
	}
	e.Offsets = append(e.Offsets, span{offset, offset + 1})
}

func (e *entry) record(now int64) (wire.Record, error) {
	value, err := json.Marshal(e)
	return wire.Record{Key: fmt.Appendf(nil, "%x/%d/%d", e.Topic, e.Partition, e.Offsets[0][0]), Value: value, Time: now}, err
}

// Replayed has, for each partition of a dead-letter topic, the spans that have been replayed, in order.
type Replayed map[int32][]span

// ReadReplayed waits for a replay's open transaction.
func ReadReplayed(ctx context.Context, client *kafka.Client, deadLetters string) (Replayed, error) {
	info, err := client.Identify(ctx, deadLetters)
	if err != nil {
		return nil, err
	}
	replayed, name := Replayed{}, ReplayedTopic(deadLetters)
	err = client.Read(ctx, wire.TopicPartition{Topic: name}, func(records []wire.Record) error {
		for _, rec := range records {
			var e entry
			if json.Unmarshal(rec.Value, &e) != nil || e.Version != entryVersion {
				return fmt.Errorf("topic %q offset %d is not an entry of version %d: use the freshet command that wrote it", name, rec.Offset, entryVersion)
			}
			if e.Topic == info.ID {
				replayed[e.Partition] = append(replayed[e.Partition], e.Offsets...)
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, cluster.ErrUnknownTopic) {
		return nil, err
	}
	for _, spans := range replayed {
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a[0], b[0]) })
	}
	return replayed, nil
}

// Has reports whether a letter has been replayed.
func (r Replayed) Has(partition int32, offset int64) bool {
	spans := r[partition]
	next, _ := slices.BinarySearchFunc(spans, offset+1, func(s span, end int64) int { return cmp.Compare(s[1], end) })
	return next < len(spans) && spans[next][0] <= offset
}
