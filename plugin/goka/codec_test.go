package gokabridge_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lovoo/goka/codec"

	gokabridge "github.com/freshet-go/freshet/plugin/goka"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// carelessCodec asserts its value's type, and decodes nothing to nil.
type carelessCodec struct{}

func (carelessCodec) Encode(value any) ([]byte, error) { return []byte(*value.(*string)), nil }

func (carelessCodec) Decode(data []byte) (any, error) {
	if len(data) == 0 {
		return nil, nil
	}
	return new(string(data[:2])), nil
}

func errOf[T any](_ T, err error) error { return err }

func TestMisuseIsAnErrorThatSaysWhy(t *testing.T) {
	var ctx serde.Context
	b := stream.NewBuilder()
	b.Stream("in", gokabridge.Consumed[string](nil)).To("out")
	for want, err := range map[string]error{
		"decoded a int64, not a string":     errOf(gokabridge.Serde[string](new(codec.Int64)).Decode(ctx, []byte("1"))),
		"decoded a <nil>, not a *string":    errOf(gokabridge.Serde[*string](carelessCodec{}).Decode(ctx, nil)),
		"not of type int64":                 errOf(gokabridge.Serde[string](new(codec.Int64)).Append(ctx, nil, "1")),
		"Error parsing":                     errOf(gokabridge.Serde[int64](new(codec.Int64)).Decode(ctx, []byte("x"))),
		"panicked encoding a string":        errOf(gokabridge.Serde[string](carelessCodec{}).Append(ctx, nil, "a")),
		"panicked encoding a *string":       errOf(gokabridge.Serde[*string](carelessCodec{}).Append(ctx, nil, nil)),
		"codec is nil":                      errOf(gokabridge.Serde[string](nil).Decode(ctx, nil)),
		"the goka codec is nil":             errOf(b.Build()),
		"topic t encodes a int64, not a in": errOf(gokabridge.Codec("t", serde.Int64()).Encode(1)),
		"8":                                 errOf(gokabridge.Codec("t", serde.Int64()).Decode([]byte("x"))),
		"gokabridge.Codec is nil":           errOf(gokabridge.Codec[string]("t", nil).Encode("a")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestSerdeSharesNoBuffer(t *testing.T) {
	// goka's Bytes returns the very slice that it is given.
	bytes := gokabridge.Serde[[]byte](new(codec.Bytes))
	borrowed := []byte("abc")
	decoded, err := bytes.Decode(serde.Context{}, borrowed)
	must(t, err)
	encoded, err := bytes.Append(serde.Context{}, nil, borrowed)
	must(t, err)
	clear(borrowed)
	appended, err := bytes.Append(serde.Context{}, []byte("key:"), decoded)
	must(t, err)
	same(t, []string{"abc", "abc", "key:abc"}, []string{string(decoded), string(encoded), string(appended)})
}

func TestCodecSharesNoBuffer(t *testing.T) {
	bytes := gokabridge.Codec("t", serde.Bytes())
	first, err := bytes.Encode([]byte("abc"))
	must(t, err)
	second, err := bytes.Encode([]byte("xyz"))
	must(t, err)
	decoded, err := bytes.Decode(second)
	must(t, err)
	clear(second)
	same(t, []any{[]byte("abc"), []byte("xyz")}, []any{first, decoded})
}

func TestNullAndEmptyStayApart(t *testing.T) {
	var ctx serde.Context
	bytes := gokabridge.Serde[[]byte](new(codec.Bytes))
	for _, err := range []error{errOf(bytes.Append(ctx, nil, nil)), errOf(gokabridge.Serde[any](carelessCodec{}).Append(ctx, nil, nil))} {
		if !errors.Is(err, serde.ErrNull) {
			t.Errorf("what goka writes as null gave %v", err)
		}
	}
	must(t, errOf(bytes.Append(ctx, nil, []byte{})))
	empty, err := bytes.Decode(ctx, nil)
	must(t, err)
	same(t, []byte{}, empty)

	text := gokabridge.Codec("t", serde.Nullable(serde.String()))
	for _, c := range []struct {
		value, back any
		data        []byte
	}{{nil, nil, nil}, {(*string)(nil), nil, nil}, {new(""), new(""), []byte{}}} {
		data, err := text.Encode(c.value)
		must(t, err)
		same(t, c.data, data)
		back, err := text.Decode(data)
		must(t, err)
		same(t, c.back, back)
	}
}

// topicEcho stands for a serde that needs its topic, as a schema registry's does.
type topicEcho struct{}

func (topicEcho) Append(ctx serde.Context, dst []byte, _ string) ([]byte, error) {
	return append(dst, ctx.Topic...), nil
}

func (topicEcho) Decode(ctx serde.Context, _ []byte) (string, error) { return ctx.Topic, nil }

func TestCodecTellsTheSerdeItsTopic(t *testing.T) {
	echo := gokabridge.Codec("orders", topicEcho{})
	data, err := echo.Encode("")
	must(t, err)
	value, err := echo.Decode(data)
	must(t, err)
	same(t, []any{"orders", "orders"}, []any{string(data), value})
}
