package upgrade

import (
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
)

// checkWays is for a store whose keys cannot show where their records belong, as those are re-keyed on the way or come
// over unlike partition counts. It compares the ways that they come with those recorded. Rescale cannot move such a store.
func (u *Upgrade) checkWays(store *graph.Store) {
	was, now := u.last.Stores[store.Name], u.describeStore(store)
	if len(now.Rekeyed)+len(now.Counts)+len(was.Counts) == 0 || was.Partitions == 0 {
		return
	}
	if !u.keepsItsCount(store) || u.isBlank(u.holder(u.changelogOf(store.Name))) {
		return
	}
	subject, before, after := storeNamed(store.Name), countsOf(was), countsOf(now)
	loses := slices.ContainsFunc(before, func(count int32) bool { return !slices.Contains(after, count) })
	gains := slices.ContainsFunc(after, func(count int32) bool { return !slices.Contains(before, count) })
	switch {
	case loses && gains:
		u.find(Refuse, subject, "its records came over %v partitions and would come over %v, and its keys do not show where its entries would belong: "+
			"keep the old count, give the store a new name to start it afresh, or replay the application", before, after)
	case loses:
		u.find(Warn, subject, "its records came over %v partitions and now come over %v: any that have changed count will miss their entries", before, after)
	}
	for _, placement := range now.Rekeyed {
		if now.Partitions > 1 && !hasPlacement(slices.Concat(was.Placements, was.Rekeyed), placement) {
			u.find(Warn, subject, "its keys do not show which records they belong to, and those now come by %s", placement)
		}
	}
}

func countsOf(store ledger.Store) []int32 {
	if len(store.Counts) > 0 {
		return store.Counts
	}
	return []int32{store.Partitions}
}
