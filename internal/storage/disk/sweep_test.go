package disk

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/freshet-go/freshet/internal/storage"
)

func TestScansDoNotStepOverDeletedEntriesForEver(t *testing.T) {
	t.Parallel()
	const keys, kept = 3 * ingestThreshold, 10
	key := func(i int) []byte { return fmt.Appendf(nil, "k%09d", i) }
	for _, c := range []struct {
		name      string
		perWrite  int
		reverse   bool
		firstKept int
	}{
		{"one large write", keys, false, keys - kept},
		{"small writes", 1000, false, keys - kept},
		{"in reverse", keys, true, 0},
		{"none is left", keys, false, keys},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := open(t, Config{Path: t.TempDir()})
			defer func() { check(t, dir.Close()) }()
			var puts, deletions []storage.Change
			for i := range keys {
				puts = append(puts, storage.Change{Key: key(i), Value: []byte("v")})
				if i < c.firstKept || i >= c.firstKept+kept {
					deletions = append(deletions, storage.Change{Key: key(i)})
				}
			}
			check(t, dir.Write(puts))
			for part := range slices.Chunk(deletions, c.perWrite) {
				check(t, dir.Write(part))
			}
			if onDisk := entriesOnDisk(t, dir); onDisk < keys {
				t.Fatalf("only %d entries are there before any scan", onDisk)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for entriesOnDisk(t, dir) > 2*kept {
				check(t, ctx.Err())
				check(t, dir.Scan([]byte("k"), []byte("l"), c.reverse, func(_, _ []byte) bool { return false }))
			}
			left := 0
			check(t, dir.Scan([]byte("k"), []byte("l"), false, func(_, _ []byte) bool { left++; return true }))
			if want := keys - len(deletions); left != want {
				t.Errorf("%d entries are left, want %d", left, want)
			}
		})
	}
}

// entriesOnDisk counts deletions, and what they hide, too.
func entriesOnDisk(t *testing.T, dir *Dir) uint64 {
	t.Helper()
	iter, err := dir.db.NewIter(&pebble.IterOptions{})
	check(t, err)
	defer func() { check(t, iter.Close()) }()
	iter.First()
	for iter.Valid() {
		iter.Next()
	}
	return iter.Stats().InternalStats.PointCount
}
