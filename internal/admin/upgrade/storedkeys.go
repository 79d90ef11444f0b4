package upgrade

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/wire"
)

// leastOdds are those against chance from which keys that fit a hash count as placed by it.
const leastOdds = 10_000

// storedKey is the key of a store's entry, and the partition that it is on.
type storedKey struct {
	// seenKey has the bytes that a source's placement is given. They are the stored ones if isReadable is false.
	seenKey
	stored     []byte
	isReadable bool
}

// storedKeys yields the distinct keys of a sample of a store's changelog. A few busy keys can fill a
// sample, so a thorough one reads every partition, and each until it has shown a sample's worth of keys.
func (u *Upgrade) storedKeys(store *graph.Store, source *graph.Node, thorough bool) iter.Seq[storedKey] {
	keys, subject := u.keyBytes(store.KeyBytes(source.Source, u.Application)), storeNamed(store.Name)
	return func(yield func(storedKey) bool) {
		for tp := range u.partitions(u.holder(u.changelogOf(store.Name))) {
			if !thorough && tp.Partition == samplePartitions {
				return
			}
			seen, records := map[string]bool{}, 0
			for rec := range u.read(tp, u.extent(tp).Start, u.extent(tp).High) {
				if records++; len(seen) == sampleRecords || !thorough && records > sampleRecords {
					break
				}
				stored, err := store.RecordKey(rec)
				if err != nil || len(stored) == 0 || operator.IsFanOut(rec) {
					continue // the restore names what it cannot read
				}
				key := u.readKey(&subject, keys, stored, tp.Partition)
				if !seen[key.key] && !yield(key) {
					return
				}
				seen[key.key] = true
			}
		}
	}
}

func (u *Upgrade) readKey(subject *string, keys *graph.KeyBytes, stored []byte, partition int32) storedKey {
	hashed := stored
	err := u.calls.run(subject, func() error {
		bytes, err := keys.Hashed(stored)
		if err == nil {
			hashed = bytes
		}
		return err
	})
	if outage.Blameless(err) {
		u.fail(err)
	}
	return storedKey{seenKey{string(hashed), partition}, stored, err == nil}
}

// placedOver returns the number of partitions over which a store's keys were placed. Its changelog has
// one for each task, and so has more than that if the tasks also read a wider topic for another operator.
func (u *Upgrade) placedOver(store *graph.Store, source *graph.Node) int32 {
	if recorded := u.last.Stores[store.Name].Partitions; recorded > 0 {
		return recorded
	}
	likely := u.countIfUnedited(store, source)
	if u.ownsItsTasks(store, source) && likely == u.Plan.Partitions(source) && u.readsAsBefore(source) {
		return likely // producers may leave some partitions out, and that is no reason to doubt an unedited topology
	}
	shown := u.countsShownByKeys(store, source)
	sources, _ := store.Sources()
	explains := func(other *graph.Node) bool {
		return other != source && slices.Contains(shown, u.Plan.Partitions(other))
	}
	if len(shown) == 0 || slices.Contains(shown, likely) || slices.ContainsFunc(sources, explains) {
		return likely
	}
	return shown[0]
}

// ownsItsTasks reports whether a store's tasks read no topic but for it, and each of those with a source's count.
func (u *Upgrade) ownsItsTasks(store *graph.Store, source *graph.Node) bool {
	inputs, meetsAll := store.Inputs(), u.Graph.MeetsAllSources(store.Name, store.Sub)
	return !slices.ContainsFunc(u.Graph.Sources(store.Sub), func(other *graph.Node) bool {
		isUnrelated := !meetsAll && !slices.Contains(inputs, other)
		return isUnrelated || u.Plan.Partitions(other) != u.Plan.Partitions(source)
	})
}

// readsAsBefore reports whether a source has been read, and no topic that has been read is left out of the topology.
func (u *Upgrade) readsAsBefore(source *graph.Node) bool {
	isRead := map[string]bool{}
	for _, n := range u.sources() {
		isRead[n.TopicIn(u.Application)] = true
	}
	for tp := range u.offsets {
		if !isRead[tp.Topic] {
			return false
		}
	}
	return u.hasRead(source.TopicIn(u.Application))
}

// countIfUnedited is placedOver for a store that had the same sources when it was written.
func (u *Upgrade) countIfUnedited(store *graph.Store, source *graph.Node) int32 {
	changelog := u.holder(u.changelogOf(store.Name))
	all := u.topic(changelog).Partitions
	if !u.Graph.SharesTask(source) {
		return all
	}
	count := cmp.Or(u.last.Inputs[source.Source.Topic].Partitions, u.topic(u.holder(source.TopicIn(u.Application))).Partitions, u.Plan.Partitions(source))
	if u.partitionsInUse(changelog) > count {
		return all // the keys came another way
	}
	return min(count, all)
}

// partitionsInUse leaves out a topic's last partitions, if nothing was ever written to them.
func (u *Upgrade) partitionsInUse(topic string) int32 {
	used := u.topic(topic).Partitions
	for used > 0 && u.extent(wire.TopicPartition{Topic: topic, Partition: used - 1}).High == 0 {
		used--
	}
	return used
}

// countsShownByKeys returns, in order, the counts over which a known hash puts a store's keys where they are.
// It returns none if the keys are too few to tell, or if they reach the changelog's last partition.
func (u *Upgrade) countsShownByKeys(store *graph.Store, source *graph.Node) []int32 {
	changelog := u.holder(u.changelogOf(store.Name))
	used, all := u.partitionsInUse(changelog), u.topic(changelog).Partitions
	if counts, asked := u.shownCounts[store.Name]; asked || used == 0 || used == all {
		return counts
	}
	var keys []seenKey
	for key := range u.storedKeys(store, source, false) {
		keys = append(keys, key.seenKey)
	}
	var counts []int32
	chances := float64(len(codec.KnownPlacements)) * float64(all-used+1)
	for count := used; count <= all; count++ {
		fits := func(known codec.KnownPlacement) bool { return len(misplaced(keys, known.Placement, count)) == 0 }
		if math.Pow(float64(count), float64(len(keys))) >= leastOdds*chances && slices.ContainsFunc(codec.KnownPlacements, fits) {
			counts = append(counts, count)
		}
	}
	u.shownCounts[store.Name] = counts
	return counts
}
