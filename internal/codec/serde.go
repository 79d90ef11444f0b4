// Package codec turns records of users' types into wire records and back, and
// places them. Sinks, the topic client and the test driver all go through it, so
// they cannot disagree about bytes or partitions.
package codec

import (
	"cmp"

	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/serde"
)

// Serde is a serde.Serde that works on slots. A nil *Serde is one that is not known.
type Serde struct {
	*slot.Type
	Append func(ctx *serde.Context, dst []byte, value any) ([]byte, error)
	Decode func(ctx *serde.Context, data []byte, into any) error
	// WindowSuffix is the number of bytes at the end of a key that hold its window.
	WindowSuffix int
	Format       Format
	// Original is the serde.Serde behind it, if there is one.
	Original any
	// Twice, if set, is the serde that one call of this calls twice, and Around makes this anew around another.
	Twice  *Serde
	Around func(*Serde) *Serde
}

// Erase hides a serde's type. It returns nil for nil.
//
//go:noinline
func Erase[T any](s serde.Serde[T]) *Serde {
	if s == nil {
		return nil
	}
	return newSerde(s, slot.TypeOf[T](),
		func(ctx *serde.Context, dst []byte, value any) ([]byte, error) {
			return s.Append(*ctx, dst, *value.(*T))
		},
		func(ctx *serde.Context, data []byte, into any) (err error) {
			*into.(*T), err = s.Decode(*ctx, data)
			return err
		})
}

//go:noinline
func newSerde(original any, t *slot.Type,
	encode func(*serde.Context, []byte, any) ([]byte, error), decode func(*serde.Context, []byte, any) error,
) *Serde {
	s := &Serde{Type: t, Append: encode, Decode: decode, Format: formatOf(original), Original: original}
	if windowed, ok := original.(interface{ WindowSuffix() int }); ok {
		s.WindowSuffix = windowed.WindowSuffix()
	}
	if s.isString() {
		s.Append = appendString
	}
	return s
}

// Check returns the reason why a serde could never work, if it knows one.
func (s *Serde) Check() error {
	if s == nil {
		return nil
	}
	if checked, ok := s.Original.(interface{ Check() error }); ok {
		return checked.Check()
	}
	return nil
}

// For returns s if it is a serde of type t, and otherwise nil.
func (s *Serde) For(t *slot.Type) *Serde {
	if s == nil || !s.Is(t) {
		return nil
	}
	return s
}

// Serdes are the key and value serdes of a topic, a stream or a store.
type Serdes struct{ Key, Value *Serde }

// Or fills in the unknown serdes from others.
func (s Serdes) Or(others Serdes) Serdes {
	return Serdes{Key: cmp.Or(s.Key, others.Key), Value: cmp.Or(s.Value, others.Value)}
}

// Known reports whether there are both serdes.
func (s Serdes) Known() bool { return s.Key != nil && s.Value != nil }
