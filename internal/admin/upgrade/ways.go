package upgrade

import (
	"maps"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
)

// checkWays is for a store whose keys cannot show where their records belong, as those are re-keyed on the way or come
// over unlike partition counts. It compares the ways that they come with those recorded. Rescale cannot move such a store.
func (u *Upgrade) checkWays(store *graph.Store) {
	was, now := u.last.Stores[store.Name], u.describeStore(store)
	before, after := countsOf(was), countsOf(now)
	if was.Partitions == 0 || len(now.Rekeyed) == 0 && len(before) == 1 && len(after) == 1 {
		return
	}
	if !u.keepsItsCount(store) || u.isBlank(u.holder(u.changelogOf(store.Name))) {
		return
	}
	const advice = "and its keys do not show where its entries would belong: keep the old count, give the store a new name to start it afresh, or replay the application"
	subject := storeNamed(store.Name)
	inputs := slices.Sorted(maps.Keys(was.Counts))
	changed := slices.IndexFunc(inputs, func(input string) bool { return isExchange(was.Counts[input], now.Counts[input]) })
	switch {
	case isExchange(before, after):
		u.find(Refuse, subject, "its records came over %v partitions and would come over %v, %s", before, after, advice)
	case changed >= 0:
		input := inputs[changed]
		u.find(Refuse, subject, "the records of topic %q came over %v partitions and would come over %v, %s", input, was.Counts[input], now.Counts[input], advice)
	case loses(before, after):
		u.find(Warn, subject, "its records came over %v partitions and now come over %v: any that have changed count will miss their entries", before, after)
	}
	for _, placement := range now.Rekeyed {
		if now.Partitions > 1 && !hasPlacement(slices.Concat(was.Placements, was.Rekeyed), placement) {
			u.find(Warn, subject, "its keys do not show which records they belong to, and those now come by %s", placement)
		}
	}
}

// countsByInput returns the counts of a store's sources, under each input whose records they bring.
func (u *Upgrade) countsByInput(sources []*graph.Node) map[string][]int32 {
	counts := map[string][]int32{}
	for _, source := range sources {
		for _, input := range source.Origins() {
			topic := input.Topic
			counts[topic] = append(counts[topic], u.Plan.Partitions(source))
			slices.Sort(counts[topic])
		}
	}
	return counts
}

func countsOf(store ledger.Store) []int32 {
	if len(store.Counts) == 0 {
		return []int32{store.Partitions}
	}
	return sortedSet(slices.Concat(slices.Collect(maps.Values(store.Counts))...))
}

// isExchange reports whether one count has gone and another has come.
func isExchange(before, after []int32) bool { return loses(before, after) && loses(after, before) }

// loses reports whether some count occurs less often than before.
func loses(before, after []int32) bool {
	left := slices.Clone(after)
	for _, count := range before {
		i := slices.Index(left, count)
		if i < 0 {
			return true
		}
		left = slices.Delete(left, i, i+1)
	}
	return false
}
