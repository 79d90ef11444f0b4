package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
)

// resolver joins responses with a task's left rows.
type resolver struct {
	*ForeignKeyJoin
	op   *Op
	rows *leftRows
	left *tablePorts
	// matched is nil in a left join.
	matched *cache.Cache
	out     *tablePorts
	update  Update
	// The slots of a left row's key, of its foreign key and of its result.
	key, foreignKey, result any
}

// Resolve joins each response with its left row, unless that has changed since.
func (j *ForeignKeyJoin) Resolve(responses *Stream) Wire {
	return func(op *Op) (err error) {
		r := &resolver{
			ForeignKeyJoin: j, op: op, rows: j.leftRows(op), left: op.table(j.Left), out: op.table(j.Out),
			key: j.LeftSerdes.Key.New(), foreignKey: j.Subscriptions.Key.New(), result: j.Result.New(),
		}
		if j.LeftOuter {
			op.onUpdate(j.Left, r.onLeftUpdate)
		} else if r.matched, err = op.openKeyValues(j.Matched, rawBytes()); err != nil {
			return err
		}
		op.LooksUpInputs = true
		if r.matched != nil {
			op.Prefetcher = r.matched
		}
		op.onRecord(responses, r.onResponse)
		return nil
	}
}

func (r *resolver) onResponse(rec *codec.Record) error {
	r.op.Enter()
	primaryKey, answer := *rec.Key.(*string), rec.Value.(*response)
	if err := r.rows.primaryKeys.decode(primaryKey, r.key); err != nil {
		return err
	}
	left, err := r.left.lookup(r.key, latest)
	if err != nil {
		return err
	}
	present, err := r.rows.fingerprint(left.value)
	if err != nil {
		return err
	}
	current := present == answer.fingerprint
	r.update = Update{Record: codec.Record{Key: r.key, Time: rec.Time, Headers: rec.Headers}}
	if current && r.matches(left.value != nil, answer.right != nil) {
		r.Join(left.value, answer.right, r.result)
		r.update.Value = r.result
	}
	emit := current
	if !r.LeftOuter {
		emit, err = r.noteMatch(primaryKey, left.value, current, answer.reply)
	}
	if err != nil || !emit {
		return err
	}
	return r.out.send(&r.update)
}

// noteMatch records whether a left row has a result in an inner join, and reports whether to emit the update.
//
// A response that came too late may have been the one to delete the result. So a later
// response does that, or this one if the row refers to nothing and none will come.
func (r *resolver) noteMatch(primaryKey string, left any, current bool, reply replyRule) (emit bool, err error) {
	matched, err := r.matched.Load([]byte(primaryKey))
	if err != nil {
		return false, err
	}
	refers := r.refers(left, r.foreignKey)
	switch {
	case !current && refers:
		return false, nil
	case r.update.Value != nil:
		return true, r.matched.Set(matched, r.matched.Zero, r.update.Time)
	case matched.Present:
		r.matched.Delete(matched, r.update.Time)
		return true, nil
	default:
		return current && reply == replyAlways, nil
	}
}

// onLeftUpdate gives a left join's result for a row that refers to nothing, and so will get no response.
func (r *resolver) onLeftUpdate(u *Update) error {
	r.op.Enter()
	if r.refers(u.Value, r.foreignKey) || u.Stale || u.Value == nil && !u.HasOld {
		return nil
	}
	r.update = Update{Record: u.Record}
	if u.Value != nil {
		r.Join(u.Value, nil, r.result)
		r.update.Value = r.result
	}
	return r.out.send(&r.update)
}
