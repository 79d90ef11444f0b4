package ledger

import (
	"bytes"
	"maps"
	"slices"

	"github.com/freshet-go/freshet/internal/wire"
)

// Topology is what a start must know of the topologies that ran before it.
type Topology struct {
	// Ledger is the id of the ledger's own topic. Where that has changed, all was copied from another cluster, and no id here holds.
	Ledger wire.TopicID `json:"ledger"`
	// Stores are by name, and the others by their topics' full names.
	Stores map[string]Store    `json:"stores"`
	Topics map[string]Internal `json:"topics"`
	Inputs map[string]Input    `json:"inputs"`
	// Moved is whether state has ever been moved, so that only an instance which reads the ledger can run it.
	Moved bool `json:"moved,omitzero"`
	// Staged are the topics whose new contents are whole in their staging topics, but not yet in place. Nothing runs until they are.
	Staged []Staged `json:"staged,omitempty"`
	// Obsolete are the topics that a move has yet to delete.
	Obsolete []string `json:"obsolete,omitempty"`
}

// Store describes a store's state.
type Store struct {
	// Definition is all that decides what its entries mean.
	Definition string `json:"definition"`
	// Types are its key's and value's names in Go. They can change with no change to the bytes.
	Types     string       `json:"types,omitempty"`
	Changelog wire.TopicID `json:"changelog"`
	// Placements says how the topics that bring it keys place them.
	Placements []string `json:"placements"`
	// Rekeyed is the same for the topics whose records get other keys on the way.
	Rekeyed []string `json:"rekeyed,omitempty"`
	// Partitions is the count of the widest topic of either kind. The changelog has more if its tasks also read a wider one.
	Partitions int32 `json:"partitions,omitzero"`
	// Counts has, for each input, those of the topics that bring its records. It goes by input, as a repartition can be renamed.
	Counts map[string][]int32 `json:"countsByInput,omitempty"`
	// Formerly are the names that it has had.
	Formerly []string `json:"formerly,omitempty"`
	// Closed is what former partitions had closed beyond the clocks that it took from them.
	Closed []Closed `json:"closed,omitempty"`
	// Unused marks one that the last topology did not have.
	Unused bool `json:"unused,omitzero"`
}

// Closed says which windows were closed when a store had another layout.
type Closed struct {
	Placement string `json:"placement"`
	// Through has, for each partition of that time, the greatest end of a closed window.
	// Emitted is the same for those that have gone out as final. A versioned store, or a processor's
	// windows, has only Through: the greatest time that the partition had forgotten.
	Through []int64 `json:"through"`
	Emitted []int64 `json:"emitted,omitempty"`
}

// Internal describes an internal topic that tasks read.
type Internal struct {
	Placement string `json:"placement"`
	// Types are as in Store.
	Types string `json:"types,omitempty"`
	// Reaches names the stores and outputs that its records go on to.
	Reaches []string `json:"reaches"`
	Unused  bool     `json:"unused,omitzero"`
}

// Input describes a topic of the user's that tasks read.
type Input struct {
	Reaches []string `json:"reaches"`
	// Partitions is the count for which the state beside it is placed, or 0 if there is none.
	Partitions int32 `json:"partitions,omitzero"`
	// Forwarders and Leftover are as in graph.Route.
	Forwarders int32 `json:"forwarders,omitzero"`
	Leftover   bool  `json:"leftover,omitzero"`
}

// Staged is a topic that is to be replaced.
type Staged struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	// Store is the one whose changelog it is, if any.
	Store string `json:"store,omitempty"`
}

// Record returns the entry.
func (t *Topology) Record() wire.Record { return encode(topologyKey, t) }

// Clone returns a copy whose maps can be changed. That of nil is empty.
func (t *Topology) Clone() *Topology {
	clone := &Topology{Stores: map[string]Store{}, Topics: map[string]Internal{}, Inputs: map[string]Input{}}
	if t != nil {
		clone.Ledger, clone.Moved = t.Ledger, t.Moved
		clone.Staged, clone.Obsolete = slices.Clone(t.Staged), slices.Clone(t.Obsolete)
		maps.Copy(clone.Stores, t.Stores)
		maps.Copy(clone.Topics, t.Topics)
		maps.Copy(clone.Inputs, t.Inputs)
	}
	return clone
}

// Equal reports whether two descriptions, which may be nil, say the same.
func (t *Topology) Equal(other *Topology) bool {
	return bytes.Equal(t.Record().Value, other.Record().Value)
}
