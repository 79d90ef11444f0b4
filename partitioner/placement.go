package partitioner

import (
	"hash/crc32"
	"hash/fnv"
	"math"
)

// Placement is one client's rule for turning a key's bytes into a partition.
// Two topics are co-partitioned only if they share both a count and a Placement.
type Placement interface {
	// Partition returns key's partition. It reports false for a key that this
	// client spreads instead of hashing. numPartitions is positive.
	Partition(key []byte, numPartitions int32) (partition int32, hashed bool)
	// String names the rule, and is its identity: placements with the same name
	// are taken to agree.
	String() string
}

// ByMurmur2 is the placement of Java's clients, franz-go and Freshet.
func ByMurmur2() Placement { return byMurmur2{} }

type byMurmur2 struct{}

func (byMurmur2) String() string { return "murmur2" }
func (byMurmur2) Partition(key []byte, n int32) (int32, bool) {
	return (Murmur2(key) & math.MaxInt32) % n, true
}

// ByFNV1a is the placement of sarama, goka and kafka-go's Hash.
func ByFNV1a() Placement { return byFNV1a{} }

type byFNV1a struct{}

func (byFNV1a) String() string { return "FNV-1a" }
func (byFNV1a) Partition(key []byte, n int32) (int32, bool) {
	remainder := fnv1a(key) % n
	return max(remainder, -remainder), true
}

// ByMaskedFNV1a is the placement of sarama's reference partitioner and
// kafka-go's ReferenceHash, which clear the hash's sign bit.
func ByMaskedFNV1a() Placement { return byMaskedFNV1a{} }

type byMaskedFNV1a struct{}

func (byMaskedFNV1a) String() string { return "masked FNV-1a" }
func (byMaskedFNV1a) Partition(key []byte, n int32) (int32, bool) {
	return (fnv1a(key) & math.MaxInt32) % n, true
}

func fnv1a(key []byte) int32 {
	h := fnv.New32a()
	_, _ = h.Write(key) // a hash never fails to write
	return int32(h.Sum32())
}

// ByCRC32 is the placement of librdkafka and the clients built on it. It
// spreads empty keys.
func ByCRC32() Placement { return byCRC32{} }

type byCRC32 struct{}

func (byCRC32) String() string { return "CRC32" }
func (byCRC32) Partition(key []byte, n int32) (int32, bool) {
	return int32(crc32.ChecksumIEEE(key) % uint32(n)), len(key) > 0
}
