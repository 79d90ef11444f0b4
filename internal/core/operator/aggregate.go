package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/slot"
)

// Aggregate keeps one aggregate for each key, and emits every update.
func Aggregate(def *Aggregation) Wire {
	return func(op *Op) error {
		store, err := openRows(op, def.Store, def.Table)
		if err != nil {
			return err
		}
		a := newAggregator(op, def, store.Cache, def.Table.NeedOld, store.keyOf)
		out, update := op.table(def.Table), new(Update)
		// Such an aggregate is copied once between commits, instead of for each record.
		copiesOnce := a.keepsOld && def.Table.Conflated && !store.Flat && !op.Recovers
		if copiesOnce {
			op.unstable = op.unstable.Union(slot.ReachOf(store.Type))
		}
		a.onRecord(func(in *input, rec *codec.Record) error {
			e, err := store.findToUpdate(rec)
			if err != nil {
				return err
			}
			if err := a.resume(e, rec.Key); err != nil {
				return err
			}
			a.add(in, rec.Key, rec.Value)
			update.Key = rec.Key
			a.describe(update, e, a.result(), resultTime(e, rec.Time), rec.Headers)
			if update.Value == nil {
				store.Delete(e, update.Time)
				return out.send(update)
			}
			if err := store.Update(e, update.Value, update.Time); err != nil {
				return err
			}
			e.History = a.draft.history
			if copiesOnce && !out.shared {
				e.History = oldIsHeld
			}
			return out.send(update)
		})
		return nil
	}
}
