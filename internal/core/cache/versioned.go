package cache

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/undo"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/serde"
)

// version is a key's value from some time on. It is never changed once stored.
type version struct {
	// value is a slot of the version's own, or nil for a deletion.
	value any
}

// VersionValue returns the slot of an entry of a Versioned store, or nil if it is a deletion.
func VersionValue(e *Entry) any { return e.Value.(*version).value }

// VersionSerde returns the serde with which to open the Timeline of a Versioned store.
func VersionSerde(values *codec.Serde) *codec.Serde {
	return &codec.Serde{
		Type: slot.TypeOf[version](),
		Append: func(ctx *serde.Context, dst []byte, v any) ([]byte, error) {
			value := v.(*version).value
			dst = storage.AppendVersionFlag(dst, value == nil)
			if value == nil {
				return dst, nil
			}
			return values.Append(ctx, dst, value)
		},
		Decode: func(ctx *serde.Context, data []byte, into any) error {
			v := into.(*version)
			v.value = nil
			data, deleted, err := storage.SplitVersion(data)
			if err != nil || deleted {
				return err
			}
			v.value = values.New()
			return values.Decode(ctx, data, v.value)
		},
	}
}

// Versioned keeps each key's history for a stretch of event time.
type Versioned struct {
	*Timeline
	// Plain copies the values inside the versions.
	Plain   Values
	History int64
	// Newest is the greatest timestamp written, and Pruned the time before which
	// superseded versions are gone. Both are committed counters.
	Newest, Pruned *int64
	// Awaited returns the event time from which a repartition may yet bring records to the store, or timing.Never.
	Awaited func() int64
	// PrunedElsewhere, if set, reports whether the partition that had a key before a rescale had pruned past a time.
	PrunedElsewhere func(key []byte, at int64) bool
	written         version
	// resumeAt is the position, at the time Pruned, at which pruning stopped. A restart begins that time again.
	resumeAt  string
	resumeLog *undo.Log[string]
}

// NewVersioned takes a timeline that was opened with VersionSerde(values).
func NewVersioned(timeline *Timeline, values *codec.Serde, history int64, newest, pruned *int64, awaited func() int64) *Versioned {
	plain := Values{Serde: values.Announced(timeline.config.EnterSerde), ctx: timeline.ctx, store: timeline.store}
	v := &Versioned{Timeline: timeline, Plain: plain, History: history, Newest: newest, Pruned: pruned, Awaited: awaited}
	v.resumeLog = undo.NewLog(v.config.Journal, func(earlier *string) { v.resumeAt = *earlier })
	return v
}

// horizon returns the time to which the history reaches back. An edit that lengthens it brings back nothing that was pruned.
func (v *Versioned) horizon() int64 {
	return max(min(v.Awaited(), *v.Newest)-v.History, *v.Pruned)
}

func (v *Versioned) isBeyondHistory(key []byte, at int64) bool {
	return at < v.horizon() || v.PrunedElsewhere != nil && v.PrunedElsewhere(key, at)
}

// AsOf returns the version of key in force at a time, or nil. Further back than
// the history reaches, only a key's current version can answer.
func (v *Versioned) AsOf(key []byte, at int64) (*Entry, error) {
	bound := at
	if v.isBeyondHistory(key, at) {
		bound = timing.Never
	}
	e, err := v.lastUpTo(key, bound)
	if e == nil || e.Time > at || VersionValue(e) == nil {
		return nil, err
	}
	return e, nil
}

func (v *Versioned) lastUpTo(key []byte, at int64) (*Entry, error) {
	for e, err := range v.OfKey(key, 0, at, true) {
		return e, err
	}
	return nil, nil
}

// Written is what became of a version.
type Written struct {
	// Accepted is false for one older than the history reaches. Current is whether none is newer.
	Accepted, Current bool
	// Value is the store's copy, or nil for a deletion.
	Value any
}

// Write adds a copy of value as a version. Nil is a deletion.
func (v *Versioned) Write(key []byte, value any, at int64) (Written, error) {
	if v.isBeyondHistory(key, at) {
		return Written{}, nil
	}
	last, err := v.lastUpTo(key, timing.Never)
	if err != nil {
		return Written{}, err
	}
	written := Written{Accepted: true, Current: last == nil || last.Time <= at}
	if value != nil {
		written.Value = v.Plain.New()
		if err := v.Plain.Clone(written.Value, value); err != nil {
			return Written{}, err
		}
	}
	e, err := v.Find(key, at, 0)
	if err != nil {
		return Written{}, err
	}
	v.written.value = written.Value
	if err := v.Put(e, &v.written, at); err != nil {
		return Written{}, err
	}
	v.config.Journal.Raise(v.Newest, at)
	return written, v.prune()
}

// prune visits each version once, as it leaves the history: it hides the one
// before it for good, and a deletion has nothing left to hide.
func (v *Versioned) prune() error {
	horizon := v.horizon()
	if horizon-*v.Pruned <= v.History/8 {
		return nil
	}
	span := storage.Between(*v.Pruned, horizon-1, false)
	span.From = max(span.From, v.resumeAt)
	v.resumeLog.Save(v.resumeAt)
	v.resumeAt = ""
	// A write adds one version, so that pruning two keeps ahead.
	const leastVisited = 2
	visited := 0
	for e, err := range v.ByTime(span) {
		if err != nil {
			return err
		}
		if visited >= leastVisited && v.mustStop() {
			horizon, v.resumeAt = e.Time, v.Position(e)
			break
		}
		visited++
		hidden, err := v.lastUpTo([]byte(v.ID(e).Key), e.Time-1)
		if err != nil {
			return err
		}
		if hidden != nil {
			v.Remove(hidden, horizon)
		}
		if VersionValue(e) == nil {
			v.Remove(e, horizon)
		}
	}
	v.config.Journal.Set(v.Pruned, horizon)
	return nil
}
