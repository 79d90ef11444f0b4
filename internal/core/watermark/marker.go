package watermark

import (
	"encoding/binary"
	"fmt"

	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// marker carries one upstream task's watermark. It goes into every partition of a repartition
// topic, or into a wide one's board, after the records that it covers, as a record with no key,
// no value and one header.
type marker struct {
	writer int32
	// time is the event time that the writer has reached.
	time int64
	// buffered is the oldest event time that it, or a task upstream, has yet to emit.
	buffered int64
	// caughtUp is a wall time at which it and all upstream had nothing unread.
	caughtUp int64
	// sent is the wall time of this marker.
	sent int64
	// idle is whether it has sent no record for a while.
	idle bool
	// finished is whether a bounded run has had its last record.
	finished bool
	// live is whether what holds its time back, if anything does, is moving by itself.
	live bool
}

// The header's value is the version, the flags, the int32 writer and the four times.
const (
	markerHeader  = "freshet.progress"
	markerVersion = 1
	markerLength  = 2 + 4 + 4*8
	idleFlag      = 1
	finishedFlag  = 2
	liveFlag      = 4
)

func (m marker) record() wire.Record {
	var flags byte
	if m.idle {
		flags |= idleFlag
	}
	if m.finished {
		flags |= finishedFlag
	}
	if m.live {
		flags |= liveFlag
	}
	payload := binary.BigEndian.AppendUint32([]byte{markerVersion, flags}, uint32(m.writer))
	for _, t := range []int64{m.time, m.buffered, m.caughtUp, m.sent} {
		payload = storage.AppendTime(payload, t)
	}
	return wire.Record{Time: max(0, m.sent), Headers: record.Headers{{Key: markerHeader, Value: payload}}}
}

// IsMarker reports whether a record of a repartition topic carries a watermark.
func IsMarker(raw *wire.Record) bool {
	if raw.Key != nil || raw.Value != nil {
		return false
	}
	_, found := raw.Headers.Last(markerHeader)
	return found
}

// decodeMarker ignores bytes at the end, so that version 1 can gain fields.
func decodeMarker(raw *wire.Record) (marker, error) {
	payload, _ := raw.Headers.Last(markerHeader)
	if len(payload) < markerLength || payload[0] != markerVersion {
		return marker{}, fmt.Errorf("the progress marker %.8x… is not of version %d: upgrade this instance to the Freshet that wrote it",
			payload, markerVersion)
	}
	times := payload[6:]
	return marker{
		idle:     payload[1]&idleFlag != 0,
		finished: payload[1]&finishedFlag != 0,
		live:     payload[1]&liveFlag != 0,
		writer:   int32(binary.BigEndian.Uint32(payload[2:])),
		time:     storage.ReadTime(times),
		buffered: storage.ReadTime(times[8:]),
		caughtUp: storage.ReadTime(times[16:]),
		sent:     storage.ReadTime(times[24:]),
	}, nil
}
