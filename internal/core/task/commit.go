package task

import (
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

// Commit is what must become durable together.
type Commit struct {
	Output []wire.Batch
	// Writes go to their changelogs and then, once Kafka has committed, to their shards.
	Writes []storage.Write
	// Trailing goes to Kafka after the rest, of which it speaks: the ledger's entries, and wide topics' markers.
	Trailing []wire.Batch
	Offsets  map[wire.TopicPartition]wire.Offset
}

// Changelog returns the batches of the writes.
func (c *Commit) Changelog() []wire.Batch {
	batches := make([]wire.Batch, len(c.Writes))
	for i, write := range c.Writes {
		batches[i] = write.Batch
	}
	return batches
}

// NeedsCommit reports whether a commit would make anything durable, or would free the task to go on.
func (t *Task) NeedsCommit(now int64) bool {
	moved := slices.ContainsFunc(t.inputs, func(in *input) bool { return in.position() != in.committed })
	// Entries that were written and rolled back still count against the budget.
	return t.steps > 0 || moved || t.config.Budget.Full() || t.AwaitsLastCommit() || t.MarkerIsDue(now)
}

// MarkerIsDue reports whether the task has a watermark to publish, which takes a commit.
func (t *Task) MarkerIsDue(now int64) bool {
	return slices.ContainsFunc(t.publishers, func(op *operator.Op) bool { return op.Publisher.Due(now) })
}

// ForceMarkers has the next commit publish the task's watermarks, however recently one
// did. A driver whose wall clock stands still uses it in place of heartbeats.
func (t *Task) ForceMarkers() {
	for _, op := range t.publishers {
		op.Publisher.Force()
	}
}

// AwaitsLastCommit reports whether a bounded run has nothing left to do here but commit, which may release results.
func (t *Task) AwaitsLastCommit() bool { return !t.finished && t.hasReadAll() }

// done reports whether a bounded run has nothing left to process here.
func (t *Task) done() bool {
	return t.hasReadAll() && (!t.env.CloseWindows || !t.env.Buffering())
}

func (t *Task) hasReadAll() bool {
	if t.config.Bound == nil || t.env.Clocks.Unfinished() {
		return false
	}
	return !slices.ContainsFunc(t.inputs, func(in *input) bool { return !in.watermark.Finished })
}

// Flush emits what operators hold until a commit. Its errors are those of Process.
func (t *Task) Flush(now int64) error {
	if t.env.Budget.Held.Count == 0 && !t.Paused() {
		return nil
	}
	return t.run(func() error {
		t.env.BeginCall(now)
		return t.failCommit(t.flushOperators())
	})
}

// Prepare ends the work of a transaction. It must follow a Flush, and nothing may be
// processed until Committed. After an error of either, the task is Paused or not Committable.
func (t *Task) Prepare(now int64) (Commit, error) {
	t.env.BeginCall(now)
	commit, err := t.prepare()
	return commit, t.failCommit(err)
}

func (t *Task) failCommit(err error) error {
	if err == nil || t.damaged || t.coroutine.cancelled {
		return err
	}
	t.damaged = true
	return t.askForReplay(err)
}

func (t *Task) prepare() (Commit, error) {
	var markers []wire.Batch
	_, err := t.betweenRecords(func() (err error) {
		markers, err = t.noteClocks()
		return err
	})
	if err != nil {
		return Commit{}, err
	}
	t.finishing = t.done() && !slices.ContainsFunc(t.publishers, func(op *operator.Op) bool { return !op.Publisher.Finished() })
	writes, err := t.flushStores()
	if err != nil {
		return Commit{}, err
	}
	all, changed := t.env.Counters()
	commit := Commit{Output: t.TakeOutput(), Writes: writes, Trailing: markers, Offsets: t.offsets(changed)}
	if entries := t.ledgerEntries(all, changed); len(entries.Records) > 0 {
		commit.Trailing = append(commit.Trailing, entries)
	}
	return commit, nil
}

// flushOperators makes each result a step, so that the journal stays small.
func (t *Task) flushOperators() error {
	more := true
	flushOne := func() (err error) {
		more, err = t.env.FlushOne()
		return err
	}
	for more {
		if _, err := t.betweenRecords(flushOne); err != nil {
			return err
		}
	}
	return nil
}

// noteClocks has the commit say how far the clocks have come, in the counters and to the tasks downstream.
func (t *Task) noteClocks() (trailing []wire.Batch, err error) {
	t.env.BeforeCommit()
	for _, op := range t.publishers {
		op.Enter()
		markers, err := op.Publisher.Publish()
		if err != nil {
			return nil, err
		}
		trailing = append(trailing, markers...)
	}
	return trailing, nil
}

func (t *Task) flushStores() ([]storage.Write, error) {
	var writes []storage.Write
	for _, store := range t.env.OpenStores() {
		batch := wire.Batch{TopicPartition: store.Changelog}
		if err := policy.Protect(func() error { return store.Flush(&batch) }); err != nil {
			return nil, fmt.Errorf("%w, %v: %w", operator.ErrUnloggable, store.Changelog, err)
		}
		if len(batch.Records) > 0 {
			writes = append(writes, storage.Write{Shard: store.Shard, TopicID: store.TopicID, Batch: batch})
		}
	}
	return writes, nil
}

// Committed tells the task that Kafka has its commit and that the shards have its Writes.
// ends has the offset after the last record that the transaction wrote to each retry partition.
func (t *Task) Committed(ends map[wire.TopicPartition]wire.Offset) {
	t.env.AfterCommit()
	for _, in := range t.inputs {
		in.onCommit(ends[in.TopicPartition].Next)
	}
	t.report()
	t.advanceReplay()
	t.steps = 0
	t.finished = t.finished || t.finishing
	t.config.Budget.Trim()
}
