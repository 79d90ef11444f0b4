package codec

import (
	"reflect"

	"github.com/freshet-go/freshet/serde"
)

// Announced returns a serde like s that calls announce before each of its calls, so that a watchdog can time them apart.
// Either may be nil.
func (s *Serde) Announced(announce func()) *Serde {
	if s == nil || announce == nil || s.neverWaits() {
		return s
	}
	if s.Twice != nil {
		return s.Around(s.Twice.Announced(announce))
	}
	announced, encode, decode := *s, s.Append, s.Decode
	announced.Append = func(ctx *serde.Context, dst []byte, value any) ([]byte, error) {
		announce()
		return encode(ctx, dst, value)
	}
	announced.Decode = func(ctx *serde.Context, data []byte, into any) error {
		announce()
		return decode(ctx, data, into)
	}
	return &announced
}

// neverWaits picks out the serdes that are so quick that another indirect call would show.
func (s *Serde) neverWaits() bool {
	return s.isString() || reflect.TypeOf(s.Original) == reflect.TypeOf(serde.Int64())
}
