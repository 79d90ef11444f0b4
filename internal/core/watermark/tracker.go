package watermark

import (
	"cmp"

	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// warnAfter is how long a silent operator may hold event time back unremarked.
const warnAfter = 60_000

// Writers is what the reader of one partition of an internal topic knows of the tasks that write it.
type Writers interface {
	// OnFetch is told of each fetch of the partition.
	OnFetch(fetched *wire.Fetched)
	// OnMarker takes in a record that IsMarker. streamTime is that of the task which read it.
	OnMarker(raw *wire.Record, streamTime int64) error
	// OnRead is told the offset of the first record not yet processed.
	OnRead(position, streamTime int64)
	Watermark() Watermark
	// StalledBy returns an idle writer whose buffered results have long kept time from moving.
	StalledBy() (partition int, found bool)
}

// Tracker follows the upstream tasks of one partition of a repartition topic.
// Nothing of it is committed: after a restart, time waits for their next markers.
type Tracker struct {
	writers []writer
	limited bool
	// runStart is the offset before which a marker's "finished" is of an earlier run.
	runStart int64
	high     int64
	// busyAt is as in Watermark.
	busyAt int64
}

// writer is one upstream task's last marker.
//
// An idle writer is not left out for good, or one that has a backlog after a
// restart would have it all made late. Instead it is raised to where the others
// were at one of its markers, once a later one shows that it was still caught up then.
type writer struct {
	marker
	// target is the event time that it may be raised to, as of the wall time targetAt.
	target, targetAt int64
	// stalledSince is the wall time since which only its buffered results have kept it below its target, or 0.
	stalledSince int64
	// liveUntil is as in Watermark.
	liveUntil int64
}

// NewTracker follows this many writers. Unless limited, they cannot overtake each other and set no Low.
func NewTracker(writers int32, limited bool, runStart int64) *Tracker {
	t := &Tracker{writers: make([]writer, writers), limited: limited, runStart: runStart, high: timing.Unknown}
	for i := range t.writers {
		t.writers[i].marker = marker{time: timing.Unknown, buffered: timing.Unknown}
	}
	return t
}

// OnFetch implements Writers.
func (*Tracker) OnFetch(*wire.Fetched) {}

// OnRead implements Writers. A marker comes after its writer's records, so nothing that it covers is unread.
func (*Tracker) OnRead(_, _ int64) {}

// OnMarker implements Writers.
func (t *Tracker) OnMarker(raw *wire.Record, streamTime int64) error {
	m, err := decodeMarker(raw)
	if err != nil {
		return err
	}
	if m.writer < 0 || int(m.writer) >= len(t.writers) {
		return nil // it is from a time when the input had other partitions
	}
	t.high = max(t.high, m.time)
	if !m.idle || m.live && m.buffered != timing.Never {
		t.busyAt = m.sent
	}
	m.finished = m.finished && raw.Offset >= t.runStart
	t.writers[m.writer].take(m, max(t.high, streamTime))
	return nil
}

// take notes a writer's next marker. reached is how far the others have come.
func (w *writer) take(m marker, reached int64) {
	m.time = max(m.time, w.time)
	stillIdle := m.idle && w.idle && m.caughtUp >= w.targetAt
	if stillIdle {
		m.time = max(m.time, min(w.target, m.buffered))
	}
	if m.live {
		w.liveUntil = m.sent + markerLasts
	}
	if !m.idle || m.live || m.buffered >= w.target {
		w.stalledSince = 0
	} else if stillIdle {
		w.stalledSince = cmp.Or(w.stalledSince, m.sent)
	}
	if stillIdle || !w.idle {
		w.target, w.targetAt = reached, m.sent
	}
	w.marker = m
}

// Watermark implements Writers.
func (t *Tracker) Watermark() Watermark {
	sum := Watermark{Low: timing.Never, High: t.high, Buffered: timing.Never, CaughtUp: timing.Never, Finished: true, BusyAt: t.busyAt}
	for i := range t.writers {
		m := &t.writers[i].marker
		sum.Buffered = min(sum.Buffered, m.buffered)
		sum.CaughtUp = min(sum.CaughtUp, m.caughtUp)
		sum.Finished = sum.Finished && m.finished
		reached, liveUntil := m.time, t.writers[i].liveUntil
		if m.finished {
			reached = max(m.time, m.buffered)
		}
		// One that is no further behind than a live one is not yet keeping anything waiting.
		if t.limited && (reached < sum.Low || reached == sum.Low && liveUntil > sum.LiveUntil) {
			sum.Low, sum.Slowest, sum.LiveUntil = reached, int32(i), liveUntil
		}
	}
	return sum
}

// StalledBy implements Writers.
func (t *Tracker) StalledBy() (partition int, found bool) {
	for i := range t.writers {
		if w := &t.writers[i]; t.limited && w.stalledSince != 0 && w.sent-w.stalledSince >= warnAfter {
			return i, true
		}
	}
	return 0, false
}
