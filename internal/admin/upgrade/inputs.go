package upgrade

import (
	"slices"
	"strings"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
)

// seenKey is a key of an input, and the partition that it was found on.
type seenKey struct {
	key       string
	partition int32
}

// inputKeys returns the distinct keys of a sample.
func (u *Upgrade) inputKeys(source *graph.Source, from func(wire.TopicPartition) int64) (keys []seenKey) {
	placer, seen := codec.KeyPlacer{Placement: u.watchedPlacementOf(source), Suffix: source.Key.WindowSuffix}, map[seenKey]bool{}
	for partition, rec := range u.sample(source.Topic, from) {
		if _, isHashed := placer.Hashed(rec.Key, u.Inputs[source.Topic].Partitions); !isHashed {
			continue
		}
		if key := (seenKey{string(rec.Key[:len(rec.Key)-placer.Suffix]), partition}); !seen[key] {
			seen[key] = true
			keys = append(keys, key)
		}
	}
	return keys
}

// misplaced returns the keys that a placement puts elsewhere among so many partitions.
func misplaced(keys []seenKey, placement partitioner.Placement, partitions int32) (left []seenKey) {
	for _, seen := range keys {
		if seen.partition >= partitions {
			left = append(left, seen)
		} else if chosen, isHashed := placement.Partition([]byte(seen.key), partitions); isHashed && chosen != seen.partition {
			left = append(left, seen)
		}
	}
	return left
}

// formerCounts returns the smaller partition counts for which an input's first unread records were
// placed. Kafka keeps no record of them, so it returns none unless they account for every key of a sample.
func (u *Upgrade) formerCounts(source *graph.Node) (counts []int32) {
	// With fewer keys or more counts, a partitioner of the user's own could pass for the declared one.
	const fewestKeys, mostCounts = 16, 3
	placement, actual, from := u.watchedPlacementOf(source.Source), u.Inputs[source.Source.Topic].Partitions, u.unread
	if actual <= 1 {
		return nil
	}
	if slices.Contains(u.starting(), source) {
		from = func(tp wire.TopicPartition) int64 { return u.offsetOf(tp, u.startOf(source)) }
	}
	keys := u.inputKeys(source.Source, from)
	if len(misplaced(keys, placement, 1)) < fewestKeys { // any key fits the first partition
		return nil
	}
	for left := misplaced(keys, placement, actual); len(left) > 0; {
		best, bestLeft := int32(0), left
		for count := int32(1); count < actual; count++ {
			if rest := misplaced(left, placement, count); len(rest) < len(bestLeft) {
				best, bestLeft = count, rest
			}
		}
		if best == 0 || len(counts) == mostCounts {
			return nil
		}
		counts, left = append(counts, best), bestLeft
	}
	return counts
}

// checkDeclared refuses to leave state to an input's declared placement if its latest keys show another.
// A declaration that has just changed is believed, as the producers may be changing with it.
func (u *Upgrade) checkDeclared(store *graph.Store, source *graph.Node) {
	from, partitions := source.Source, u.Plan.Partitions(source)
	isOther := func(was string) bool { return strings.HasPrefix(was, declaredPrefix) && was != u.placementOf(source) }
	if !from.Guarded || partitions == 1 || u.Plan.Route(source).Forwarders > 0 || slices.ContainsFunc(u.last.Stores[store.Name].Placements, isOther) {
		return
	}
	keys := u.inputKeys(from, u.latest)
	former := u.placedOver(store, source)
	fits := func(placement partitioner.Placement) bool {
		return len(misplaced(misplaced(keys, placement, partitions), placement, former)) == 0
	}
	i := slices.IndexFunc(codec.KnownPlacements, func(known codec.KnownPlacement) bool { return fits(known.Placement) })
	if i >= 0 && !fits(u.watchedPlacementOf(from)) {
		known := codec.KnownPlacements[i]
		u.find(Refuse, topicNamed(from.Topic), "its keys are placed by %v, and so would miss state that is placed by %v: "+
			"add .WithPlacement(partitioner.%s()) to its consumed options, or have a Repartition follow it", known.Placement, from.Placement, known.Constructor)
	}
}
