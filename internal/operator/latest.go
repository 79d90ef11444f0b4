package operator

import (
	"unsafe"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/flow"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/undo"
	"github.com/freshet-go/freshet/internal/wire"
)

type conflater[K, V any] struct {
	op     *flow.Op
	serdes codec.Serdes[K, V]
	keys   *flow.Keys[K]
	out    *flow.Outlet[flow.Update[K, V]]
	// knowsOld is whether HasOld can be trusted to tell a new row.
	knowsOld bool

	index   map[string]int
	pending []conflated[K, V]
	trail   *undo.Trail[replaced[K, V]]
	oldest  int64
	bytes   int64
}

type conflated[K, V any] struct {
	flow.Update[K, V]
	set bool
}

type replaced[K, V any] struct {
	at      int
	earlier conflated[K, V]
}

// EmitLatest emits one update for each changed key at each commit, in the order of their first changes.
func EmitLatest[K, V any](in *Table[K, V], name string, serdes codec.Serdes[K, V], knowsOld bool, table *Table[K, V]) Wire {
	return func(op *flow.Op) error {
		c := &conflater[K, V]{
			op: op, serdes: serdes, keys: flow.NewKeys(serdes.Key, name, flow.ChangelogTopic(op.Application, name)),
			out: table.Updates.In(op), knowsOld: knowsOld, index: map[string]int{}, oldest: timing.Never,
		}
		c.trail = undo.NewTrail(&op.Journal, func(r *replaced[K, V]) { c.pending[r.at] = r.earlier })
		op.Holds(func() int64 { return c.oldest })
		op.BeforeCommit(c.flush)
		op.OnClose(c.clear)
		in.Updates.Attach(op, c.add)
		return nil
	}
}

func (c *conflater[K, V]) add(u flow.Update[K, V]) error {
	c.op.Enter()
	if u.Stale {
		return nil
	}
	key, err := c.keys.Encode(u.Key)
	if err != nil {
		return err
	}
	at, known := c.index[string(key)]
	if !known {
		const mapSlot = 48
		at, c.pending = len(c.pending), append(c.pending, conflated[K, V]{})
		c.index[string(key)] = at
		size := int64(mapSlot + 2*len(key) + int(unsafe.Sizeof(u)))
		c.bytes += size
		c.op.Budget.Charge(size)
	}
	earlier := c.pending[at]
	if earlier.set {
		u.Old, u.HasOld = earlier.Old, earlier.HasOld
	}
	c.trail.Save(replaced[K, V]{at, earlier})
	c.pending[at] = conflated[K, V]{u, true}
	c.op.Journal.Lower(&c.oldest, u.Time)
	return nil
}

func (c *conflater[K, V]) flush() error {
	for i := range c.pending {
		u := &c.pending[i]
		if !u.set || c.knowsOld && u.NoValue && !u.HasOld {
			continue
		}
		if err := c.op.Attempt(func() error { return c.out.Send(u.Update) }, func() wire.Record { return letter(c.op, c.serdes, &u.Msg) }); err != nil {
			return err
		}
		// Each update is a step of its own, so that the journal stays small.
		c.op.Journal.Settle()
	}
	c.clear()
	return nil
}

func (c *conflater[K, V]) clear() {
	c.op.Budget.Charge(-c.bytes)
	clear(c.index)
	clear(c.pending)
	c.pending, c.bytes, c.oldest = c.pending[:0], 0, timing.Never
}
