package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/timing"
)

// Stream is an operator's output of records, in a topology.
type Stream struct{ _ byte } // not empty, so that each has its own address

// Table is an operator's output of updates, in a topology.
type Table struct {
	// NeedOld is whether an operator downstream reads each update's Old.
	NeedOld bool
	// Conflated is whether an EmitLatest reads it, which needs only the Old of a key's first update after a commit.
	Conflated bool
}

// Update is a change to a table's row.
type Update struct {
	codec.Record
	// HasOld is whether there was a row. Old is its value, but only in a table with NeedOld.
	Old    any
	HasOld bool
	// Stale marks a version older than the row's current one.
	Stale bool
}

// row is a table's row as a lookup finds it. Its value is nil if there is none, and is borrowed.
type row struct {
	value any
	time  int64
}

// latest asks a lookup for a row's current value.
const latest = timing.Never

// outlet calls the operators downstream, in the order they were attached.
type outlet[M any] struct {
	receive  func(*M) error
	sent     int64
	attached bool
	// shared is whether several operators are attached.
	shared bool
}

type (
	streamOutlet = outlet[codec.Record]
	updateOutlet = outlet[Update]
)

func (o *outlet[M]) send(m *M) error {
	o.sent++
	return o.receive(m)
}

func (o *outlet[M]) attach(op *Op, receive func(*M) error) {
	op.sentHere = append(op.sentHere, &o.sent)
	if !o.attached {
		o.receive, o.attached = receive, true
		return
	}
	o.shared = true
	earlier := o.receive
	o.receive = func(m *M) error {
		if err := earlier(m); err != nil {
			return err
		}
		return receive(m)
	}
}

func discard[M any](*M) error { return nil }

// tablePorts is a Table in one task.
type tablePorts struct {
	updateOutlet
	// lookup is set by the operators that can answer one. Only a versioned or an expiring table heeds asOf.
	lookup func(key any, asOf int64) (row, error)
	// windows is set by a windowed aggregation, for a Suppress or a RollUp to follow.
	windows *windowed
	// onRepair are told the key of each aggregate that a rollback has rebuilt in new memory.
	onRepair []func(key any) error
}

// stream returns a stream's outlet in this task.
func (e *Env) stream(s *Stream) *streamOutlet {
	out, ok := e.locals[s].(*streamOutlet)
	if !ok {
		out = &streamOutlet{receive: discard[codec.Record]}
		e.locals[s] = out
	}
	return out
}

// table returns a table's ports in this task.
func (e *Env) table(t *Table) *tablePorts {
	ports, ok := e.locals[t].(*tablePorts)
	if !ok {
		ports = &tablePorts{updateOutlet: updateOutlet{receive: discard[Update]}}
		e.locals[t] = ports
	}
	return ports
}

// onRecord has receive called with each record of a stream.
func (op *Op) onRecord(in *Stream, receive func(*codec.Record) error) {
	if op.followsAhead() {
		receive = op.deferred(receive)
	}
	op.stream(in).attach(op, receive)
}

// onUpdate has receive called with each update of a table.
func (op *Op) onUpdate(in *Table, receive func(*Update) error) { op.table(in).attach(op, receive) }
