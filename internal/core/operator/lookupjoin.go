package operator

import (
	"fmt"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
)

// JoinTable joins each record with its key's row.
func JoinTable(in *Stream, table *Table, joiner *Joiner, to *Stream) Wire {
	return func(op *Op) error {
		rows := op.table(table)
		joinLookups(op, in, joiner, to, func(rec *codec.Record) (any, record.DropReason, error) {
			if rec.NoKey {
				return nil, record.DropNoKey, nil
			}
			found, err := rows.lookup(rec.Key, rec.Time)
			return found.value, record.DropNoMatch, err
		})
		return nil
	}
}

// KeySelector puts the key that a record or a row refers to into a slot, and reports whether there is one.
type KeySelector func(key, value, selected any) bool

// JoinGlobal joins each record with the row, in the global table of a topic, of the key that keyOf gives.
func JoinGlobal(in *Stream, table *StoreDef, topic string, keyOf KeySelector, joiner *Joiner, to *Stream) Wire {
	return func(op *Op) error {
		rows, keys := op.Stores.Shard(table.Spec, 0).Reader(), op.newKeyCodec(table.Key, table.Name, topic)
		key, value, values := table.Key.New(), table.Value.New(), op.watched(table.Value)
		ctx := &serde.Context{Topic: topic}
		joinLookups(op, in, joiner, to, func(rec *codec.Record) (any, record.DropReason, error) {
			if !keyOf(rec.Key, rec.Value, key) {
				return nil, record.DropNoMatch, nil
			}
			encoded, err := keys.encode(key)
			if err != nil {
				return nil, "", err
			}
			data, _, found, err := rows.Get(encoded)
			if !found {
				return nil, record.DropNoMatch, err
			}
			if err := values.Decode(ctx, data, value); err != nil {
				return nil, "", fmt.Errorf("decoding a row of the global table's topic %q: %w", topic, err)
			}
			return value, "", nil
		})
		return nil
	}
}

// joinLookups joins each record with what find returns. If that is nil, find also says why an inner join drops the record.
func joinLookups(op *Op, in *Stream, joiner *Joiner, to *Stream, find func(*codec.Record) (any, record.DropReason, error)) {
	out := op.stream(to)
	joined := &codec.Record{Value: joiner.Result.New()}
	op.onRecord(in, func(rec *codec.Record) error {
		op.Enter()
		if rec.Value == nil {
			return op.Drop(record.DropNoValue)
		}
		found, reason, err := find(rec)
		if err != nil {
			return err
		}
		if found == nil && !joiner.LeftOuter {
			return op.Drop(reason)
		}
		joiner.Join(rec.Value, found, joined.Value)
		joined.Key, joined.NoKey = rec.Key, rec.NoKey
		joined.Time, joined.Headers = rec.Time, rec.Headers
		return out.send(joined)
	})
}
