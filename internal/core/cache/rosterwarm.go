package cache

import (
	"github.com/freshet-go/freshet/internal/wire"
)

// A key's chain is three dependent loads away, and in a large roster each waits for memory.
// Made for many keys at once and ahead of their use, those waits overlap.

// Rosters is the Prefetcher of indexed timelines. It reads nothing from storage.
type Rosters []*Timeline

// Room implements Prefetcher.
func (*Rosters) Room() int { return 0 }

// Prefetch implements Prefetcher.
func (*Rosters) Prefetch([]wire.Record) error { return nil }

// Warm implements Prefetcher.
func (all *Rosters) Warm(records []wire.Record) {
	for _, t := range *all {
		r := t.roster
		if r == nil || r.byKey.count < fitsProcessorCache {
			continue
		}
		var hashes [WarmRun]uint64
		for i := range records {
			hashes[i] = r.byKey.hashAt(0, records[i].Key)
		}
		r.warmChains(hashes[:len(records)])
	}
}

// warmChains loads some chains, and the latest entry of each.
func (r *roster) warmChains(hashes []uint64) {
	var entries [WarmRun]*Entry
	r.byKey.warm(hashes, &entries)
	for i, head := range entries[:len(hashes)] {
		if head == nil {
			continue
		}
		if links := head.Value.(*chain).root.links; len(links) > 0 {
			entries[i] = links[len(links)-1].entry
		}
	}
	r.byKey.touch(entries[:len(hashes)])
}

// warmOldest comes before an entry's removal. If that is the oldest, it loads what removing the next oldest will need.
func (r *roster) warmOldest(removed *Entry, all *hashTable) {
	if r.byKey.count < fitsProcessorCache {
		return
	}
	links := r.byTime.oldest()
	if links[0].entry != removed || links[0].high <= r.warmedThrough {
		return
	}
	r.warmedThrough = links[len(links)-1].high
	var entries [nodeLinks]*Entry
	for i := range links {
		entries[i] = links[i].entry
	}
	all.touch(entries[:len(links)])
	var ofEntries, ofChains [nodeLinks]uint64
	for i, e := range entries[:len(links)] {
		ofEntries[i] = all.hash(e.key)
		ofChains[i] = r.byKey.hash(recordKey(e))
	}
	all.warmSlots(ofEntries[:len(links)])
	r.warmChains(ofChains[:len(links)])
}
