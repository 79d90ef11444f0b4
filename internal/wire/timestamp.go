package wire

import (
	"strconv"
)

// TimeHeader has the event time of a record that was stamped with another, as decimal Unix milliseconds.
const TimeHeader = "freshet.timestamp"

// Restamp gives a record another timestamp, and keeps its own in TimeHeader.
func (r *Record) Restamp(timestamp int64) {
	r.Headers = r.Headers.With(TimeHeader, strconv.AppendInt(nil, r.Time, 10))
	r.Time = timestamp
}

// Accepts reports whether the topic takes a timestamp at a wall time.
func (t *TopicInfo) Accepts(timestamp, now int64) bool {
	ahead := timestamp - now
	return timestamp >= 0 && (t.MaxAhead == 0 || ahead <= t.MaxAhead) && (t.MaxBehind == 0 || -ahead <= t.MaxBehind)
}

// Keeps reports whether the topic takes a timestamp, and leaves such a record at least half of its retention.
func (t *TopicInfo) Keeps(timestamp, now int64) bool {
	return t.Accepts(timestamp, now) && (t.Retention == 0 || now-timestamp <= t.Retention/2)
}
