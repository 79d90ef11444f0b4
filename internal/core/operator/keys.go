package operator

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/serde"
)

// keyCodec encodes and decodes the keys of one store. It is for one goroutine.
type keyCodec struct {
	serde   *codec.Serde
	ctx     serde.Context
	store   string
	scratch []byte
}

// newKeyCodec returns the key codec of a store whose serdes are told they use topic.
func (e *Env) newKeyCodec(keys *codec.Serde, store, topic string) *keyCodec {
	return &keyCodec{serde: e.watched(keys), store: store, ctx: serde.Context{Topic: topic, IsKey: true}}
}

// keysOf returns a key codec of one of the task's stores.
func (e *Env) keysOf(def *StoreDef) *keyCodec {
	return e.newKeyCodec(def.Key, def.Name, ChangelogTopic(e.Application, def.Name))
}

// encode returns key's bytes, which are valid until the next call.
func (k *keyCodec) encode(key any) ([]byte, error) {
	encoded, err := k.serde.Append(&k.ctx, k.scratch[:0], key)
	if err != nil {
		return nil, k.encodingError(err)
	}
	k.scratch = encoded
	return encoded, nil
}

// appendTo adds key's bytes to dst.
func (k *keyCodec) appendTo(dst []byte, key any) ([]byte, error) {
	encoded, err := k.serde.Append(&k.ctx, dst, key)
	if err != nil {
		return dst, k.encodingError(err)
	}
	if !bytes.HasPrefix(encoded, dst) {
		return dst, k.encodingError(errors.New("the serde must append to the bytes that it is given"))
	}
	return encoded, nil
}

// equal reports whether two keys have the same bytes.
func (k *keyCodec) equal(a, b any) (bool, error) {
	first, err := k.encode(a)
	if err != nil {
		return false, err
	}
	split := len(first)
	both, err := k.appendTo(first, b)
	k.scratch = both
	return bytes.Equal(both[:split], both[split:]), err
}

func (k *keyCodec) encodingError(err error) error {
	return fmt.Errorf("encoding a key for %q: %w", k.store, err)
}

// decode reads a stored key.
func (k *keyCodec) decode(stored string, into any) error {
	if err := k.serde.Decode(&k.ctx, []byte(stored), into); err != nil {
		return &storage.UnreadableError{Store: k.store, Err: err}
	}
	return nil
}
