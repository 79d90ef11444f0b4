package disk

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/freshet-go/freshet/internal/storage"
)

func TestLargeAndSmallWritesTakeEffectInOrderAndOutliveARestart(t *testing.T) {
	t.Parallel()
	cfg := Config{Path: t.TempDir()}
	random := rand.New(rand.NewPCG(1, 0))
	want := map[string]string{}
	dir := open(t, cfg)
	var keys []string
	for i := range 5000 {
		// Some differ only past the bytes that the sort compares first, or by a trailing zero.
		keys = append(keys, fmt.Sprint("k", i), fmt.Sprint("k", i, "\x00"), fmt.Sprint("k-a-long-shared-stretch-", i))
	}
	slices.Sort(keys)
	for round, size := range []int{100, 2 * ingestThreshold, 100, ingestThreshold, 100} {
		changes := make([]storage.Change, size)
		for i := range changes {
			key := keys[random.IntN(len(keys))]
			changes[i].Key = []byte(key)
			delete(want, key)
			if random.IntN(4) > 0 {
				want[key] = fmt.Sprint(round, "/", i)
				changes[i].Value = []byte(want[key])
			}
		}
		check(t, dir.Write(changes))
	}
	check(t, dir.Close())

	got := map[string]string{}
	check(t, open(t, cfg).GetSorted(len(keys), func(i int) []byte { return []byte(keys[i]) }, func(i int, value []byte) { got[keys[i]] = string(value) }))
	if !maps.Equal(got, want) {
		t.Errorf("read %d keys that differ from the %d written", len(got), len(want))
	}
}

func TestALargeWritesDeletionsAskForNoCompaction(t *testing.T) {
	t.Parallel()
	dir := open(t, Config{Path: t.TempDir()})
	defer func() { check(t, dir.Close()) }()
	deletions := make([]storage.Change, ingestThreshold)
	for i := range deletions {
		deletions[i].Key = fmt.Append(nil, "k", i)
	}
	path := filepath.Join(t.TempDir(), "table.sst")
	check(t, dir.writeTable(path, deletions))

	file, err := vfs.Default.Open(path)
	check(t, err)
	readable, err := sstable.NewSimpleReadable(file)
	check(t, err)
	table, err := sstable.NewReader(t.Context(), readable, dir.options.MakeReaderOptions())
	check(t, err)
	defer func() { check(t, table.Close()) }()
	properties, err := table.ReadPropertiesBlock(t.Context(), nil)
	check(t, err)
	if properties.NumDeletions != ingestThreshold || properties.NumTombstoneDenseBlocks > 0 {
		t.Errorf("%d deletions have marked %d blocks", properties.NumDeletions, properties.NumTombstoneDenseBlocks)
	}
}
