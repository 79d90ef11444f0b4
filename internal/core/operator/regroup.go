package operator

import "github.com/freshet-go/freshet/internal/codec"

// change is the value of a record of a grouped table: a value that enters a group, one that leaves it, or both.
type change struct {
	entering, leaving any
	// decoded are the slots into which a serde reads those.
	decoded [2]any
}

// ShownValue returns what a user's partitioner sees of a change: the value that enters a group, or else the one that leaves it.
func ShownValue(changed any) any {
	c := changed.(*change)
	if c.entering != nil {
		return c.entering
	}
	return c.leaving
}

// Regroup turns a table's updates into changes to the groups that regroup picks. serdes are the groups' and their values'.
func Regroup(in *Table, regroup Mapper, serdes codec.Serdes, topic string, to *Stream) Wire {
	return func(op *Op) error {
		name := op.Application + "-" + topic
		keys, out := op.newKeyCodec(serdes.Key, name, name), op.stream(to)
		newKey, newValue := serdes.Key.New(), serdes.Value.New()
		oldKey, oldValue := serdes.Key.New(), serdes.Value.New()
		changed := new(change)
		rec := &codec.Record{Value: changed}
		send := func(key, entering, leaving any) error {
			rec.Key = key
			changed.entering, changed.leaving = entering, leaving
			return out.send(rec)
		}
		op.onUpdate(in, func(u *Update) error {
			op.Enter()
			if u.Stale {
				return nil
			}
			rec.Time, rec.Headers = u.Time, u.Headers
			if u.Value != nil {
				if err := regroup(op.scope(&u.Record), u.Key, u.Value, newKey, newValue); err != nil {
					return err
				}
			}
			if u.HasOld {
				if err := regroup(op.scope(&u.Record), u.Key, u.Old, oldKey, oldValue); err != nil {
					return err
				}
			}
			if u.HasOld && u.Value != nil {
				sameGroup, err := keys.equal(newKey, oldKey)
				if err != nil {
					return err
				}
				if sameGroup {
					return send(newKey, newValue, oldValue)
				}
			}
			if u.HasOld {
				if err := send(oldKey, nil, oldValue); err != nil {
					return err
				}
			}
			if u.Value == nil {
				return nil
			}
			return send(newKey, newValue, nil)
		})
		return nil
	}
}
