package partitioner

import (
	"encoding/binary"
	"math"
	"reflect"
	"unicode/utf16"
	"uuid"
)

// JavaKey is a type that stands for one of Java's: String, Boolean, Byte, Short,
// Integer, Long, Float, Double or UUID. It leaves out int, since a negative
// Integer and the same Long hash differently.
type JavaKey interface {
	~string | ~bool | ~int8 | ~int16 | ~int32 | ~int64 | ~float32 | ~float64 | ~[16]byte
}

// JavaHashCode returns what hashCode returns for key in Java.
func JavaHashCode[K JavaKey](key K) int32 {
	switch v := reflect.ValueOf(key); v.Kind() {
	case reflect.String:
		return hashString(v.String())
	case reflect.Bool:
		if v.Bool() {
			return 1231
		}
		return 1237
	case reflect.Int64:
		return fold(uint64(v.Int()))
	case reflect.Float32:
		if math.IsNaN(v.Float()) {
			return 0x7fc00000 // Java has one NaN
		}
		return int32(math.Float32bits(float32(v.Float())))
	case reflect.Float64:
		if math.IsNaN(v.Float()) {
			return 0x7ff80000
		}
		return fold(math.Float64bits(v.Float()))
	case reflect.Array:
		var id uuid.UUID
		for i := range id {
			id[i] = byte(v.Index(i).Uint())
		}
		return fold(binary.BigEndian.Uint64(id[:8]) ^ binary.BigEndian.Uint64(id[8:]))
	default:
		return int32(v.Int())
	}
}

func fold(n uint64) int32 { return int32(n ^ n>>32) }

// hashString goes by UTF-16 units, as Java's strings do.
func hashString(s string) (h int32) {
	for _, r := range s {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			h, r = 31*h+high, low
		}
		h = 31*h + r
	}
	return h
}

// selectByHashCode is Spring Cloud Stream's default selector. It is not quite
// the hash's remainder: the one hash with no absolute value goes to partition 0.
func selectByHashCode[K JavaKey](key K, numPartitions int32) int32 {
	hash := JavaHashCode(key)
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % numPartitions
}

// ByJavaHashCode is Spring Cloud Stream's default placement of string keys.
func ByJavaHashCode() Placement { return byJavaHashCode{} }

type byJavaHashCode struct{}

func (byJavaHashCode) String() string { return "Java's hashCode" }
func (byJavaHashCode) Partition(key []byte, n int32) (int32, bool) {
	return selectByHashCode(string(key), n), true
}
