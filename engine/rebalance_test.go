package engine_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// restores counts the restores that an instance starts, and the records that they read.
type restores struct{ started, records atomic.Int64 }

func (c *restores) watch(cfg engine.Config) engine.Config {
	cfg.OnRestore = func(p engine.RestoreProgress) {
		if p.Next == p.From {
			c.started.Add(1)
		}
		if p.Next == p.End {
			c.records.Add(p.Records)
		}
	}
	return cfg
}

func (r *rig) awaitTotal(n int64, instances ...*running) {
	r.Helper()
	instances[0].await("all records", func(engine.Stats) bool {
		var total int64
		for _, instance := range instances {
			total += instance.Stats().Processed
		}
		return total >= n
	})
}

// awaitMarkers waits until what is committed to the changelog can be read.
func (r *rig) awaitMarkers(partitions int32) {
	for partition := range partitions {
		r.check(r.admin.Read(r.ctx, wire.TopicPartition{Topic: r.changelog(), Partition: partition}, func([]wire.Record) error { return nil }))
	}
}

func TestInstancesComeAndGoUnderLoadAndNothingIsLostOrRepeated(t *testing.T) {
	const keys = 40
	r := newRig(t, 6)
	sent := 0
	// until keeps the input flowing while the group changes.
	until := func(instance *running, tasks int) {
		instance.await("its share", func(s engine.Stats) bool {
			r.send(keys, 5)
			sent += 5
			return len(s.Tasks) == tasks && s.Processed > 0
		})
	}
	a := r.start(r.summing(nil), r.config())
	until(a, 6)
	b := r.start(r.summing(nil), r.config())
	until(b, 3)
	c := r.start(r.summing(nil), r.config())
	until(c, 2)
	a.stop()
	until(c, 3)
	r.awaitTotal(int64(keys*sent), b, c, a)
	r.counted(keys, sent)
}

func TestATaskMovesOnlyWhenWarmAndTheOthersNeverStop(t *testing.T) {
	r := newRig(t, 4)
	r.send(400, 1)
	var old, fresh restores
	cfg := r.config()
	cfg.AcceptableLag = 1
	cfg.Workers = 1
	a := r.start(r.summing(nil), old.watch(cfg))
	a.awaitProcessed(400)
	r.awaitMarkers(4)
	cfg.StateDir = t.TempDir()
	b := r.start(r.summing(nil), fresh.watch(cfg))
	b.awaitTasks(2, 0)
	a.awaitTasks(2, 0)
	if old.started.Load() != 4 || fresh.records.Load() != 0 {
		t.Errorf("the old instance opened its 4 tasks %d times; the new one had %d records left to restore", old.started.Load(), fresh.records.Load())
	}
	r.send(400, 1)
	r.awaitTotal(800, a, b)
	r.counted(400, 2)
}

func TestAStandbyTakesOverWithoutARestore(t *testing.T) {
	r := newRig(t, 2)
	r.send(100, 1)
	var survivor restores
	cfg := r.config()
	cfg.Standbys = 1
	cfg.AcceptableLag = 1
	a := r.start(r.summing(nil), cfg)
	a.awaitProcessed(100)
	r.awaitMarkers(2)
	cfg.StateDir = t.TempDir()
	b := r.start(r.summing(nil), survivor.watch(cfg))
	a.awaitTasks(1, 1)
	b.awaitTasks(1, 1)
	a.stop()
	b.awaitTasks(2, 0)
	r.send(100, 1)
	b.awaitProcessed(100)
	r.counted(100, 2)
	if survivor.records.Load() != 0 {
		t.Errorf("%d records were left to restore", survivor.records.Load())
	}
}

func TestAStaticMembersTasksWaitForItsRestart(t *testing.T) {
	r := newRig(t, 4)
	var bystander restores
	cfg := r.config()
	cfg.InstanceID = "pod-a"
	a := r.start(r.summing(nil), cfg)
	a.awaitTasks(4, 0)
	b := r.start(r.summing(nil), bystander.watch(r.config()))
	b.awaitTasks(2, 0)
	a.awaitTasks(2, 0)
	a.stop()
	r.send(40, 2)
	a = r.start(r.summing(nil), cfg)
	r.awaitTotal(80, a, b)
	r.counted(40, 2)
	if bystander.started.Load() != 2 || a.Stats().Processed == 0 {
		t.Errorf("the other instance opened %d tasks, and the restarted one processed %d records", bystander.started.Load(), a.Stats().Processed)
	}
}

