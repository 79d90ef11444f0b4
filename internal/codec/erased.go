package codec

import (
	"reflect"

	"github.com/freshet-go/freshet/serde"
)

// Erased is a serde for code that finds it by name at run time. Records never pass through one.
type Erased struct {
	Type reflect.Type
	// Encode takes a value of Type.
	Encode func(serde.Context, any) ([]byte, error)
	Decode func(serde.Context, []byte) (any, error)
}

// Erase hides a serde's type.
func Erase[T any](s serde.Serde[T]) Erased {
	return Erased{
		Type: reflect.TypeFor[T](),
		Encode: func(ctx serde.Context, value any) ([]byte, error) {
			typed, _ := value.(T) // fails only for a nil interface, which is T's zero value
			return s.Append(ctx, []byte{}, typed)
		},
		Decode: func(ctx serde.Context, data []byte) (any, error) { return s.Decode(ctx, data) },
	}
}
