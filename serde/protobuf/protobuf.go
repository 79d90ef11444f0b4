// Package protobuf has serdes for Protocol Buffers, plain or in the wire format
// of Confluent's Schema Registry.
//
// Map entries are sorted, so equal messages give equal bytes. Fields that the
// message type does not know are kept, and written out again. A nil message is
// written as Kafka's null.
package protobuf

import (
	"errors"
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/freshet-go/freshet/serde"
)

// Plain reads and writes messages of example's type, generated or dynamic, with
// no header. The example's content does not matter.
func Plain[M proto.Message](example M) serde.Serde[M] { return plain[M]{example} }

type plain[M proto.Message] struct{ example M }

func isNull(message proto.Message) bool {
	if message == nil {
		return true
	}
	// A nil dynamic message cannot be asked whether it is valid.
	value := reflect.ValueOf(message)
	return value.Kind() == reflect.Pointer && value.IsNil()
}

// Check lets Build report a serde that could never work.
func (p plain[M]) Check() error {
	if isNull(p.example) {
		return errors.New("the Protobuf serde's example is nil: pass an empty message")
	}
	return nil
}

func (plain[M]) Append(_ serde.Context, dst []byte, message M) ([]byte, error) {
	if isNull(message) {
		return dst, serde.ErrNull
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, message)
}

func (p plain[M]) Decode(_ serde.Context, data []byte) (message M, err error) {
	if err := p.Check(); err != nil {
		return message, err
	}
	message, _ = p.example.ProtoReflect().New().Interface().(M)
	return message, proto.Unmarshal(data, message)
}