func TestAZombieThatWakesCommitsNothing(t *testing.T) {
	r := newRig(t, 1)
	r.send(10, 1000)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	var seen atomic.Int64
	cfg := r.config()
	cfg.InstanceID = "pod"
	zombie := r.start(r.summing(func(string, int64) {
		if seen.Add(1) == 9000 {
			close(frozen)
			<-thaw
		}
	}), cfg)
	<-frozen
	cfg.StateDir = t.TempDir()
	r.runToEnd(r.summing(nil), cfg)
	close(thaw)
	if err := zombie.wait(); !errors.Is(err, engine.ErrFenced) {
		t.Errorf("the zombie ended with %v", err)
	}
	r.counted(10, 1000)
}

func TestAStuckCallbackLosesItsPartitions(t *testing.T) {
	r := newRig(t, 1)
	r.send(1, 3)
	release := make(chan struct{})
	defer close(release)
	cfg := r.config()
	cfg.CallbackTimeout = time.Second
	cfg.ShutdownTimeout = time.Millisecond
	err := r.newApp(r.summing(func(string, int64) { <-release }), cfg).Run(r.ctx)
	r.mentions(err, r.in.Name(), "partition 0")
	if !errors.Is(err, engine.ErrStuck) {
		t.Fatalf("got %v", err)
	}
	r.runToEnd(r.summing(nil), r.config())
	r.counted(1, 3)
}

func TestAProcessorThatUsesItsStoreForEverIsStuck(t *testing.T) {
	r := newRig(t, 1)
	r.send(1, 1)
	var released atomic.Bool
	defer released.Store(true)
	cfg := r.config()
	cfg.CallbackTimeout = time.Second
	cfg.ShutdownTimeout = time.Millisecond
	store := processor.NewKeyValueStore("lists", serde.JSON[string](), serde.JSON[[]int64]())
	looping := r.build(func(b *stream.Builder) {
		b.Stream(r.in.Name(), readNumbers).ProcessValues("loop", func(c *processor.Context[string, int64]) (processor.Func[string, int64], error) {
			lists := store.Open(c)
			return func(rec record.Record[string, int64]) (err error) {
				for err == nil && !released.Load() {
					_, _, err = lists.Get(rec.Key)
				}
				return err
			}, nil
		}, store)
	})
	if err := r.newApp(looping, cfg).Run(r.ctx); !errors.Is(err, engine.ErrStuck) {
		t.Fatalf("got %v", err)
	}
}

func TestAHalfRestoredTaskCanLeaveAndComeBack(t *testing.T) {
	const keys = 2000
	r := newRig(t, 1)
	// Small batches, so that the restore takes several fetches.
	r.check(r.admin.Create(r.ctx, kafka.TopicSpec{Name: r.changelog(), Partitions: 1, Settings: map[string]string{"max.message.bytes": "10000"}}))
	r.send(keys, 1)
	cfg := r.config()
	cfg.AcceptableLag = 1
	r.runToEnd(r.summing(nil), cfg)

	halfway, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(halfway)
		<-resume
	})
	coldCfg := cfg
	coldCfg.StateDir = t.TempDir()
	coldCfg.Memory.Fetch = 1
	coldCfg.OnRestore = func(p engine.RestoreProgress) {
		if p.Records > 0 && p.Next < p.End {
			pause()
		}
	}
	cold := r.start(r.summing(nil), coldCfg)
	<-halfway
	warm := r.start(r.summing(nil), cfg)
	kafkatest.WaitFor(t, "the task to be revoked", func() bool {
		tasks := cold.Stats().Tasks
		return len(tasks) == 0 || tasks[0].Standby
	})
	close(resume)
	r.send(keys, 1)
	r.awaitTotal(keys, cold, warm)
	warm.stop()
	r.send(keys, 1)
	r.awaitTotal(2*keys, cold, warm)
	r.counted(keys, 3)
}
