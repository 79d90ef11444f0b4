package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// Distinction says which records repeat each other.
type Distinction struct {
	In, Out *Stream
	Store   *StoreDef
	// IDOf is nil if all of a key's records do.
	IDOf   func(value any) string
	Within int64
}

// distinct remembers the records that it has passed. Two with one key and id are more than Within
// apart, so each has its own stretch of that length, and a repeat lies in the same or the next.
//
// An entry's key is the record's, after its length, then the id and the stretch's number. It has the record's timestamp, the
// event time at which it is forgotten and, at least once, the record's offset and a hash of its topic.
type distinct struct {
	*Distinction
	op    *Op
	store *cache.Cache
	keys  *keyCodec
	clock *watermark.Clock
	// newest is the greatest timestamp that has passed.
	newest *int64
	key    []byte
}

// Distinct drops each record that repeats one which it has passed.
func Distinct(def *Distinction) Wire {
	return func(op *Op) error {
		store, err := op.openAgenda(def.Store)
		if err != nil {
			return err
		}
		name := def.Store.Name
		d := &distinct{
			Distinction: def, op: op, store: store, keys: op.keysOf(def.Store),
			clock: op.newClock(name, 0), newest: op.counter(name+Newest, timing.Unknown),
		}
		d.clock.Add(d)
		out := op.stream(def.Out)
		op.onRecord(def.In, func(rec *codec.Record) error {
			op.Enter()
			if rec.NoKey {
				return op.Drop(record.DropNoKey)
			}
			repeats, err := d.take(rec)
			switch {
			case err != nil:
			case repeats:
				err = op.Drop(record.DropDuplicate)
			default:
				err = out.send(rec)
			}
			if err != nil {
				return err
			}
			return d.clock.Fire()
		})
		_, err = op.checkShape(def.Store)
		return err
	}
}

// take reports whether a record is a repeat, and remembers it if not. One with no value or no id never is.
func (d *distinct) take(rec *codec.Record) (repeats bool, err error) {
	if rec.Value == nil {
		return false, nil
	}
	var id string
	if d.IDOf != nil {
		if id = d.IDOf(rec.Value); id == "" {
			return false, nil
		}
	}
	key, err := d.keys.encode(rec.Key)
	if err != nil {
		return false, err
	}
	d.key = append(storage.AppendSized(d.key[:0], key), id...)
	now := d.clock.Observe(rec.Time)
	own := rec.Time / (d.Within + 1)
	for stretch := max(0, own-1); stretch <= own+1 && stretch*(d.Within+1) <= *d.newest; stretch++ {
		e, err := d.store.Peek(storage.AppendTime(d.key, stretch))
		if err != nil {
			return false, err
		}
		near := max(e.Time-rec.Time, rec.Time-e.Time) <= d.Within
		if e.Present && near && numberIn(e, 0) > now && !d.isReadAgain(e) {
			return true, nil
		}
	}
	return false, d.remember(own, rec.Time, now)
}

// remember counts from now for a record that is older, so that a backfill's are kept as long as any.
func (d *distinct) remember(stretch, timestamp, now int64) error {
	e, err := d.store.Load(storage.AppendTime(d.key, stretch))
	if err != nil {
		return err
	}
	d.op.Journal.Raise(d.newest, timestamp)
	forgotten := max(timestamp, now) + d.Within + 1
	if !d.op.AtLeastOnce {
		return putNumbers(d.store, e, timestamp, forgotten)
	}
	return putNumbers(d.store, e, timestamp, forgotten, d.op.Origin.Offset, hashOf(d.op.Origin.Topic))
}

// isReadAgain reports whether an entry is the very record's that is being processed. A crash has then
// kept this store's change and lost the offset, and perhaps what the record did to other stores.
func (d *distinct) isReadAgain(e *cache.Entry) bool {
	origin := d.op.Origin
	return d.op.AtLeastOnce && origin.Topic != "" && !e.Dirty() && numberIn(e, 1) == origin.Offset && numberIn(e, 2) == hashOf(origin.Topic)
}

// Horizon implements watermark.Timer.
func (*distinct) Horizon() (int64, error) { return timing.Unknown, nil }

// Fire implements watermark.Timer.
func (d *distinct) Fire(now int64) (done bool, err error) {
	worked := false
	for e, err := range d.store.Agenda.Due(now) {
		if err != nil || worked && d.op.mustStop() {
			return false, err
		}
		d.store.Delete(e, e.Time)
		worked = true
	}
	return true, nil
}
