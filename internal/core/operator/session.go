package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/timing"
)

// addToSession merges a record with the open sessions of its key that lie within the gap.
func (w *windowed) addToSession(in *input, rec *codec.Record) error {
	encoded, err := w.observe(rec)
	if err != nil {
		return err
	}
	sessions, start, end, err := w.sessionsAround(encoded, rec.Time)
	if err != nil {
		return err
	}
	if end <= w.closedFor(encoded) {
		return w.finish(in, rec, false)
	}
	a := w.aggregator
	if err := a.mergeSessions(rec.Key, sessions); err != nil {
		return err
	}
	a.add(in, rec.Key, rec.Value)
	// A session of one instant is simply updated; any other is deleted first, as in Kafka Streams.
	if start != end {
		for _, session := range sessions {
			old := w.store.ID(session)
			if err := w.replace(rec, old.Sub, old.At, session, nil, old.At); err != nil {
				return err
			}
		}
	}
	e, err := w.store.Find(encoded, end, start)
	if err != nil {
		return err
	}
	if !e.Present && a.redo != nil {
		a.redo.startAnew(e)
	}
	if err := w.replace(rec, start, end, e, a.result(), end); err != nil {
		return err
	}
	if w.isPartial(start) {
		return w.finishPartial()
	}
	return w.finish(in, rec, true)
}

// sessionsAround returns the open sessions that a record joins, oldest first, and their merged bounds.
func (w *windowed) sessionsAround(key []byte, time int64) (sessions []*cache.Entry, start, end int64, err error) {
	gap := w.windows.Size
	sessions, start, end = w.sessions[:0], time, time
	for e, err := range w.store.OfKey(key, max(time-gap, w.closedFor(key)+1), timing.Never, false) {
		if err != nil {
			return nil, 0, 0, err
		}
		sessionStart, sessionEnd := w.Store.Bounds(w.store.ID(e))
		if sessionStart > time+gap {
			break // a key's open sessions do not overlap, so the rest start later still
		}
		sessions = append(sessions, e)
		start, end = min(start, sessionStart), max(end, sessionEnd)
	}
	w.sessions = sessions
	return sessions, start, end, nil
}
