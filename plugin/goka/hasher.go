package gokabridge

import (
	"encoding/binary"
	"hash"
	"math"

	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/serde"
)

// Hasher returns the goka hasher that finds a key where a sink with this key
// serde puts it: by murmur2 and, if the key is windowed, without its window.
func Hasher[K any](keys serde.Serde[K]) func() hash.Hash32 {
	suffix := 0
	if windowed, ok := keys.(interface{ WindowSuffix() int }); ok {
		suffix = windowed.WindowSuffix()
	}
	return func() hash.Hash32 { return &murmur2{suffix: suffix} }
}

// murmur2 collects the key, since the hash starts from its length.
type murmur2 struct {
	key    []byte
	suffix int
}

// Sum32 clears the sign bit, as Java does. goka would negate instead, and so
// look for such a key on another partition.
func (m *murmur2) Sum32() uint32 {
	key := m.key
	if len(key) >= m.suffix {
		key = key[:len(key)-m.suffix]
	}
	return uint32(partitioner.Murmur2(key) & math.MaxInt32)
}

func (m *murmur2) Write(p []byte) (int, error) {
	m.key = append(m.key, p...)
	return len(p), nil
}

func (m *murmur2) Sum(dst []byte) []byte { return binary.BigEndian.AppendUint32(dst, m.Sum32()) }
func (m *murmur2) Reset()                { m.key = m.key[:0] }
func (m *murmur2) Size() int             { return 4 }
func (m *murmur2) BlockSize() int        { return 4 }
