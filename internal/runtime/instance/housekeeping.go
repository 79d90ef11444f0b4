package instance

import (
	"context"
	"errors"
	"time"
)

// runHousekeeping does the periodic work that no task is responsible for.
func (in *Instance) runHousekeeping(ctx context.Context) error {
	const roundsPerFlush = 6
	for round := 1; ; round++ {
		select {
		case <-time.After(in.HousekeepingInterval):
		case <-ctx.Done():
			return nil
		}
		if err := in.Catalog.Verify(ctx); err != nil {
			return err
		}
		if err := in.sweep(); err != nil {
			return err
		}
		if round%roundsPerFlush == 0 {
			if err := errors.Join(in.markCurrent(), in.Disk.Flush()); err != nil {
				return err
			}
		}
		in.purge(ctx)
		in.forgetDeleted()
		in.measureLag(ctx)
	}
}

// measureLag asks for the high watermark of inputs with no recent fetch, so that
// the reported lag keeps growing while a task is restoring, stuck or paused.
func (in *Instance) measureLag(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, max(in.HousekeepingInterval, time.Second))
	defer cancel()
	positions := in.Task.Reporter.Stats().Inputs
	now := in.Now()
	inputs := in.matchedIDs.partitions()
	for _, task := range in.Held() {
		inputs = append(inputs, in.Plan.Tasks[task].Inputs...)
	}
	for _, tp := range inputs {
		if at, known := positions[tp]; !known || now-at.Seen < in.HousekeepingInterval.Milliseconds() {
			continue
		}
		if log, err := in.Kafka.Extent(ctx, tp); err == nil {
			in.Task.Reporter.Saw(tp, log.High, now)
		}
	}
}

// sweep deletes the state of tasks that have not run here for KeepUnusedState.
// It holds mu throughout, so that no task starts while its stores are wiped.
func (in *Instance) sweep() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.session == nil || in.session.ctx.Err() != nil || len(in.session.slots) == 0 {
		return nil // an instance that is waiting for tasks may yet get its own back
	}
	for task, used := range in.lastUsed {
		if in.session.slots[task] != nil || time.Since(used) < in.KeepUnusedState {
			continue
		}
		for _, store := range in.storesOf(task) {
			in.restorer.Copies.Drop(store)
			at, _, err := store.Shard.Checkpoint(store.Partitions[0])
			if err == nil && at.Next > 0 {
				err = store.Shard.Wipe()
			}
			if err != nil {
				return err
			}
		}
		delete(in.lastUsed, task)
	}
	return nil
}

// markCurrent records which stores are keeping up with their logs. A later restore
// needs that time to tell whether compaction may have removed tombstones since.
func (in *Instance) markCurrent() error {
	stores := in.globals()
	for _, task := range in.Warm() {
		stores = append(stores, in.storesOf(task)...)
	}
	for _, store := range stores {
		if err := in.restorer.MarkCurrent(store, time.Now()); err != nil {
			return err
		}
	}
	return nil
}
