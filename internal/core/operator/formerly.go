package operator

import (
	"math"
	"slices"
)

// FormerlyClosed is what a store's partitions had closed before its keys were
// dealt out anew. A partition's clock starts from the slowest of theirs, so
// that nothing becomes late, and this keeps the others' windows from opening again.
type FormerlyClosed struct {
	// Partition returns where the key with these stored bytes was.
	Partition func(key []byte) int32
	// Through and Emitted are as in ledger.Closed.
	Through, Emitted []int64
}

// formerLayouts has a store's FormerlyClosed, one for each rescale that still matters.
type formerLayouts struct {
	all []FormerlyClosed
	// through is the greatest time in them. For a later one, no key needs to be hashed.
	through int64
}

func (e *Env) formerLayoutsOf(store string) formerLayouts {
	f := formerLayouts{all: e.FormerlyClosed[store], through: math.MinInt64}
	for _, former := range f.all {
		f.through = max(f.through, slices.Max(former.Through))
	}
	return f
}

// closedFor returns the greatest time that any of a key's former partitions had closed.
func (f *formerLayouts) closedFor(key []byte) int64 {
	closed := int64(math.MinInt64)
	for _, former := range f.all {
		closed = max(closed, former.Through[former.Partition(key)])
	}
	return closed
}

func (f *formerLayouts) hadClosed(key []byte, at int64) bool {
	return at <= f.through && at <= f.closedFor(key)
}

func (f *formerLayouts) hadEmitted(key string, end int64) bool {
	return end <= f.through && slices.ContainsFunc(f.all, func(former FormerlyClosed) bool {
		return end <= former.Emitted[former.Partition([]byte(key))]
	})
}
