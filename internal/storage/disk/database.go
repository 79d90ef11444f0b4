package disk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/freshet-go/freshet/internal/storage"
)

var errClosed = errors.New("it is closed")

// Database is a storage.Backend on Pebble. It has no write-ahead log: a crash
// takes it back to an earlier write, checkpoints and all, and the changelogs
// have the rest. After its first failure it refuses everything.
type Database struct {
	path   string
	health context.Context
	fail   context.CancelCauseFunc
	// closeTimeout bounds the wait for a failed database, which may never finish closing.
	closeTimeout time.Duration

	// mu keeps close apart from other calls, since Pebble panics when used after it.
	mu sync.RWMutex
	db *pebble.DB

	options *pebble.Options
	// ingestFrom is ingestThreshold, unless a test has lowered it.
	ingestFrom int
	// lastLarge is when a write last had that many changes, in Unix nanoseconds.
	lastLarge atomic.Int64
	// ingested numbers the files in incomingDir.
	ingested atomic.Int64
	sweeper  sweeper
}

var _ storage.Backend = (*Database)(nil)

func openDatabase(cfg Config) (*Database, error) {
	d := &Database{path: cfg.Path, closeTimeout: 2 * time.Second, ingestFrom: ingestThreshold}
	d.health, d.fail = context.WithCancelCause(context.Background())
	d.sweeper.ctx, d.sweeper.stop = context.WithCancel(d.health)
	// Write buffers are charged to the cache, and there can be a few at once.
	cache := cmp.Or(cfg.CacheBytes, 64<<20)
	options := &pebble.Options{
		FS:                 cfg.FS,
		CacheSize:          cache,
		MemTableSize:       uint64(min(max(cache/8, 256<<10), 64<<20)),
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatVirtualSSTables,
		// Each large commit adds a table over all of a store's keys, and a compaction rewrites the store.
		L0CompactionThreshold: 12,
		L0StopWritesThreshold: 48,
		Logger:                pebbleLogger{d, cfg.Logger},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { _ = d.failure(err) },
			DataCorruption:  func(info pebble.DataCorruptionInfo) { _ = d.failure(fmt.Errorf("%w: %w", ErrDamaged, info.Details)) },
		},
	}
	options.MemTableStopWritesThreshold = 3
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].BlockSize = 8 << 10
	options.EnsureDefaults()
	d.options = options
	opened := make(chan struct{})
	err := d.unlessFailed(func() (err error) {
		defer close(opened)
		d.db, err = pebble.Open(filepath.Join(cfg.Path, storesDir), options)
		if _, fromSystem := errors.AsType[syscall.Errno](err); err != nil && !fromSystem {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		if err != nil {
			return err
		}
		return d.clearIncoming()
	})
	if err != nil {
		// Pebble can report damage in the background while its Open goes on to succeed.
		// That database must be closed, or it would keep its lock.
		select {
		case <-opened:
			_ = d.close() // it repeats err
		case <-time.After(d.closeTimeout):
		}
	}
	return d, err
}

// Health ends when the database fails, which can happen in the background.
func (d *Database) Health() context.Context { return d.health }

// Err returns the database's first failure. It may match ErrDamaged or ErrFull.
func (d *Database) Err() error { return context.Cause(d.health) }

// failure fails the database with err, unless err is nil, and returns the first failure.
func (d *Database) failure(err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, ErrDamaged) && (pebble.IsCorruptionError(err) || errors.Is(err, fs.ErrNotExist)) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	d.fail(describe(d.path, err))
	return d.Err()
}

// unlessFailed waits for work, but not past a failure: Pebble retries a failed
// flush for ever, and whatever waits for that flush waits as long.
// So work can outlive the call, and must use no memory of the caller's.
func (d *Database) unlessFailed(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return d.failure(err)
	case <-d.health.Done():
		return d.Err()
	}
}

// enter read-locks mu if the database is open and healthy. If it returns nil, the caller must unlock.
func (d *Database) enter() error {
	if d.health.Err() != nil {
		return d.Err()
	}
	// Only close takes the write lock, and on a failing disk it may wait for ever.
	if !d.mu.TryRLock() {
		return describe(d.path, errClosed)
	}
	if d.db == nil {
		d.mu.RUnlock()
		return describe(d.path, errClosed)
	}
	return nil
}

