package codec

import (
	"reflect"
	"unsafe"

	"github.com/freshet-go/freshet/serde"
)

// ForOneReader returns a serde like s, which one goroutine may use faster.
func ForOneReader[T any](s serde.Serde[T]) serde.Serde[T] {
	if faster, isString := any(&shortStrings{Serde: serde.String()}).(serde.Serde[T]); isString && reflect.TypeOf(s) == reflect.TypeOf(serde.String()) {
		return faster
	}
	return s
}

// shortStrings lets a few short strings share an allocation. The blocks are
// small, since a string that is kept keeps its whole block.
type shortStrings struct {
	serde.Serde[string]
	free []byte
}

func (s *shortStrings) Decode(_ serde.Context, data []byte) (string, error) {
	const longest, block = 48, 256
	if len(data) == 0 || len(data) > longest {
		return string(data), nil
	}
	if len(s.free) < len(data) {
		s.free = make([]byte, block)
	}
	text := unsafe.String(&s.free[0], copy(s.free, data))
	s.free = s.free[len(data):]
	return text, nil
}
