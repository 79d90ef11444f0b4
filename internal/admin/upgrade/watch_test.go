package upgrade

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/serde"
)

func TestEachCallHasCallbackTimeoutToItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, subject := &calls{Watch: Watch{CallbackTimeout: time.Minute, ShutdownTimeout: time.Second}}, "counts"
		slow := func() error { time.Sleep(59 * time.Second); return nil }
		err := c.watch(t.Context(), func() error {
			first := c.run(&subject, slow)
			time.Sleep(time.Hour) // as while Kafka is away
			return errors.Join(first, c.run(&subject, slow), c.run(&subject, slow))
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAStuckCallIsAStallAndItsWorkNeverGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stalls stall.Monitor
		c, subject := &calls{Watch: Watch{CallbackTimeout: time.Minute, ShutdownTimeout: time.Second, Stalls: &stalls}}, "counts"
		release, seen := make(chan struct{}), make(chan []stall.Stall, 1)
		time.AfterFunc(30*time.Second, func() { seen <- stalls.Stalls() })
		err := c.watch(t.Context(), func() error {
			_ = c.run(&subject, func() error { <-release; return nil })
			t.Error("the work went on after it was given up")
			return nil
		})
		close(release)
		synctest.Wait()
		if !errors.Is(err, stall.ErrStuck) {
			t.Errorf("got %v, want ErrStuck", err)
		}
		if got := <-seen; len(got) != 1 || got[0].Cause != stall.Callback || !strings.Contains(got[0].Message, subject) {
			t.Errorf("the stalls were %v, want one of a callback of %s", got, subject)
		}
	})
}

type slowPlacement struct{ partitioner.Placement }

func (p slowPlacement) Partition(key []byte, partitions int32) (int32, bool) {
	time.Sleep(59 * time.Second)
	return p.Placement.Partition(key, partitions)
}

func TestAKeysOldAndNewPlacementEachHaveCallbackTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &calls{Watch: Watch{CallbackTimeout: time.Minute, ShutdownTimeout: time.Second}}
		placement, source := slowPlacement{partitioner.ByMurmur2()}, new(graph.Source)
		source.Key = codec.Erase(serde.String())
		keys := graph.NewKeyBytes(source.Key, "counts", source, "app")
		d := &dealer{calls: c, keys: keys, placement: placement, partitions: 2, former: newFitting(placement, 1)}
		err := c.watch(t.Context(), func() error {
			_, err := d.deal([]byte("key"), 0)
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
}
