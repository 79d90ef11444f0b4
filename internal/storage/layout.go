package storage

import (
	"encoding/binary"

	"github.com/freshet-go/freshet/internal/timing"
)

// Layout says how a store's changelog keys map to its ordered keys. Its values
// are written to disk. Integers are big-endian, and times are never negative.
type Layout uint8

const (
	// KeyValue keeps and logs the key as it is.
	KeyValue Layout = 1
	// TimeWindow logs key, start, int32 0 and keeps start, key.
	TimeWindow Layout = 2
	// KeyedWindow logs key, time, int32 sequence. It keeps int32 length, key,
	// time, int64 sequence, with an index of time, sequence, key.
	KeyedWindow Layout = 3
	// Session logs key, end, start, and keeps and indexes them as KeyedWindow does.
	Session Layout = 4
)

// ID identifies an entry of a windowed store.
type ID[B string | []byte] struct {
	Key B
	// At orders the store: a window's start, a record's time or a session's end.
	At int64
	// Sub is a sequence number or a session's start.
	Sub int64
}

// Indexed reports whether the keys are not in time order, and so have an index that is.
func (l Layout) Indexed() bool { return l == KeyedWindow || l == Session }

// TimeBytes is the length of a time in a key.
const TimeBytes = 8

// AppendTime appends a time so that byte order is time order.
func AppendTime(dst []byte, t int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(t)) }

// ReadTime reads what AppendTime wrote.
func ReadTime[B string | []byte](b B) int64 {
	_ = b[7]
	return int64(b[0])<<56 | int64(b[1])<<48 | int64(b[2])<<40 | int64(b[3])<<32 |
		int64(b[4])<<24 | int64(b[5])<<16 | int64(b[6])<<8 | int64(b[7])
}

// AppendSized appends key so that no other key's bytes start the same.
func AppendSized[B string | []byte](dst []byte, key B) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(key))), key...)
}

// AppendKey appends the key under which an ID is kept.
func AppendKey[B string | []byte](dst []byte, l Layout, id ID[B]) []byte {
	switch l {
	case KeyValue:
		return append(dst, id.Key...)
	case TimeWindow:
		return append(AppendTime(dst, id.At), id.Key...)
	default:
		return AppendTime(AppendTime(AppendSized(dst, id.Key), id.At), id.Sub)
	}
}

// ParseKey reads what AppendKey wrote.
func ParseKey(l Layout, key string) ID[string] {
	switch l {
	case KeyValue:
		return ID[string]{Key: key}
	case TimeWindow:
		return ID[string]{Key: key[8:], At: ReadTime(key)}
	default:
		times := len(key) - 16
		return ID[string]{Key: key[4:times], At: ReadTime(key[times:]), Sub: ReadTime(key[times+8:])}
	}
}

// AppendIndexKey appends an ID's key in the time index.
func AppendIndexKey[B string | []byte](dst []byte, id ID[B]) []byte {
	return append(AppendTime(AppendTime(dst, id.At), id.Sub), id.Key...)
}

// ParseIndexKey reads what AppendIndexKey wrote.
func ParseIndexKey(key string) ID[string] {
	return ID[string]{Key: key[16:], At: ReadTime(key), Sub: ReadTime(key[8:])}
}

// AppendChangelogKey appends an ID's key in the changelog.
func AppendChangelogKey(dst []byte, l Layout, id ID[string]) []byte {
	dst = append(dst, id.Key...)
	switch l {
	case KeyValue:
		return dst
	case Session:
		return AppendTime(AppendTime(dst, id.At), id.Sub)
	default:
		return binary.BigEndian.AppendUint32(AppendTime(dst, id.At), uint32(id.Sub))
	}
}

// KeyOf returns the record's key inside a changelog key, and reports whether that is of this layout.
func (l Layout) KeyOf(changelogKey []byte) ([]byte, bool) {
	id, ok := parseChangelogKey(l, changelogKey)
	return id.Key, ok
}

// TimeOf is KeyOf for the entry's At.
func (l Layout) TimeOf(changelogKey []byte) (int64, bool) {
	id, ok := parseChangelogKey(l, changelogKey)
	return id.At, ok
}

func parseChangelogKey(l Layout, key []byte) (id ID[[]byte], ok bool) {
	suffix := 12
	switch l {
	case KeyValue:
		return ID[[]byte]{Key: key}, true
	case Session:
		suffix = 16
	default:
	}
	split := len(key) - suffix
	if split < 0 {
		return id, false
	}
	id = ID[[]byte]{Key: key[:split], At: ReadTime(key[split:])}
	if l == Session {
		id.Sub = ReadTime(key[split+8:])
		return id, validTime(id.At) && 0 <= id.Sub && id.Sub <= id.At
	}
	id.Sub = int64(binary.BigEndian.Uint32(key[split+8:]))
	return id, validTime(id.At) && (l == KeyedWindow || id.Sub == 0)
}

// PrefixEnd returns the first key after all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return nil
}

func validTime(t int64) bool { return 0 <= t && t <= timing.Latest }
