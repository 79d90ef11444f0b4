package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/slot"
)

// Conflation emits one update for each changed key at each commit, in the order of their first changes.
type Conflation struct {
	Name    string
	In, Out *Table
	// Serdes has no Value if the table's is not known.
	codec.Serdes
	Values *slot.Type
	// KnowsOld is whether HasOld can be trusted to tell a new row.
	KnowsOld bool
	// Aggregations are those whose aggregates the table's values can share memory with.
	Aggregations []*Table
}

// conflater alone keeps values without a deep copy, which would cost an aggregate's
// size at each record. That is safe as a table's value changes only with an update
// of its key, which replaces the one held, or with a repair, of which it is told.
type conflater struct {
	*Conflation
	op      *Op
	keys    *keyCodec
	out     *tablePorts
	pending *pending
}

// EmitLatest runs a Conflation.
func EmitLatest(def *Conflation) Wire {
	return func(op *Op) error {
		c := &conflater{Conflation: def, op: op, out: op.table(def.Out), keys: op.newKeyCodec(def.Key, def.Name, ChangelogTopic(op.Application, def.Name))}
		c.pending = newPending(op, def.Serdes, def.Values, slot.NewShallowSizer(def.Values), c.emit)
		op.onUpdate(def.In, c.add)
		for _, aggregation := range def.Aggregations {
			ports := op.table(aggregation)
			ports.onRepair = append(ports.onRepair, c.refresh)
		}
		return nil
	}
}

// add keeps an update. The old value of a key's first stays that of them all.
func (c *conflater) add(u *Update) error {
	c.op.Enter()
	if u.Stale {
		return nil
	}
	key, err := c.keys.encode(u.Key)
	if err != nil {
		return err
	}
	held := c.pending.change(key, u)
	held.Value, held.Time, held.Headers = nil, u.Time, u.Headers
	if u.Value != nil {
		c.Values.Assign(held.value, u.Value)
		held.Value = held.value
		c.pending.measure(held)
	}
	return nil
}

func (c *conflater) emit(u *Update) error {
	if c.KnowsOld && u.Value == nil && !u.HasOld {
		return nil
	}
	return c.out.send(u)
}

// refresh reads a held value again, as a failed record may have changed the memory that it shares with an aggregate.
func (c *conflater) refresh(key any) error {
	encoded, err := c.keys.encode(key)
	if err != nil {
		return err
	}
	held := c.pending.find(encoded)
	if held == nil || held.Value == nil {
		return nil
	}
	found, err := c.op.table(c.In).lookup(key, latest)
	if found.value != nil {
		c.Values.Assign(held.value, found.value)
	}
	return err
}
