package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
)

// Combination merges the values of each key between commits, in front of the repartition that leads to their aggregation.
type Combination struct {
	// Topic is the repartition's, less the application's prefix.
	Topic   string
	In, Out *Stream
	codec.Serdes
	Merge Step
	// Windows, if set, keeps apart the records that are not in the same windows.
	Windows *timing.Windows
	// Passes has each record go on as it is.
	Passes bool
}

type combiner struct {
	*Combination
	op      *Op
	keys    *keyCodec
	out     *streamOutlet
	pending *pending
	value   *argument
	// id is the last record's key, and then the starts of its first and last windows.
	id   []byte
	next Update
}

// Combine runs a Combination. Where the task goes on after failures it merges nothing, as
// the error policy would skip or dead-letter all the records of a merged value that fails.
func Combine(def *Combination) Wire {
	return func(op *Op) error {
		out := op.stream(def.Out)
		if def.Passes || op.Recovers {
			op.onRecord(def.In, out.send)
			return nil
		}
		c := &combiner{
			Combination: def, op: op, out: out, keys: op.newKeyCodec(def.Key, def.Topic, op.Application+"-"+def.Topic),
			value: newArgument(def.Value.Type, slot.ReachOf(def.Value.Type)),
		}
		c.pending = newPending(op, def.Serdes, def.Value.Type, slot.NewSizer(def.Value.Type), func(u *Update) error { return out.send(&u.Record) })
		op.onRecord(def.In, c.add)
		return nil
	}
}

func (c *combiner) add(rec *codec.Record) (err error) {
	c.op.Enter()
	if rec.NoKey || rec.Value == nil {
		return c.out.send(rec) // for the aggregation to count as dropped
	}
	if c.id, err = c.keys.appendTo(c.id[:0], rec.Key); err != nil {
		return err
	}
	if c.Windows != nil {
		c.id = storage.AppendTime(c.id, c.Windows.First(rec.Time))
		c.id = storage.AppendTime(c.id, c.Windows.Last(rec.Time))
	}
	c.next.Key, c.next.Time = rec.Key, rec.Time
	held := c.pending.change(c.id, &c.next)
	if held.Value == nil {
		c.Value.Assign(held.value, c.value.own(rec.Value))
		held.Value, held.Time = held.value, rec.Time
	} else {
		c.prepareToChange(held.value)
		c.Merge(nil, held.value, c.value.own(rec.Value))
		held.Time = max(held.Time, rec.Time)
	}
	held.Headers = rec.Headers
	c.pending.measure(held)
	return nil
}

// prepareToChange comes before Merge, which may change the memory that a value points to. The journal has only its slot.
func (c *combiner) prepareToChange(value any) {
	switch {
	case c.value.copier == nil:
	case c.op.CopyOnWrite:
		c.value.copier.Detach(value)
	default:
		c.op.Journal.MarkIrreversible()
	}
}
