package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
)

// Suppression says how long Suppress holds updates back, and how many. Its
// methods return changed copies. The buffer is a store on disk, so it needs no bound.
type Suppression struct {
	_       [0]func() // not comparable, so that it can come to hold anything
	limits  operator.Suppression
	windows bool
	detail  string
	err     error
}

// UntilWindowCloses emits each window's last update as the window closes, and
// no deletions. A bounded buffer that fills stops the application.
func UntilWindowCloses() Suppression {
	return Suppression{windows: true, detail: "until the window closes"}
}

// UntilTimeLimit emits a key's last update once event time is limit past the
// first one held. A bounded buffer that fills emits its oldest early.
func UntilTimeLimit(limit time.Duration) Suppression {
	millis, err := timing.Millis("the time limit", limit, 0)
	return Suppression{limits: operator.Suppression{TimeLimit: millis, EmitEarly: true}, detail: "for " + limit.String(), err: err}
}

// MaxRecords bounds each partition's buffer to this many keys.
func (s Suppression) MaxRecords(count int64) Suppression {
	s.limits.MaxRecords = count
	return s.bounded(count)
}

// MaxBytes bounds each partition's buffer to this many encoded bytes.
func (s Suppression) MaxBytes(bytes int64) Suppression {
	s.limits.MaxBytes = bytes
	return s.bounded(bytes)
}

func (s Suppression) bounded(bound int64) Suppression {
	if bound < 1 {
		s.err = errors.Join(s.err, fmt.Errorf("a buffer's bound is %d: it must be at least 1", bound))
	}
	return s
}

// CloseWhenIdle releases what a time limit holds, on the terms of
// window.Windows.CloseWhenIdle. UntilWindowCloses follows its windows' own setting.
func (s Suppression) CloseWhenIdle(timeout time.Duration) Suppression {
	if s.windows {
		s.err = errors.Join(s.err, errors.New("UntilWindowCloses follows its windows: give CloseWhenIdle to those"))
	}
	s.limits.Idle, s.err = timing.Idle(timeout, s.err)
	return s
}

// FailWhenFull makes a full buffer stop the application instead of emitting early.
func (s Suppression) FailWhenFull() Suppression {
	s.limits.EmitEarly = false
	return s
}

// Suppress holds updates back and emits only the last of each key. Directly
// after a windowed aggregation, EmitFinal does the same with no second store.
func (t Table[K, V]) Suppress[N ~string](named N, until Suppression) Table[K, V] {
	return Table[K, V]{def: t.def.suppress(string(named), until)}
}

func (t *tableDef) suppress(name string, until Suppression) *tableDef {
	t = t.clone()
	c, next := t.b.at("Suppress"), newTable(t.b, name, t.schema, t.placed)
	c.needName(name)
	c.fail(until.err)
	store := c.recordStore(name+"-store", storage.KeyValue, t.schema, operator.HoldsSuppressed)
	store.Format, store.Shape = operator.Suppressed, operator.Shape{Owner: store.Name, Text: "until a time limit"}
	if until.windows {
		store.Shape.Text = "until the window closes"
	}
	node := graph.Node{Name: name, Detail: until.detail, Stores: []*operator.StoreDef{store}, HoldsBack: true}
	switch {
	case until.detail == "":
		c.fail(errors.New("its Suppression is not set: use UntilWindowCloses or UntilTimeLimit"))
	case t.versioned:
		c.fail(errors.New("a versioned table cannot be suppressed, as that would lose versions: Materialize it without versions first"))
	case !until.windows:
		node.Wire = operator.SuppressForTime(t.ports, store, until.limits, next.ports)
	case t.windowed == nil:
		c.fail(errors.New("UntilWindowCloses needs the table of a windowed aggregation, with at most Filter, MapValues and Materialize in between"))
	case t.windowed.Store.Windows.PerKey:
		c.fail(errors.New("UntilWindowCloses cannot follow a clock for each key: call EmitFinal before the aggregation"))
	default:
		next.closed = t.windowed
		next.knowsOld = true // each window comes out once, so there is none
		node.Wire = operator.SuppressUntilClosed(t.ports, t.windowed, store, until.limits, next.ports)
	}
	next.node = c.add(node, t.node)
	return next
}
