package disk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/freshet-go/freshet/internal/state"
)

// ingestFrom is the number of changes from which it is cheaper to write them as
// a table of their own than to take them through the write buffer.
const ingestFrom = 16 << 10

// incomingDir holds tables while they are written. What a crash leaves there is of no use.
const incomingDir = "incoming"

// ingest applies changes by adding one sorted table, which Pebble does all or not at all.
func (d *Database) ingest(changes []state.Change) error {
	if err := d.enter(); err != nil {
		return err
	}
	return d.unlessFailed(func() error {
		defer d.mu.RUnlock()
		path := filepath.Join(d.path, storesDir, incomingDir, fmt.Sprintf("%d.sst", d.ingested.Add(1)))
		if err := d.writeTable(path, changes); err != nil {
			return err
		}
		return d.db.Ingest(context.Background(), []string{path})
	})
}

func (d *Database) clearIncoming() error {
	dir := filepath.Join(d.path, storesDir, incomingDir)
	return cmp.Or(d.options.FS.RemoveAll(dir), d.options.FS.MkdirAll(dir, 0o700))
}

func (d *Database) writeTable(path string, changes []state.Change) (err error) {
	file, err := d.options.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
	order := keyOrder(changes)
	for i := 0; i < len(order) && err == nil; i++ {
		switch change := &changes[order[i].index]; {
		case i+1 < len(order) && order[i+1].head == order[i].head && bytes.Equal(changes[order[i+1].index].Key, change.Key):
			// A later change to the same key replaces this one.
		case change.Value == nil:
			err = table.Delete(change.Key)
		default:
			err = table.Set(change.Key, change.Value)
		}
	}
	return cmp.Or(err, table.Close())
}

// rank orders a change. Its head is the first bytes in which keys can differ,
// so that most comparisons need not follow a pointer.
type rank struct {
	head  [2]uint64
	index int32
}

// keyOrder sorts changes by key, and those of one key as they were given.
func keyOrder(changes []state.Change) []rank {
	shared := changes[0].Key
	for i := range changes {
		for !bytes.HasPrefix(changes[i].Key, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	order := make([]rank, len(changes))
	for i := range changes {
		var head [16]byte
		copy(head[:], changes[i].Key[len(shared):])
		order[i] = rank{[2]uint64{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:])}, int32(i)}
	}
	slices.SortFunc(order, func(a, b rank) int {
		switch {
		case a.head[0] != b.head[0]:
			return cmp.Compare(a.head[0], b.head[0])
		case a.head[1] != b.head[1]:
			return cmp.Compare(a.head[1], b.head[1])
		}
		return cmp.Or(bytes.Compare(changes[a.index].Key, changes[b.index].Key), cmp.Compare(a.index, b.index))
	})
	return order
}
