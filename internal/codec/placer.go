package codec

import (
	"fmt"

	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

// KeyPlacer places records by their encoded keys. It is for one goroutine.
type KeyPlacer struct {
	Placement partitioner.Placement
	// Suffix is the length of the window at the end of each key, which is not hashed.
	Suffix int
	// Spread counts keyless records; its start decides where the first one goes.
	Spread uint32
}

// Hashed returns the partition that key belongs on, if it belongs on one.
func (p *KeyPlacer) Hashed(key []byte, numPartitions int32) (int32, bool) {
	if key == nil || len(key) < p.Suffix {
		return 0, false
	}
	return p.Placement.Partition(key[:len(key)-p.Suffix], numPartitions)
}

// Place returns key's partition. Keyless records take the partitions in turn.
func (p *KeyPlacer) Place(key []byte, numPartitions int32) (int32, error) {
	partition, hashed := p.Hashed(key, numPartitions)
	if !hashed {
		p.Spread++
		return int32((p.Spread - 1) % uint32(numPartitions)), nil
	}
	if partition < 0 || partition >= numPartitions {
		return 0, fmt.Errorf("the placement %v chose partition %d of %d", p.Placement, partition, numPartitions)
	}
	return partition, nil
}

// Placer chooses a typed record's partitions. It is for one goroutine.
type Placer[K, V any] struct {
	KeyPlacer
	custom partitioner.StreamPartitioner[K, V]
	chosen []int32
}

// NewPlacer places by custom, which may be nil, and else as Java's producer
// does, but with any window left out of the hash.
func NewPlacer[K, V any](keys serde.Serde[K], custom partitioner.StreamPartitioner[K, V]) *Placer[K, V] {
	return &Placer[K, V]{KeyPlacer: KeyPlacer{Placement: partitioner.ByMurmur2(), Suffix: WindowSuffix(keys)}, custom: custom}
}

// ByKey is Partitions for the default choice.
func (p *Placer[K, V]) ByKey(key []byte, numPartitions int32) ([]int32, error) {
	partition, err := p.Place(key, numPartitions)
	p.chosen = append(p.chosen[:0], partition)
	return p.chosen, err
}

// Partitions returns the partitions of rec, whose encoded key is key. The
// result is valid until the next call.
func (p *Placer[K, V]) Partitions(topic string, rec record.Record[K, V], key []byte, numPartitions int32) ([]int32, error) {
	choice := partitioner.Default()
	if p.custom != nil {
		choice = p.custom.Partitions(topic, rec, numPartitions)
	}
	if choice.IsDefault() {
		return p.ByKey(key, numPartitions)
	}
	if err := choice.Err(); err != nil {
		return nil, fmt.Errorf("the partitioner %T failed for topic %q: %w", p.custom, topic, err)
	}
	p.chosen = choice.AppendTo(p.chosen[:0])
	for _, partition := range p.chosen {
		if partition < 0 || partition >= numPartitions {
			return nil, fmt.Errorf("the partitioner %T chose partition %d, but topic %q has partitions 0 to %d", p.custom, partition, topic, numPartitions-1)
		}
	}
	return p.chosen, nil
}
