package partitioner_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

func TestMurmur2IsJavas(t *testing.T) {
	for key, want := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107} {
		if got := partitioner.Murmur2([]byte(key)); got != want {
			t.Errorf("murmur2(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestPlacementsAreTheirClients(t *testing.T) {
	for _, c := range []struct {
		by          partitioner.Placement
		key         string
		count, want int32
	}{
		{partitioner.ByMurmur2(), "a", 12, 4},
		{partitioner.ByMurmur2(), "sensor-3", 6, 2}, // an unsigned hash gives 4
		{partitioner.ByMurmur2(), "", 6, 3},
		{partitioner.ByFNV1a(), "a", 12, 0},
		{partitioner.ByFNV1a(), "sensor-3", 6, 1},
		{partitioner.ByFNV1a(), "ybqvwmba", 12, 8}, // the hash is the least int32
		{partitioner.ByMaskedFNV1a(), "a", 12, 8},
		{partitioner.ByCRC32(), "a", 12, 3},
	} {
		if got, hashed := c.by.Partition([]byte(c.key), c.count); got != c.want || !hashed {
			t.Errorf("%v puts %q on %d of %d (hashed: %v), want %d", c.by, c.key, got, c.count, hashed, c.want)
		}
	}
	if _, hashed := partitioner.ByCRC32().Partition([]byte{}, 12); hashed {
		t.Error("CRC32 hashed an empty key, which librdkafka spreads")
	}
}

type result = record.Record[window.Key[string], int]

func TestWindowedAnswersDefaultWhenItHasNoKeyBytes(t *testing.T) {
	broken := serde.Of(func([]byte, string) ([]byte, error) { return nil, errors.New("broken") }, nil)
	if !partitioner.Windowed[int](broken).Partitions("t", result{}, 6).IsDefault() {
		t.Error("a key that failed to serialize was placed")
	}
	if !partitioner.Windowed[int](serde.String()).Partitions("t", result{NoKey: true}, 6).IsDefault() {
		t.Error("an absent key was placed")
	}
	if got := partitioner.Windowed[int](serde.String()).Partitions("t", result{}, 6).AppendTo(nil); !slices.Equal(got, []int32{3}) {
		t.Errorf("the empty key went to %v, want 3", got)
	}
}

func TestSeveralGivesEachPartitionOnce(t *testing.T) {
	if got := partitioner.Several(5, 1, 5, 0).AppendTo(nil); !slices.Equal(got, []int32{0, 1, 5}) {
		t.Errorf("got %v", got)
	}
	if none := partitioner.None(); none.IsDefault() || len(none.AppendTo(nil)) != 0 {
		t.Error("None chose something")
	}
}

func TestChoosingOnePartitionAllocatesNothing(t *testing.T) {
	var fixed partitioner.StreamPartitioner[string, int] = partitioner.Func[string, int](
		func(_ string, rec record.Record[string, int], _ int32) partitioner.Choice {
			return partitioner.One(int32(rec.Value))
		})
	chosen := make([]int32, 0, 1)
	if allocs := testing.AllocsPerRun(100, func() { fixed.Partitions("t", record.Record[string, int]{Value: 900}, 1000).AppendTo(chosen) }); allocs != 0 {
		t.Errorf("it allocated %v times", allocs)
	}
}

func ExampleWindowed() {
	bySensor := partitioner.Windowed[int](serde.String())
	for minute := range int64(3) {
		key := window.Key[string]{Key: "sensor-3", Start: time.Unix(60*minute, 0)}
		fmt.Print(bySensor.Partitions("summaries", result{Key: key}, 6).AppendTo(nil))
	}
	// Output: [2][2][2]
}
