package restore

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

// resume returns where to read each of a store's partitions. It wipes a store
// that the log can no longer bring up to date.
func (r *Restorer) resume(ctx context.Context, s Store) ([]Progress, error) {
	topic, err := r.Admin.Identify(ctx, s.Topic)
	if err != nil {
		return nil, err
	}
	if topic.ID != s.TopicID {
		return nil, fmt.Errorf("topic %q: %w", s.Topic, kafka.ErrRecreated)
	}
	var fresh, resumed []Progress
	hasCopy, wipe := false, false
	for _, partition := range s.Partitions {
		tp := wire.TopicPartition{Topic: s.Topic, Partition: partition}
		extent, err := r.Admin.Extent(ctx, tp)
		if err != nil {
			return nil, err
		}
		start := Progress{Store: s.Name, TopicPartition: tp, From: extent.Start, Next: extent.Start, End: extent.High}
		fresh = append(fresh, start)
		at, found, err := s.Shard.Checkpoint(partition)
		if err != nil {
			return nil, err
		}
		if found {
			hasCopy = true
			reason, err := r.rebuildReason(ctx, s, tp, at, extent)
			if err != nil {
				return nil, err
			}
			if reason != "" {
				level := slog.LevelWarn
				if reason == recreated {
					level = slog.LevelDebug // it follows every reset, for each store
				}
				r.Logger.Log(ctx, level, "rebuilding a store from its topic", "store", s.Name, "topic", s.Topic, "partition", partition, "reason", reason)
				wipe = true
			}
			start.From, start.Next, start.epoch = at.Next, at.Next, at.Epoch
		}
		resumed = append(resumed, start)
	}
	if wipe {
		r.Copies.Drop(s)
		if err := s.Shard.Wipe(); err != nil {
			return nil, err
		}
		resumed = fresh
	}
	if err := r.syncIndex(ctx, s); err != nil {
		return nil, err
	}
	if hasCopy && !wipe {
		return resumed, nil // it is as old as it was, until it has caught up
	}
	// An empty copy has missed no deletion so far.
	return resumed, r.MarkCurrent(s, time.Now())
}

// syncIndex comes before any replay, so a task that is ready, or a standby that is warm, has its index.
func (r *Restorer) syncIndex(ctx context.Context, s Store) error {
	began := time.Now()
	entries, err := s.Shard.SyncIndex(ctx, s.Partitions[0])
	if entries > 0 {
		r.Logger.Info("indexed a store", "store", s.Name, "partition", s.Partitions[0], "entries", entries, "took", time.Since(began))
	}
	return err
}

const recreated = "the topic was created anew since the local copy was made"

// rebuildReason says why a checkpoint cannot be resumed from, if it cannot.
func (r *Restorer) rebuildReason(ctx context.Context, s Store, tp wire.TopicPartition, at storage.Checkpoint, log kafka.Extent) (string, error) {
	switch {
	case at.Topic != s.TopicID:
		return recreated, nil
	case !log.Holds(at.Next):
		return fmt.Sprintf("the local copy ends at offset %d, but the log holds %d to %d", at.Next, log.Start, log.High), nil
	}
	if at.Epoch != 0 {
		surviving, err := r.Admin.Surviving(ctx, tp, at.Offset())
		if err != nil {
			return "", err
		}
		if surviving < at.Next {
			return fmt.Sprintf("the log has lost the local copy's records from offset %d to %d, as by an unclean leader election: "+
				"results will lack those updates until a replay", surviving, at.Next), nil
		}
	}
	if log.High <= at.Next+1 { // at most a commit marker follows
		return "", nil
	}
	return r.missedDeletions(ctx, s)
}

// missedDeletions is the rebuildReason of a copy that has been away for too long.
func (r *Restorer) missedDeletions(ctx context.Context, s Store) (string, error) {
	marked, found, err := r.Disk.Get(nil, markKey(s))
	if err != nil || !found || len(marked) != 8 {
		return "", err
	}
	// MarkCurrent is called only now and then, so a short time offline cannot be measured.
	const shortestOffline = time.Hour
	offline := time.Since(time.UnixMilli(storage.ReadTime(marked)))
	if offline < shortestOffline {
		return "", nil
	}
	topic, err := r.Admin.Describe(ctx, s.Topic)
	if err != nil {
		return "", err
	}
	const defaultRetention = 24 * time.Hour
	if !topic.Compacted || offline.Milliseconds() < topic.Number("delete.retention.ms", defaultRetention.Milliseconds()) {
		return "", nil
	}
	return "the local copy is older than delete.retention.ms, so compaction may have removed deletions that it has not seen", nil
}

// MarkCurrent records that a store was following its log at a time.
func (r *Restorer) MarkCurrent(s Store, at time.Time) error {
	return r.Disk.Write([]storage.Change{{Key: markKey(s), Value: storage.AppendTime(nil, at.UnixMilli())}})
}

// markKey lies outside the shards' keys, which start with 's'.
func markKey(s Store) []byte {
	return fmt.Appendf(nil, "m%s/%s/%d", s.Name, s.Topic, s.Partitions[0])
}
