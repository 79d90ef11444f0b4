package operator

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"sort"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/serde"
)

// Ranking orders values by a score, highest first, and those with the same by slot.AppendOrdered.
type Ranking struct {
	N int
	// CompareScores is negative if the first of two values has the lower score.
	CompareScores func(a, b any) int
	// Score returns a slot with a value's.
	Score func(value any) any
}

// Before reports whether one value ranks above another.
func (r *Ranking) Before(a, b any) bool {
	if order := r.CompareScores(a, b); order != 0 {
		return order > 0
	}
	return bytes.Compare(slot.AppendOrdered(nil, a), slot.AppendOrdered(nil, b)) < 0
}

// Place returns the index at which a value belongs in a ranked list, whose elements at gives. That is N or more if it is not of the top.
func (r *Ranking) Place(value any, length int, at func(int) any) int {
	if length >= r.N && !r.Before(value, at(r.N-1)) {
		return r.N
	}
	return sort.Search(length, func(i int) bool { return r.Before(value, at(i)) })
}

// Ranked is the top of each of a table's groups. Any row may move up, so Rows holds them all.
type Ranked struct {
	*Ranking
	In *Stream
	// Store has each group's list.
	Store, Rows *StoreDef
	Values      *codec.Serde
	Table       *Table
}

// ranker keeps a group's rows in the order of their rank. An entry's key is the group's, after its length, then
// the score's ordered bytes, inverted, the value's, and a hash of its encoding, which tells apart values that
// differ only in unexported fields. It has the number of rows with that value, and the value.
type ranker struct {
	*Ranked
	op     *Op
	lists  *rows
	rows   *cache.Cache
	ctx    serde.Context
	update Update
	old    any
}

// RankRows runs a Ranked.
func RankRows(def *Ranked) Wire {
	return func(op *Op) (err error) {
		r := &ranker{Ranked: def, op: op, ctx: serde.Context{Topic: ChangelogTopic(op.Application, def.Rows.Name)}, old: def.Store.Value.New()}
		if r.lists, err = openRows(op, def.Store, def.Table); err != nil {
			return err
		}
		if r.rows, err = op.openKeyValues(def.Rows, rawBytes()); err != nil {
			return err
		}
		op.onRecord(def.In, r.change)
		return nil
	}
}

func (r *ranker) change(rec *codec.Record) error {
	r.op.Enter()
	changed := rec.Value.(*change)
	list, err := r.lists.find(rec.Key)
	if err != nil {
		return err
	}
	group := slices.Clip(storage.AppendSized(nil, list.Key()))
	if changed.leaving != nil {
		if err := r.remove(group, changed.leaving, rec.Time); err != nil {
			return err
		}
	}
	if changed.entering != nil {
		if err := r.insert(group, changed.entering, rec.Time); err != nil {
			return err
		}
	}
	if !r.touches(list, changed.leaving) && !r.touches(list, changed.entering) {
		return nil
	}
	top, err := r.top(group)
	if err != nil {
		return err
	}
	u := &r.update
	*u = Update{Record: codec.Record{Key: rec.Key, Value: top, Time: resultTime(list, rec.Time), Headers: rec.Headers}, HasOld: list.Present}
	if list.Present && r.Table.NeedOld {
		r.lists.Assign(r.old, list.Value)
		u.Old = r.old
	}
	if err := r.lists.write(list, top, u.Time); err != nil {
		return err
	}
	return r.op.table(r.Table).send(u)
}

// touches reports whether a value's coming or going can change a list.
func (r *ranker) touches(list *cache.Entry, value any) bool {
	if value == nil {
		return false
	}
	top := reflect.ValueOf(list.Value).Elem()
	return top.Len() < r.N || !r.Before(top.Index(r.N-1).Addr().Interface(), value)
}

// scored returns the start of the keys of the group's rows that have a value's score.
func (r *ranker) scored(group []byte, value any) []byte {
	key := slot.AppendOrdered(group, r.Score(value))
	for i := len(group); i < len(key); i++ {
		key[i] = ^key[i]
	}
	return key
}

// load returns a value's entry and its encoding.
func (r *ranker) load(group []byte, value any) (e *cache.Entry, encoded string, err error) {
	r.op.Turn.Answer()
	data, err := r.Values.Append(&r.ctx, nil, value)
	if err != nil {
		return nil, "", fmt.Errorf("encoding a value for store %q: %w", r.Rows.Name, err)
	}
	encoded = string(data)
	e, err = r.rows.Load(storage.AppendTime(slot.AppendOrdered(r.scored(group, value), value), hashOf(encoded)))
	return e, encoded, err
}

func (r *ranker) insert(group []byte, value any, time int64) error {
	e, encoded, err := r.load(group, value)
	if err != nil {
		return err
	}
	return r.rows.Set(e, new(storage.Position(max(0, numberIn(e, 0))+1)+encoded), time)
}

func (r *ranker) remove(group []byte, value any, time int64) error {
	e, err := r.findRow(group, value)
	if e == nil {
		return err
	}
	if count := numberIn(e, 0); count > 1 {
		return r.rows.Set(e, new(storage.Position(count-1)+bytesIn(e)[storage.TimeBytes:]), time)
	}
	r.rows.Delete(e, time)
	return nil
}

// findRow returns nil for a value that was never added. One that its serde encodes in several ways is
// among those of its order, and one that was added before its type gained a field among those of its score.
func (r *ranker) findRow(group []byte, value any) (*cache.Entry, error) {
	if e, _, err := r.load(group, value); err != nil || e.Present {
		return e, err
	}
	scored, ordered := r.scored(group, value), slot.AppendOrdered(nil, value)
	isSame := func(row any) bool { return reflect.DeepEqual(row, value) }
	if e, err := r.firstRow(slices.Concat(scored, ordered), isSame); e != nil || err != nil {
		return e, err
	}
	isAlike := func(row any) bool { return bytes.Equal(slot.AppendOrdered(nil, row), ordered) }
	return r.firstRow(scored, isAlike)
}

func (r *ranker) firstRow(prefix []byte, matches func(row any) bool) (*cache.Entry, error) {
	for e, err := range r.rows.Scan(storage.Prefixed(prefix)) {
		row := r.Values.New()
		if err == nil {
			err = r.decode(e, row)
		}
		if err != nil {
			return nil, err
		}
		if matches(row) {
			return e, nil
		}
	}
	return nil, nil
}

func (r *ranker) decode(e *cache.Entry, into any) error {
	data, err := bytesIn(e), storage.ErrForeign
	if len(data) >= storage.TimeBytes {
		r.op.Turn.Answer()
		err = r.Values.Decode(&r.ctx, []byte(data[storage.TimeBytes:]), into)
	}
	if err != nil {
		return &storage.UnreadableError{Store: r.Rows.Name, Err: err}
	}
	return nil
}

// top returns a slot with a group's list, or nil if the group has no rows.
func (r *ranker) top(group []byte) (any, error) {
	top := r.lists.New()
	list := reflect.ValueOf(top).Elem()
	for e, err := range r.rows.Scan(storage.Prefixed(group)) {
		if err != nil {
			return nil, err
		}
		for range min(numberIn(e, 0), int64(r.N-list.Len())) {
			value := r.Values.New()
			if err := r.decode(e, value); err != nil {
				return nil, err
			}
			list.Set(reflect.Append(list, reflect.ValueOf(value).Elem()))
		}
		if list.Len() == r.N {
			break
		}
	}
	if list.Len() == 0 {
		return nil, nil
	}
	return top, nil
}
