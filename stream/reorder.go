package stream

import (
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/sealed"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/window"
)

// Reorder holds each record until event time is the delay past it, and releases
// them in timestamp order. One that is already older passes at once. Before a
// join with a versioned table, it gives that table's updates time to arrive.
//
// If the key has changed it repartitions first, as that would undo the order.
func (s Stream[K, V]) Reorder[N ~string](named N, delay window.Delay, options ...repartitioned.Repartitioned[K, V]) Stream[K, V] {
	return Stream[K, V]{def: s.def.reorder(string(named), delay, repartitionOf(options))}
}

func (s *streamDef) reorder(name string, delay window.Delay, options repartitionOptions) *streamDef {
	c := s.at("Reorder")
	c.needName(name)
	c.fail(sealed.Open(delay).Err)
	s = s.copartitioned(c, name, options.only(c), placed{})
	next, store := s.derive(nil, nil), c.recordStore(name+"-Buffer", storage.KeyValue, s.schema, operator.HoldsReordered)
	store.Format = operator.Buffered
	next.node = c.add(graph.Node{
		Name: name, Detail: delay.String(), Stores: []*operator.StoreDef{store}, HoldsBack: true,
		Wire: operator.Reorder(s.port, store, sealed.Open(delay), next.port),
	}, s.node)
	return next
}
