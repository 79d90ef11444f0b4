//go:build !quick

package upgrades_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// hang is a callback that returns only when its test ends, once it has been called so many times.
type hang struct {
	t      *testing.T
	spared int64
	calls  atomic.Int64
}

func (h *hang) call() {
	if h.calls.Add(1) > h.spared {
		<-h.t.Context().Done()
	}
}

func (h *hang) serde() serde.Serde[string] {
	encode := func(dst []byte, text string) ([]byte, error) { return append(dst, text...), nil }
	return serde.Of(encode, func(data []byte) (string, error) { h.call(); return string(data), nil })
}

func (h *hang) migrating(r *rig) job {
	return func(b *stream.Builder) {
		r.counting("migrated")(b)
		b.MigrateStore("counts", "migrated", serde.Int64(), func(count int64) (int64, error) { h.call(); return count, nil })
	}
}

type pausing struct {
	partitioner.Placement
	pause func(partitions int32)
}

func (p pausing) Partition(key []byte, partitions int32) (int32, bool) {
	p.pause(partitions)
	return p.Placement.Partition(key, partitions)
}

func TestACallbackThatHangsBeforeAnyTaskRunsEndsInErrStuck(t *testing.T) {
	run := func(r *rig, define job) error { return r.app(define).Run(r.ctx) }
	for name, start := range map[string]func(*rig, *hang) error{
		"a migration's trial": func(r *rig, h *hang) error { return run(r, h.migrating(r)) },
		"a migration's copy": func(r *rig, h *hang) error {
			h.spared = 2 * keys // the start and the mover each try it
			return run(r, h.migrating(r))
		},
		"Check": func(r *rig, h *hang) error {
			_, err := r.app(h.migrating(r)).Check(r.ctx)
			return err
		},
		"a key's serde in Rescale": func(r *rig, h *hang) error {
			r.grow("in", 6)
			return r.app(func(b *stream.Builder) {
				b.Stream(r.topic("in"), asTexts).WithKeySerde(h.serde()).GroupByKey().Count("counts")
			}).Rescale(r.ctx)
		},
		"a placement that is tried with another count": func(r *rig, h *hang) error {
			placement := pausing{r.placement, func(partitions int32) {
				if partitions != 3 {
					h.call()
				}
			}}
			r.create("other", 3)
			r.check(r.writeTo("other", eachKey(keys, "v", 0)))
			return run(r, func(b *stream.Builder) { countByOperator(b.Stream(r.topic("other"), asTexts.WithPlacement(placement))) })
		},
		"the search for a starting point": func(r *rig, h *hang) error {
			r.create("other", 3)
			r.check(r.writeTo("other", eachKey(keys, "v", 0)))
			return run(r, func(b *stream.Builder) {
				late := b.Stream(r.topic("other"), consumed.With(text, h.serde()).WithStartAtEnd())
				late.GroupByKey().WindowedBy(window.Tumbling(time.Minute)).Count("windows")
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 3)
			r.write(eachKey(keys, "v", 0)...)
			r.run(r.counting("counts"))
			patient := r.cfg
			r.cfg.CallbackTimeout = 500 * time.Millisecond
			err := start(r, &hang{t: t})
			if !errors.Is(err, engine.ErrStuck) {
				t.Fatalf("got %v, want ErrStuck", err)
			}
			r.mentions(err.Error(), "the check or move of", "CallbackTimeout")
			r.cfg = patient
			r.write(eachKey(keys, "v", 1)...)
			r.run(r.counting("counts"))
			r.wantCounts(keys, "1", "2")
		})
	}
}

func TestAStopDoesNotWaitForAMigrationThatHangs(t *testing.T) {
	r := newRig(t, 3)
	r.write(eachKey(keys, "v", 0)...)
	r.run(r.counting("counts"))
	patient := r.cfg
	r.cfg.ShutdownTimeout = 500 * time.Millisecond
	h := &hang{t: t}
	instance := r.start(h.migrating(r))
	instance.await("the migration to begin", func() bool { return h.calls.Load() > 0 })
	instance.stop()
	r.cfg = patient
	r.write(eachKey(keys, "v", 1)...)
	r.run(r.counting("counts"))
	r.wantCounts(keys, "1", "2")
}
