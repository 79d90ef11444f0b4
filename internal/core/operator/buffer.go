package operator

import (
	"strconv"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/serde"
)

// buffer holds records in a store, ordered by a time, then key bytes, then arrival.
// Several buffers can share a store, each under its own first byte, its number.
//
// A key is that number, the time, the record's key with each 00 written 00 ff, then
// 00 00 and an int64 sequence. The entry's timestamp is the record's.
type buffer struct {
	op     *Op
	store  *cache.Cache
	name   string
	number byte
	keys   *keyCodec
	values *codec.Serde
	ctx    serde.Context
	// earliest is the time of the first entry, or timing.Never if there is none.
	earliest int64
	// records and bytes are exact only after count.
	records, bytes int64

	// encoded is the slot of a value on its way into the store.
	encoded string
	// released is the record last taken out, and key and value are its slots.
	released   Update
	key, value any
}

// openBuffer opens one of a store's buffers, for records with these serdes.
func openBuffer(op *Op, def *StoreDef, serdes codec.Serdes, number byte) (*buffer, error) {
	store, err := op.openKeyValues(def, rawBytes())
	if err != nil {
		return nil, err
	}
	changelog := ChangelogTopic(op.Application, def.Name)
	b := &buffer{
		op: op, store: store, name: def.Name, number: number,
		keys: op.newKeyCodec(serdes.Key, def.Name, changelog), values: op.watched(serdes.Value), ctx: serde.Context{Topic: changelog},
		key: serdes.Key.New(), value: serdes.Value.New(),
	}
	if number > 0 {
		// The buffers can hold different types, and a schema registry allows a topic only one.
		b.ctx.Topic += "-" + strconv.Itoa(int(number))
	}
	b.earliest, err = b.edge(b.all(), timing.Never)
	return b, err
}

func (b *buffer) all() storage.Span { return storage.Prefixed([]byte{b.number}) }

// fromEarliest is all, less the deleted entries at the start that a scan would step over.
func (b *buffer) fromEarliest() storage.Span {
	span := b.all()
	span.From += storage.Position(b.earliest)
	return span
}

// edge returns the time of the first entry that a scan meets.
func (b *buffer) edge(span storage.Span, ifEmpty int64) (int64, error) {
	for e, err := range b.store.Scan(span) {
		if err != nil {
			return 0, err
		}
		return b.timeOf(e)
	}
	return ifEmpty, nil
}

// horizon returns the greatest time held plus wait, or timing.Unknown.
func (b *buffer) horizon(wait int64) (int64, error) {
	if b.earliest == timing.Never {
		return timing.Unknown, nil
	}
	span := b.all()
	span.Reverse = true
	last, err := b.edge(span, timing.Unknown)
	if last == timing.Unknown {
		return last, err
	}
	return last + wait, err
}

func (b *buffer) count() error {
	for e, err := range b.store.Scan(b.all()) {
		if err != nil {
			return err
		}
		b.op.Enter()
		b.records++
		b.bytes += int64(len(e.Key()) + len(bytesIn(e)))
	}
	return nil
}

// account adds an entry with this value to the counts, or with a sign of -1 takes it out.
func (b *buffer) account(e *cache.Entry, value string, sign int64) {
	b.op.Journal.Set(&b.records, b.records+sign)
	b.op.Journal.Set(&b.bytes, b.bytes+sign*int64(len(e.Key())+len(value)))
}

func (b *buffer) timeOf(e *cache.Entry) (int64, error) {
	if len(e.Key()) < bufferKeyOverhead {
		return 0, &storage.UnreadableError{Store: b.name, Err: errNotBuffered}
	}
	return storage.ReadTime(e.Key()[1:]), nil
}

// put holds a record, whose key has these bytes, at a time. With replace it takes the place of its key's entry there.
func (b *buffer) put(at int64, key []byte, rec *codec.Record, replace bool) (err error) {
	if b.encoded, err = b.encode(rec); err != nil {
		return err
	}
	prefix := b.prefix(at, key)
	e, err := b.store.Load(storage.AppendTime(prefix, 0))
	if err == nil && e.Present && !replace {
		e, err = b.nextFree(prefix)
	}
	if err != nil {
		return err
	}
	if e.Present {
		b.account(e, bytesIn(e), -1)
	}
	b.account(e, b.encoded, 1)
	b.op.Journal.Lower(&b.earliest, at)
	return b.store.Set(e, &b.encoded, rec.Time)
}

// nextFree returns the entry with the sequence after the last under a prefix.
func (b *buffer) nextFree(prefix []byte) (*cache.Entry, error) {
	span := storage.Prefixed(prefix)
	span.Reverse = true
	sequence := int64(0)
	for last, err := range b.store.Scan(span) {
		if err != nil {
			return nil, err
		}
		sequence = storage.ReadTime(last.Key()[len(prefix):]) + 1
		break
	}
	return b.store.Load(storage.AppendTime(prefix, sequence))
}

// cancel removes a key's entries at a time.
func (b *buffer) cancel(at int64, key []byte) error {
	if at < b.earliest {
		return nil
	}
	for e, err := range b.store.Scan(storage.Prefixed(b.prefix(at, key))) {
		if err != nil {
			return err
		}
		b.remove(e)
	}
	if at > b.earliest {
		return nil
	}
	// Left at a time with no entry, it would hold the watermark back with nothing to release.
	earliest, err := b.edge(b.fromEarliest(), timing.Never)
	b.op.Journal.Set(&b.earliest, earliest)
	return err
}

func (b *buffer) remove(e *cache.Entry) {
	b.account(e, bytesIn(e), -1)
	b.store.Delete(e, e.Time)
}

// release removes entries in order for as long as due says so of their time. It puts each into
// released, and calls send with its bytes. It is not done if it stopped because the task must.
func (b *buffer) release(due func(at int64) bool, send func(raw wire.Record) error) (done bool, err error) {
	if b.earliest == timing.Never || !due(b.earliest) {
		return true, nil
	}
	worked := false
	for e, err := range b.store.Scan(b.fromEarliest()) {
		if err != nil {
			return false, err
		}
		at, err := b.timeOf(e)
		if err != nil {
			return false, err
		}
		done = !due(at)
		stop, err := b.op.mustStopIf(worked && !done)
		if err != nil {
			return false, err
		}
		b.op.Journal.Raise(&b.earliest, at) // the clocks downstream follow it
		if done || stop {
			return done, nil
		}
		raw, err := b.decode(e)
		if err != nil {
			return false, &storage.UnreadableError{Store: b.name, Err: err}
		}
		b.remove(e)
		if err := send(raw); err != nil {
			return false, err
		}
		worked = true
	}
	b.op.Journal.Set(&b.earliest, timing.Never)
	return true, nil
}

// attempt runs emit for a record that has been released. Its bytes make its dead letter.
func (b *buffer) attempt(raw wire.Record, emit func() error) error {
	return b.op.attempt(emit, func() (wire.Record, error) { return raw, nil })
}
