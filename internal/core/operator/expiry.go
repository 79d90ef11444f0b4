package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// expiry removes a store's rows as event time reaches their deadlines, oldest first.
type expiry struct {
	op    *Op
	def   *StoreDef
	store *cache.Cache
	clock *watermark.Clock
	// out gets a tombstone for each. It is nil for a processor's store.
	out *tablePorts
	// needOld is that of the table.
	needOld   bool
	keys      *keyCodec
	tombstone Update
	old       any
}

type expiryOf string

// expire returns the expiry of an open store, which is nil if its rows last. Its clock follows all the
// operators that use the store, as a row must go when their time has come though no update does.
func (op *Op) expire(def *StoreDef, store *cache.Cache) *expiry {
	if x, known := op.locals[expiryOf(def.Name)].(*expiry); known || def.Expiry == 0 {
		return x
	}
	x := &expiry{op: op, def: def, store: store, keys: op.keysOf(def)}
	op.locals[expiryOf(def.Name)] = x
	x.clock = op.namedClock(def.Name+"/expiry", watermark.ClockConfig{Upstream: op.readersOf(def), NextDue: x.nextDue})
	x.clock.Add(x)
	shard := op.Stores.Shard(def.Spec, op.Partition)
	hide := func() { shard.HideBefore(x.clock.Now() - def.Expiry + 1) }
	op.onCommit = append(op.onCommit, hide)
	hide()
	return x
}

// emitTo has each row that expires deleted from a table.
func (x *expiry) emitTo(table *Table) {
	x.out, x.needOld = x.op.table(table), table.NeedOld
	x.tombstone = Update{Record: codec.Record{Key: x.def.Key.New()}, HasOld: true}
	x.old = x.store.New()
	x.op.Timing = &Timing{x.clock, x.nextDue}
	x.op.Buffered = func() int64 {
		if due := x.nextDue(); due <= *x.clock.Seen {
			return due
		}
		return timing.Never
	}
}

func (x *expiry) nextDue() int64 {
	earliest := x.store.Agenda.Earliest()
	if earliest == timing.Never {
		return timing.Never
	}
	return earliest + x.def.Expiry
}

// hides reports whether a row has expired for a record with this time, which the clock may be held back from. x may be nil.
func (x *expiry) hides(e *cache.Entry, asOf int64) bool {
	return x != nil && e.Present && e.Time+x.def.Expiry <= max(asOf, x.clock.Now())
}

// Horizon implements watermark.Timer. Neither silence nor the end of a run makes a row expire.
func (*expiry) Horizon() (int64, error) { return timing.Unknown, nil }

// Fire implements watermark.Timer.
func (x *expiry) Fire(now int64) (done bool, err error) {
	worked := false
	for e, err := range x.store.Agenda.Due(now - x.def.Expiry) {
		if err != nil || worked && x.op.mustStop() {
			return false, err
		}
		if err := x.remove(e); err != nil {
			return false, err
		}
		worked = true
	}
	return true, nil
}

func (x *expiry) remove(e *cache.Entry) error {
	x.op.Enter()
	deadline := e.Time + x.def.Expiry
	if x.out == nil {
		x.store.Delete(e, deadline)
		return nil
	}
	tombstone := &x.tombstone
	if err := x.keys.decode(e.Key(), tombstone.Key); err != nil {
		return err
	}
	tombstone.Time = deadline
	if x.needOld {
		x.store.Assign(x.old, e.Value)
		tombstone.Old = x.old
	}
	x.store.Delete(e, deadline)
	return x.op.attempt(
		func() error { return x.out.send(tombstone) },
		func() (wire.Record, error) { return x.op.deadLetterOf(x.def.Serdes, tombstone.Record) })
}
