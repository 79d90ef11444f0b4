package graph

import (
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/serde"
)

// PlacementName says how a source's keys are placed. Sources with the same are taken to agree.
func (s *Source) PlacementName() string {
	if s.Placement != nil {
		return s.Placement.String()
	}
	return fmt.Sprintf("the partitioner %T", s.Partitioner.Original)
}

// Sources returns those from which records reach a store's operators: all, or only those whose keys do unchanged.
// A foreign-key join's responses are left out, as they follow their left rows.
func (s *Store) Sources() (all, keeping []*Node) {
	add := func(to, sources []*Node) []*Node {
		for _, n := range sources {
			if !n.Source.Responses && !slices.Contains(to, n) {
				to = append(to, n)
			}
		}
		return to
	}
	for _, user := range s.Users {
		all, keeping = add(all, user.Sources()), add(keeping, user.KeySources())
	}
	return all, keeping
}

// KeyBytes turns a key's bytes in one topic into those by which a source places it. It is for one goroutine.
type KeyBytes struct {
	// AfterDecode, if set, is called once a key has been decoded.
	AfterDecode func()

	from, to       *codec.Serde
	fromCtx, toCtx serde.Context
	key            any
	scratch        []byte
}

// NewKeyBytes is for keys that a serde wrote for a topic.
func NewKeyBytes(keys *codec.Serde, topic string, source *Source, application string) *KeyBytes {
	return &KeyBytes{
		from: keys, to: source.Key, key: keys.New(), scratch: []byte{},
		fromCtx: serde.Context{Topic: topic, IsKey: true}, toCtx: serde.Context{Topic: source.TopicIn(application), IsKey: true},
	}
}

// KeyBytes is for the keys of the store, as a source places them.
func (s *Store) KeyBytes(source *Source, application string) *KeyBytes {
	return NewKeyBytes(s.Key, operator.ChangelogTopic(application, s.Name), source, application)
}

// Decoded returns a key in a slot of the source's type, or nil if the two types differ.
func (k *KeyBytes) Decoded(stored []byte) (any, error) {
	if !k.from.Is(k.to.Type) {
		return nil, nil
	}
	err := k.from.Decode(&k.fromCtx, stored, k.key)
	if k.AfterDecode != nil {
		k.AfterDecode()
	}
	return k.key, err
}

// Hashed returns the bytes that a placement is given, which have no window. They are valid until the next call.
func (k *KeyBytes) Hashed(stored []byte) (hashed []byte, err error) {
	suffix := k.from.WindowSuffix
	hashed = stored
	if k.from != k.to && k.from.Is(k.to.Type) {
		if _, err := k.Decoded(stored); err != nil {
			return nil, err
		}
		if k.scratch, err = k.to.Append(&k.toCtx, k.scratch[:0], k.key); err != nil {
			return nil, err
		}
		hashed, suffix = k.scratch, k.to.WindowSuffix
	}
	return hashed[:max(0, len(hashed)-suffix)], nil
}

// Mismatches describes each store that is shared by processors whose inputs do not put a key on the same partition.
func (p *Plan) Mismatches() (found []string) {
	for _, store := range p.Graph.Stores() {
		_, sources := store.Sources()
		for _, other := range sources {
			first := sources[0]
			agree := first.Source.Placement == nil || other.Source.Placement == nil || first.Source.PlacementName() == other.Source.PlacementName()
			if p.partitions[first] == p.partitions[other] && (agree || p.partitions[first] == 1) {
				continue
			}
			found = append(found, fmt.Sprintf("store %q gets the keys of %s and of %s, so what is stored for one is not found for the other: "+
				"Repartition them alike", store.Name, p.describeSource(first), p.describeSource(other)))
			break
		}
	}
	return found
}

func (p *Plan) describeSource(n *Node) string {
	return fmt.Sprintf("topic %q (%d partitions, by %s)", n.TopicIn(p.Application), p.partitions[n], n.Source.PlacementName())
}
