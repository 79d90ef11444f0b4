// Package restore replays changelogs into stores: up to their end for an active
// task, and continuously for standbys and global tables.
package restore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

// Store is a shard and the log that fills it.
type Store struct {
	Name  string
	Shard *storage.Shard
	// Topic and TopicID identify the log. A global table reads all its
	// partitions, any other store one.
	Topic      string
	TopicID    wire.TopicID
	Partitions []int32
	// Admit, if set, returns what to apply in place of a partition's records.
	Admit func(ctx context.Context, partition int32, records []wire.Record) ([]wire.Record, error)
	// Rules names what a global table's Admit does. A copy that was made under others is loaded again.
	Rules string
}

// Progress says how far one partition of a store is restored.
type Progress struct {
	Store string
	wire.TopicPartition
	// The restore began at offset From, and is done when Next reaches End.
	From, Next, End int64
	Records         int64
	// epoch goes with From.
	epoch wire.Epoch
}

// Restorer is safe for concurrent use on different stores.
type Restorer struct {
	Admin   kafka.Admin
	Fetcher kafka.Fetcher
	// Disk keeps the times at which stores were last known to be current.
	Disk   storage.Backend
	Logger *slog.Logger
	// Report is called as CatchUp starts, advances and ends.
	Report func(Progress)
	// RunBytes bounds the records buffered to make large writes. All readers share it.
	RunBytes int
	// Copies is kept up by Follow.
	Copies Copies

	// readers counts the partitions being read.
	readers atomic.Int32
}

// CatchUp applies everything that is committed below the log's present high
// watermark, which means waiting for the transactions that are open there.
func (r *Restorer) CatchUp(ctx context.Context, s Store) error {
	began := time.Now()
	if err := r.replay(ctx, s, r.readToEnd); err != nil {
		return err
	}
	return r.MarkCurrent(s, began)
}

// Follow keeps a standby current until ctx ends, and tells lag how far behind it is.
func (r *Restorer) Follow(ctx context.Context, s Store, lag func(int64)) error {
	return r.replay(ctx, s, func(ctx context.Context, s Store, at Progress) error {
		return r.read(ctx, s, at, func(fetched wire.Fetched, _ int) (bool, error) {
			if fetched.Next >= fetched.High { // a transaction that is open here may be committed already
				r.Copies.noteWhole(s, time.UnixMilli(fetched.AsOf))
			}
			lag(max(fetched.Stable-fetched.Next, 0))
			return true, nil
		})
	})
}

// FollowInUse is Follow for a store that is caught up and being read, and so
// must not be rebuilt.
func (r *Restorer) FollowInUse(ctx context.Context, s Store) error {
	readers, ctx := errgroup.WithContext(ctx)
	for _, partition := range s.Partitions {
		readers.Go(func() error {
			at, _, err := s.Shard.Checkpoint(partition)
			if err != nil {
				return err
			}
			from := Progress{TopicPartition: wire.TopicPartition{Topic: s.Topic, Partition: partition}, Next: at.Next, epoch: at.Epoch}
			return r.read(ctx, s, from, func(wire.Fetched, int) (bool, error) { return true, nil })
		})
	}
	return fmt.Errorf("following store %q: %w", s.Name, readers.Wait())
}

// replay reads each partition from its checkpoint, starting over if its offset goes out of range.
func (r *Restorer) replay(ctx context.Context, s Store, read func(context.Context, Store, Progress) error) (err error) {
	const attempts = 5
	for range attempts {
		var starts []Progress
		starts, err = r.resume(ctx, s)
		if err == nil && s.Shard.Spec.Global {
			starts, err = r.readmit(ctx, s, starts)
		}
		if err != nil {
			break
		}
		readers, ctx := errgroup.WithContext(ctx)
		for _, at := range starts {
			readers.Go(func() error { return read(ctx, s, at) })
		}
		err = readers.Wait()
		if !errors.Is(err, kafka.ErrOutOfRange) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("restoring store %q: %w", s.Name, err)
	}
	return nil
}

