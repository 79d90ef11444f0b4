package codec

import "github.com/freshet-go/freshet/partitioner"

// KnownPlacement is a placement that a topic's writers may be using.
type KnownPlacement struct {
	partitioner.Placement
	// Constructor is its function in package partitioner.
	Constructor, Clients string
}

// The placements of known clients.
var (
	Murmur2         = KnownPlacement{partitioner.ByMurmur2(), "ByMurmur2", "Java, franz-go, Freshet"}
	MaskedFNV1a     = KnownPlacement{partitioner.ByMaskedFNV1a(), "ByMaskedFNV1a", "sarama's reference partitioner"}
	KnownPlacements = []KnownPlacement{
		Murmur2,
		{partitioner.ByFNV1a(), "ByFNV1a", "sarama, goka"},
		MaskedFNV1a,
		{partitioner.ByCRC32(), "ByCRC32", "librdkafka"},
		{partitioner.ByJavaHashCode(), "ByJavaHashCode", "Spring Cloud Stream"},
	}
)
