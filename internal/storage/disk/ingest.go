package disk

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/freshet-go/freshet/internal/storage"
)

// ingestThreshold is the number of changes from which it is cheaper to write them as
// a table of their own than to take them through the write buffer.
const ingestThreshold = 16 << 10

// incomingDir holds tables while they are written. What a crash leaves there is of no use.
const incomingDir = "incoming"

// shouldIngest also takes writes that are somewhat smaller than their neighbours. In the
// write buffer, each of those would have to be flushed to make way for the next table.
func (d *Database) shouldIngest(changes int) bool {
	now := time.Now().UnixNano()
	if changes >= d.ingestFrom {
		d.lastLarge.Store(now)
		return true
	}
	return changes > d.ingestFrom/4 && now-d.lastLarge.Load() < int64(time.Second)
}

// ingest applies changes by adding one sorted table, which Pebble does all or not at all.
func (d *Database) ingest(changes []storage.Change) error {
	if err := d.enter(); err != nil {
		return err
	}
	path := filepath.Join(d.path, storesDir, incomingDir, fmt.Sprintf("%d.sst", d.ingested.Add(1)))
	// The changes are the caller's again once this returns, so no other goroutine may read them.
	err := d.writeTable(path, changes)
	err = cmp.Or(d.failure(err), d.Err())
	if err != nil {
		_ = d.options.FS.Remove(path) // or else the next Open does
		d.mu.RUnlock()
		return err
	}
	return d.unlessFailed(func() error {
		defer d.mu.RUnlock()
		return d.db.Ingest(context.Background(), []string{path})
	})
}

func (d *Database) clearIncoming() error {
	dir := filepath.Join(d.path, storesDir, incomingDir)
	return cmp.Or(d.options.FS.RemoveAll(dir), d.options.FS.MkdirAll(dir, 0o700))
}

func (d *Database) writeTable(path string, changes []storage.Change) (err error) {
	file, err := d.options.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	options := d.options.MakeWriterOptions(0, d.db.TableFormat())
	options.Compression = sstable.NoCompression // it is soon compacted
	// Pebble compacts a table with many deletions at once. Where entries expire, that would rewrite the store at each
	// commit. The sweeper compacts those that scans do meet.
	options.NumDeletionsThreshold, options.DeletionSizeRatioThreshold = math.MaxInt, math.MaxFloat32
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	var last *storage.Change
	for change := range inKeyOrder(changes) {
		// A later change to the same key replaces an earlier one.
		if last != nil && !bytes.Equal(last.Key, change.Key) {
			err = add(table, last)
			if err != nil {
				break
			}
		}
		last = change
	}
	if err == nil {
		err = add(table, last)
	}
	return cmp.Or(err, table.Close())
}

func add(table *sstable.Writer, change *storage.Change) error {
	if change.Value == nil {
		return table.Delete(change.Key)
	}
	return table.Set(change.Key, change.Value)
}

// inKeyOrder yields the changes sorted by key. They are scattered in memory, so it
// prefetches a chunk at a time: the cache misses of independent loads overlap.
func inKeyOrder(changes []storage.Change) iter.Seq[*storage.Change] {
	return func(yield func(*storage.Change) bool) {
		var touched byte
		defer runtime.KeepAlive(&touched)
		order := storage.KeyOrder(len(changes), func(i int) []byte { return changes[i].Key })
		for chunk := range slices.Chunk(order, 64) {
			for _, i := range chunk {
				touched += byte(len(changes[i].Key) + len(changes[i].Value))
			}
			for _, i := range chunk {
				if key := changes[i].Key; len(key) > 0 {
					touched += key[0] + key[len(key)-1]
				}
			}
			for _, i := range chunk {
				if !yield(&changes[i]) {
					return
				}
			}
		}
	}
}
