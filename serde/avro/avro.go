// Package avro has serdes for Apache Avro's binary encoding, plain or in the
// wire format of Confluent's Schema Registry.
//
// Go values map to Avro's as github.com/twmb/avro describes: a record is a
// struct whose fields are tagged `avro:"name"`, and a union with null is a
// pointer. Map entries are sorted, so equal values give equal bytes. A nil
// pointer in place of the whole value is written as Kafka's null.
package avro

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/twmb/avro"

	"github.com/freshet-go/freshet/serde"
)

// Plain reads and writes a T with a schema, given as JSON, and no header. The
// bytes do not say which schema wrote them: to change it, see [Resolving].
func Plain[T any](schema string) (serde.Serde[T], error) {
	own, err := compile[T](schema)
	if err != nil {
		return nil, err
	}
	return plain[T]{own}, nil
}

// Resolving reads plain bytes that were written with one schema as if they had
// another, the one that T fits. It is for sources, and cannot write.
func Resolving[T any](writer, reader string) (serde.Serde[T], error) {
	own, err := compile[T](reader)
	if err != nil {
		return nil, err
	}
	written, err := parse(new(avro.SchemaCache), writer)
	if err != nil {
		return nil, fmt.Errorf("the writer's schema: %w", err)
	}
	resolved, err := own.resolve(written)
	if err != nil {
		return nil, err
	}
	return serde.Of(
		func(dst []byte, _ T) ([]byte, error) {
			return dst, errors.New("an avro.Resolving serde only reads: give stores, repartitions and sinks avro.Plain")
		},
		func(data []byte) (T, error) { return decode[T](resolved, data) },
	), nil
}

type plain[T any] struct{ *compiled[T] }

func (p plain[T]) Append(_ serde.Context, dst []byte, value T) ([]byte, error) {
	if p.isNull(value) {
		return dst, serde.ErrNull
	}
	return p.append(dst, value)
}

func (p plain[T]) Decode(_ serde.Context, data []byte) (T, error) { return decode[T](p.schema, data) }

// compiled is the schema that a T is written with and read as.
type compiled[T any] struct {
	schema *avro.Schema
	// maps is nil if the schema has none.
	maps     *shape
	nullable bool
	// slots spare each value an allocation on its way into an interface.
	slots sync.Pool
}

func parse(named *avro.SchemaCache, schema string) (*avro.Schema, error) {
	return named.Parse(schema, avro.WithLaxNames(avro.JavaNaming))
}

func compile[T any](text string) (*compiled[T], error) {
	schema, err := parse(new(avro.SchemaCache), text)
	if err != nil {
		return nil, fmt.Errorf("the Avro schema is not valid: %w", err)
	}
	if err := checkFields[T](schema); err != nil {
		return nil, err
	}
	maps, err := shapeOf(schema)
	kind := reflect.TypeFor[T]().Kind()
	c := &compiled[T]{schema: schema, maps: maps, nullable: kind == reflect.Pointer || kind == reflect.Interface}
	c.slots.New = func() any { return new(T) }
	return c, err
}

// checkFields finds a struct that lacks a field now, rather than have every
// record fail as if it were bad. Zeros are a value of nearly every schema.
func checkFields[T any](schema *avro.Schema) error {
	_, err := schema.Decode(make([]byte, 4096), new(T))
	if mismatch, ok := errors.AsType[*avro.SemanticError](err); ok && mismatch.AvroType == "record" && mismatch.Field == "" {
		return fmt.Errorf("%v does not fit the Avro schema; check its `avro` tags: %w", reflect.TypeFor[T](), err)
	}
	return nil
}

func (c *compiled[T]) isNull(value T) bool {
	return c.nullable && isNil(value)
}

func isNil[T any](value T) bool { return reflect.ValueOf(&value).Elem().IsNil() }

func (c *compiled[T]) append(dst []byte, value T) ([]byte, error) {
	slot, _ := c.slots.Get().(*T)
	*slot = value
	encoded, err := c.schema.AppendEncode(dst, slot)
	*slot = *new(T)
	c.slots.Put(slot)
	if err != nil {
		return dst, err
	}
	if c.maps != nil {
		c.maps.sortMaps(encoded[len(dst):])
	}
	return encoded, nil
}

func (c *compiled[T]) resolve(writer *avro.Schema) (*avro.Schema, error) {
	resolved, err := avro.Resolve(writer, c.schema)
	if err != nil {
		return nil, fmt.Errorf("the writer's schema cannot be read as this serde's; a field that it lacks needs a default: %w", err)
	}
	return resolved, nil
}

func decode[T any](schema *avro.Schema, data []byte) (value T, err error) {
	rest, err := schema.Decode(data, &value)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes follow the Avro value: it was written with another schema", len(rest))
	}
	return value, err
}
