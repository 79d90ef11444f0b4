package operator

import (
	"errors"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/serde"
)

// A change's last byte says which values it has.
const (
	oldOnly = iota
	newOnly
	newAndOld
)

var errNoChange = errors.New("it is not a change to a grouped table")

// ChangeSerde writes a change as Kafka Streams does: old and 0; new and 1; or
// new's zigzag varint length, new, old and 2.
func ChangeSerde(values *codec.Serde) *codec.Serde {
	return &codec.Serde{
		Type: slot.TypeOf[change](), Twice: values, Around: ChangeSerde,
		Append: func(ctx *serde.Context, dst []byte, c any) ([]byte, error) {
			return appendChange(values, ctx, dst, c.(*change))
		},
		Decode: func(ctx *serde.Context, data []byte, c any) error {
			return decodeChange(values, ctx, data, c.(*change))
		},
	}
}

func appendChange(values *codec.Serde, ctx *serde.Context, dst []byte, c *change) ([]byte, error) {
	last, flag := c.leaving, byte(oldOnly)
	switch {
	case c.leaving == nil:
		last, flag = c.entering, newOnly
	case c.entering != nil:
		encoded, err := values.Append(ctx, []byte{}, c.entering)
		if err != nil {
			return dst, err
		}
		dst = appendNullable(dst, encoded)
		flag = newAndOld
	}
	dst, err := values.Append(ctx, dst, last)
	return append(dst, flag), err
}

func decodeChange(values *codec.Serde, ctx *serde.Context, data []byte, c *change) error {
	if len(data) == 0 || data[len(data)-1] > newAndOld {
		return errNoChange
	}
	flag := data[len(data)-1]
	data = data[:len(data)-1]
	entering, leaving := data, data
	if flag == newAndOld {
		var ok bool
		entering, leaving, ok = cutNullable(data)
		if !ok {
			return errNoChange
		}
	}
	if c.decoded[0] == nil {
		c.decoded = [2]any{values.New(), values.New()}
	}
	c.entering, c.leaving = nil, nil
	if flag != oldOnly {
		c.entering = c.decoded[0]
		if err := values.Decode(ctx, entering, c.entering); err != nil {
			return err
		}
	}
	if flag == newOnly {
		return nil
	}
	c.leaving = c.decoded[1]
	return values.Decode(ctx, leaving, c.leaving)
}
