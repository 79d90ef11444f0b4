// Package materialized holds the options of an operator's store.
package materialized

import (
	"time"

	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/serde"
)

type options[V any] = spec.Sealed[option.Store[V]]

// Materialized names a store and says how to keep it. Its methods return changed copies.
type Materialized[V any] struct{ options[V] }

// Store is a Materialized or, where the operator knows the serde already, just
// the store's name.
type Store[V any] interface{ string | Materialized[V] }

// As names a store and gives the serde of its values. The name alone identifies
// the state: its changelog is <application>-<name>-changelog. The serde may be
// nil where the operator knows it.
func As[V any](name string, value serde.Serde[V]) Materialized[V] {
	return Materialized[V]{spec.Seal(option.Store[V]{Name: name, Serde: value})}
}

func (m Materialized[V]) with(change func(*option.Store[V])) Materialized[V] {
	o := spec.Open(m)
	change(&o)
	return Materialized[V]{spec.Seal(o)}
}

// InMemory keeps the store in memory instead of on disk. It is still logged,
// and is restored whole at each start.
func (m Materialized[V]) InMemory() Materialized[V] {
	return m.with(func(o *option.Store[V]) { o.InMemory = true })
}

// KeepAfterClose keeps each window for this much event time after it closes, so
// that it can still be read. By default a window is removed as it closes.
func (m Materialized[V]) KeepAfterClose(keep time.Duration) Materialized[V] {
	return m.with(func(o *option.Store[V]) { o.Retention = keep })
}

// Versioned keeps a table's earlier values for this much event time. A stream
// then joins the value that was in force at each record's own time.
func (m Materialized[V]) Versioned(history time.Duration) Materialized[V] {
	return m.with(func(o *option.Store[V]) { o.History = &history })
}