// Get implements storage.Backend.
func (d *Database) Get(dst, key []byte) ([]byte, bool, error) {
	if err := d.enter(); err != nil {
		return dst, false, err
	}
	defer d.mu.RUnlock()
	value, closer, err := d.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return dst, false, nil
	}
	if err != nil {
		return dst, false, d.failure(err)
	}
	dst = append(dst, value...)
	return dst, true, d.failure(closer.Close())
}

// GetSorted implements storage.Backend.
func (d *Database) GetSorted(count int, key func(int) []byte, visit func(int, []byte)) (err error) {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.mu.RUnlock()
	lower := bytes.Clone(key(0))
	upper := append(bytes.Clone(key(count-1)), 0) // the bound is exclusive
	iter, err := d.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper, UseL6Filters: true})
	if err != nil {
		return d.failure(err)
	}
	defer func() { err = d.failure(cmp.Or(iter.Close(), err)) }()
	for i := range count {
		// A prefix is a whole key here, and seeking one consults the Bloom filters.
		if !iter.SeekPrefixGE(key(i)) {
			if err := iter.Error(); err != nil {
				return err
			}
			continue
		}
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		visit(i, value)
	}
	return nil
}

// Scan implements storage.Backend.
func (d *Database) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) (err error) {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.mu.RUnlock()
	if string(from) >= string(to) {
		return nil
	}
	iter, err := d.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return d.failure(err)
	}
	defer func() { err = d.failure(cmp.Or(iter.Close(), err)) }()
	first, next := iter.First, iter.Next
	if reverse {
		first, next = iter.Last, iter.Prev
	}
	live := 0
	for ok := first(); ok; ok = next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		live++
		if !visit(iter.Key(), value) {
			break
		}
	}
	switch {
	case !iter.Valid():
	case reverse:
		from = iter.Key()
	default:
		to = iter.Key()
	}
	d.noteScan(from, to, int(iter.Stats().InternalStats.PointCount), live)
	return nil
}

// Write implements storage.Backend.
func (d *Database) Write(changes []storage.Change) error {
	if d.shouldIngest(len(changes)) {
		return d.ingest(changes)
	}
	const framing = 11 // a kind byte and two varint lengths
	size := 0
	for _, change := range changes {
		size += framing + len(change.Key) + len(change.Value)
	}
	return d.apply(size, func(batch *pebble.Batch) (err error) {
		for i := 0; i < len(changes) && err == nil; i++ {
			if change := &changes[i]; change.Value == nil {
				err = batch.Delete(change.Key, nil)
			} else {
				err = batch.Set(change.Key, change.Value, nil)
			}
		}
		return err
	})
}

// Clear implements storage.Backend.
func (d *Database) Clear(from, to []byte) error {
	if string(from) >= string(to) {
		return nil
	}
	return d.apply(0, func(batch *pebble.Batch) error { return batch.DeleteRange(from, to, nil) })
}

func (d *Database) apply(size int, fill func(*pebble.Batch) error) error {
	if err := d.enter(); err != nil {
		return err
	}
	batch := d.db.NewBatchWithSize(size + 64)
	if err := fill(batch); err != nil {
		d.mu.RUnlock()
		return d.failure(err)
	}
	return d.unlessFailed(func() error {
		defer d.mu.RUnlock()
		return cmp.Or(batch.Commit(pebble.NoSync), batch.Close())
	})
}

// Flush moves recent writes from memory to files, so that a crash keeps them.
func (d *Database) Flush() error {
	if err := d.enter(); err != nil {
		return err
	}
	var flushed <-chan struct{}
	// Even to start a flush, Pebble waits for a free write buffer.
	err := d.unlessFailed(func() (err error) {
		defer d.mu.RUnlock()
		flushed, err = d.db.AsyncFlush()
		return err
	})
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-d.health.Done():
		return d.Err()
	}
}

func (d *Database) close() error {
	d.sweeper.stop()
	err := d.Flush()
	closed := make(chan error, 1)
	go func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.db == nil {
			closed <- nil
			return
		}
		closed <- d.db.Close()
		d.db = nil
	}()
	select {
	case closeErr := <-closed:
		return cmp.Or(err, describe(d.path, closeErr))
	case <-d.health.Done():
	}
	select {
	case closeErr := <-closed:
		return cmp.Or(d.Err(), closeErr)
	case <-time.After(d.closeTimeout):
		return d.Err()
	}
}

type pebbleLogger struct {
	d   *Database
	log *slog.Logger
}

func (l pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

// Fatalf must not return. Pebble's own would end the process; this ends the database.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			cause = err
		}
	}
	_ = l.d.failure(cause)
	select {}
}
