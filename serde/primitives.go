package serde

import (
	"encoding/binary"
	"fmt"
	"math"
	"uuid"
)

// String writes a string's bytes as they are.
func String() Serde[string] { return text{} }

type text struct{}

func (text) Append(_ Context, dst []byte, s string) ([]byte, error) { return append(dst, s...), nil }
func (text) Decode(_ Context, data []byte) (string, error)          { return string(data), nil }

// Bytes writes bytes as they are. A nil slice is empty, not null.
func Bytes() Serde[[]byte] {
	return Of(
		func(dst, b []byte) ([]byte, error) { return append(dst, b...), nil },
		func(data []byte) ([]byte, error) { return append([]byte{}, data...), nil })
}

// Int16 writes two big-endian bytes, as Java's Short.
func Int16() Serde[int16] { return integer[int16]{2} }

// Int32 writes four big-endian bytes, as Java's Integer.
func Int32() Serde[int32] { return integer[int32]{4} }

// Int64 writes eight big-endian bytes, as Java's Long.
func Int64() Serde[int64] { return integer[int64]{8} }

type integer[T int16 | int32 | int64] struct{ width int }

func (i integer[T]) Append(_ Context, dst []byte, n T) ([]byte, error) {
	var full [8]byte
	binary.BigEndian.PutUint64(full[:], uint64(n))
	return append(dst, full[8-i.width:]...), nil
}

func (i integer[T]) Decode(_ Context, data []byte) (T, error) {
	switch {
	case len(data) != i.width:
		return 0, wrongLength(fmt.Sprintf("an int%d", 8*i.width), i.width, data)
	case i.width == 8:
		return T(binary.BigEndian.Uint64(data)), nil
	case i.width == 4:
		return T(binary.BigEndian.Uint32(data)), nil
	}
	return T(binary.BigEndian.Uint16(data)), nil
}

// Float32 writes four IEEE 754 bytes, as Java's Float.
func Float32() Serde[float32] {
	return Of(
		func(dst []byte, f float32) ([]byte, error) {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(f)), nil
		},
		func(data []byte) (float32, error) {
			if len(data) != 4 {
				return 0, wrongLength("a float32", 4, data)
			}
			return math.Float32frombits(binary.BigEndian.Uint32(data)), nil
		})
}

// Float64 writes eight IEEE 754 bytes, as Java's Double, which has one NaN.
func Float64() Serde[float64] { return double{} }

type double struct{}

func (double) Append(_ Context, dst []byte, f float64) ([]byte, error) {
	const javaNaN = 0x7ff8000000000000
	if math.IsNaN(f) {
		return binary.BigEndian.AppendUint64(dst, javaNaN), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), nil
}

func (double) Decode(_ Context, data []byte) (float64, error) {
	if len(data) != 8 {
		return 0, wrongLength("a float64", 8, data)
	}
	return math.Float64frombits(binary.BigEndian.Uint64(data)), nil
}

// Bool writes one byte, 1 or 0.
func Bool() Serde[bool] {
	return Of(
		func(dst []byte, b bool) ([]byte, error) {
			if b {
				return append(dst, 1), nil
			}
			return append(dst, 0), nil
		},
		func(data []byte) (bool, error) {
			if len(data) != 1 {
				return false, wrongLength("a bool", 1, data)
			}
			if data[0] > 1 {
				return false, fmt.Errorf("a bool is the byte 0 or 1, not %d", data[0])
			}
			return data[0] == 1, nil
		})
}

// UUID writes the 36 characters of a UUID's text form.
func UUID() Serde[uuid.UUID] {
	return Of(
		func(dst []byte, id uuid.UUID) ([]byte, error) { return id.AppendText(dst) },
		func(data []byte) (uuid.UUID, error) {
			if len(data) != 36 {
				return uuid.UUID{}, wrongLength("a UUID", 36, data)
			}
			return uuid.Parse(string(data))
		})
}

// Void is for a key or value that is always null.
func Void() Serde[struct{}] {
	return Of(
		func(dst []byte, _ struct{}) ([]byte, error) { return dst, ErrNull },
		func(data []byte) (struct{}, error) {
			return struct{}{}, fmt.Errorf("expected null but found %d bytes: use the serde that wrote them", len(data))
		})
}

func wrongLength(what string, want int, data []byte) error {
	return fmt.Errorf("%s has length %d, not %d: use the serde that wrote these bytes", what, want, len(data))
}