func (r *Restorer) readToEnd(ctx context.Context, s Store, at Progress) error {
	const logEvery = 10 * time.Second
	log := r.Logger.With("store", s.Name, "partition", at.Partition)
	began := time.Now()
	lastLogged := began
	r.Report(at)
	if at.Next >= at.End {
		return s.Shard.Apply(at.Partition, nil, storage.Checkpoint{Next: at.Next, Epoch: at.epoch, Topic: s.TopicID})
	}
	err := r.read(ctx, s, at, func(fetched wire.Fetched, records int) (bool, error) {
		moved := fetched.Next > at.Next
		at.Next = min(fetched.Next, at.End)
		at.Records += int64(records)
		if fetched.High < at.End && at.Next < at.End {
			// Either a new leader's high watermark lags, or the log was truncated.
			extent, err := r.Admin.Extent(ctx, at.TopicPartition)
			if err != nil {
				return false, err
			}
			if extent.High < at.Next {
				return false, kafka.ErrOutOfRange
			}
			if extent.High < at.End {
				log.Warn("the changelog has lost records, as after an unclean leader election", "end", extent.High, "was", at.End)
				at.End = extent.High
				moved = true
			}
		}
		if moved {
			r.Report(at)
		}
		if time.Since(lastLogged) > logEvery {
			lastLogged = time.Now()
			log.Info("restoring", "offset", at.Next, "end", at.End, "waiting_for_transaction", fetched.Next >= fetched.Stable)
		}
		return at.Next < at.End, nil
	})
	if err == nil && at.Records > 0 {
		log.Debug("restored", "records", at.Records, "took", time.Since(began))
	}
	return err
}

// read applies one partition's records to the store. After each write it calls more
// with the last fetch and the number of records written, and stops if that returns false.
func (r *Restorer) read(ctx context.Context, s Store, from Progress, more func(last wire.Fetched, records int) (bool, error)) error {
	wake := make(chan struct{}, 1)
	feed := r.Fetcher.Open(from.TopicPartition, wire.Offset{Next: from.Next, Epoch: from.epoch}, wake)
	defer feed.Close()
	r.readers.Add(1)
	defer r.readers.Add(-1)
	const maxWriteDelay = time.Second // so that progress is reported, and kept if the task leaves
	run := s.Shard.NewRun(from.Partition)
	lastWrite := time.Now()
	next := from.Next
	buffered := 0
	for {
		fetched, err := kafka.Await(ctx, feed, wake)
		if err != nil {
			return err
		}
		admitted := fetched.Records
		if s.Admit != nil {
			if admitted, err = s.Admit(ctx, from.Partition, admitted); err != nil {
				return err
			}
		}
		if err := run.Add(admitted); err != nil {
			return err
		}
		count := len(fetched.Records)
		buffered += count
		if fetched.Recycle != nil {
			fetched.Recycle()
		}
		end := fetched.Stable
		if from.End > next {
			end = min(end, from.End)
		}
		moreComing := count > 0 && fetched.Next < end
		hasRoom := run.Bytes() < r.RunBytes/int(r.readers.Load())
		if moreComing && hasRoom && time.Since(lastWrite) < maxWriteDelay {
			continue // one large write is faster than several
		}
		lastWrite = time.Now()
		if fetched.Next > next {
			next = fetched.Next
			if err := run.Write(storage.Checkpoint{Next: next, Epoch: fetched.Epoch, Topic: s.TopicID}); err != nil {
				return err
			}
		}
		if again, err := more(fetched, buffered); err != nil || !again {
			return err
		}
		buffered = 0
	}
}

// Position sums a store's checkpoints: of two copies, the greater is further along.
func Position(s Store) (position int64) {
	for _, partition := range s.Partitions {
		if at, found, err := s.Shard.Checkpoint(partition); err == nil && found && at.Topic == s.TopicID {
			position += at.Next
		}
	}
	return position
}
