package operator

import (
	"fmt"
	"hash/fnv"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/serde"
)

// ForeignKeyJoin joins each left row with the right row that it refers to, as in KIP-213.
// The two live on different partitions, so it has three parts: Subscribe sends each left
// row's subscription to the right row's task, Respond answers it and each later change,
// and Resolve joins the responses that are still current.
type ForeignKeyJoin struct {
	*Joiner
	Name        string
	Left, Right *Table
	LeftSerdes  codec.Serdes
	ForeignKey  KeySelector
	// Subscriptions is kept beside the right table, and has the foreign keys' serde.
	Subscriptions *StoreDef
	// Matched is kept beside the left table, for an inner join: it has the keys that have a result.
	Matched *StoreDef
	Out     *Table
}

// leftRows reads the left table's rows in a task.
type leftRows struct {
	join        *ForeignKeyJoin
	primaryKeys *keyCodec
	values      *codec.Serde
	valueCtx    serde.Context
}

func (j *ForeignKeyJoin) leftRows(op *Op) *leftRows {
	topic := ChangelogTopic(op.Application, j.Subscriptions.Name)
	// The primary keys are told of a topic apart from the foreign keys', as a schema registry allows a topic one type of key.
	return &leftRows{
		join: j, primaryKeys: op.newKeyCodec(j.LeftSerdes.Key, j.Name, topic+"-pk"),
		values: op.watched(j.LeftSerdes.Value), valueCtx: serde.Context{Topic: topic},
	}
}

// fingerprint tells a response to a row's present value from one to an earlier value.
func (l *leftRows) fingerprint(value any) (sum fingerprint, err error) {
	if value == nil {
		return sum, nil
	}
	encoded, err := l.values.Append(&l.valueCtx, nil, value)
	if err != nil {
		return sum, fmt.Errorf("encoding the left value: %w", err)
	}
	hash := fnv.New128a()
	_, _ = hash.Write(encoded) // a hash never fails to write
	return fingerprint(hash.Sum(nil)), nil
}

// refers reports whether a left value, which may be nil, has a foreign key, and puts that into a slot.
func (j *ForeignKeyJoin) refers(value, foreignKey any) bool {
	return value != nil && j.ForeignKey(nil, value, foreignKey)
}

// Subscribe turns the left table's updates into subscriptions.
func (j *ForeignKeyJoin) Subscribe(to *Stream) Wire {
	return func(op *Op) error {
		out, left := op.stream(to), j.leftRows(op)
		foreignKeys := op.newKeyCodec(j.Subscriptions.Key, j.Name, ChangelogTopic(op.Application, j.Subscriptions.Name))
		newKey, oldKey := j.Subscriptions.Key.New(), j.Subscriptions.Key.New()
		request := new(subscription)
		rec := &codec.Record{Value: request}
		send := func(foreignKey any, subscribe bool, reply replyRule) error {
			rec.Key = foreignKey
			request.subscribe, request.reply = subscribe, reply
			return out.send(rec)
		}
		op.onUpdate(j.Left, func(u *Update) error {
			op.Enter()
			if u.Stale {
				return nil
			}
			refers, referred := j.refers(u.Value, newKey), j.refers(u.Old, oldKey)
			primaryKey, err := left.primaryKeys.encode(u.Key)
			if err != nil {
				return err
			}
			rec.Time, rec.Headers = u.Time, u.Headers
			request.partition, request.primaryKey = op.Partition, string(primaryKey)
			if request.fingerprint, err = left.fingerprint(u.Value); err != nil {
				return err
			}
			moved := referred
			if refers && referred {
				same, err := foreignKeys.equal(newKey, oldKey)
				if err != nil {
					return err
				}
				moved = !same
			}
			switch {
			case moved && !refers && !j.LeftOuter:
				return send(oldKey, false, replyAlways)
			case moved:
				err = send(oldKey, false, replyNever)
			}
			switch {
			case err != nil || !refers:
				return err
			case moved || j.LeftOuter:
				return send(newKey, true, replyAlways)
			default:
				return send(newKey, true, replyIfMatched)
			}
		})
		return nil
	}
}
