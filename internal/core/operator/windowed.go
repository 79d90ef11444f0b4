package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// Windowed is an aggregation over windows of any kind. Its Store has the windows' definition.
type Windowed struct {
	*Aggregation
	// Final emits each window once, as it closes, instead of every update.
	Final bool
	// Retention is how long a window is kept after it closes.
	Retention int64
	// Records is where sliding windows keep the records they are made of.
	Records *StoreDef
	// Clocks is where the keys' own clocks are kept, if they have them.
	Clocks *StoreDef
}

// windowed is what all windowed aggregations do alike in a task.
type windowed struct {
	*Windowed
	closing
	op         *Op
	windows    *timing.Windows
	store      *cache.Timeline
	aggregator *aggregator
	keys       *keyCodec
	// key is the last window's start and then the record's key, as a TimeWindow store has them.
	key    []byte
	out    *tablePorts
	update Update
	// sessions is memory for sessionsAround.
	sessions []*cache.Entry
}

// AggregateWindows keeps one aggregate for each key and window.
func AggregateWindows(def *Windowed) Wire {
	return func(op *Op) error {
		w, err := openWindows(op, def, nil)
		if err != nil {
			return err
		}
		if w.windows.Wall {
			w.aggregator.timeOf = func() int64 { return w.clock.Observe(op.Now) }
		}
		switch w.windows.Kind {
		case timing.Sliding:
			return w.slide()
		case timing.Session:
			op.Prefetcher = &cache.Rosters{w.store}
			w.aggregator.onRecord(w.addToSession)
		default:
			if def.Store.Layout == storage.TimeWindow {
				op.Prefetcher = cache.LatestWindow{Cache: w.store.Cache, Key: &w.key}
			}
			w.aggregator.onRecord(w.addToWindows)
		}
		return nil
	}
}

// openWindows opens an aggregation that closes its windows itself, or else with those of a leader.
func openWindows(op *Op, def *Windowed, leader *windowed) (*windowed, error) {
	store, err := op.openTimeline(def.Store, def.Store.Value)
	if err != nil {
		return nil, err
	}
	w := &windowed{
		Windowed: def, op: op, windows: def.Store.Windows, store: store,
		keys: op.keysOf(def.Store), key: make([]byte, storage.TimeBytes), out: op.table(def.Table),
	}
	w.update.Key = def.Store.WindowKeys.New()
	w.aggregator = newAggregator(op, def.Aggregation, store.Cache, def.Table.NeedOld && !def.Final, w.keyOf)
	if w.windows.Kind == timing.Sliding || w.windows.Kind == timing.Hopping && w.windows.Advance < w.windows.Size {
		op.fansOut()
	}
	w.out.lookup, w.out.windows = w.lookup, w
	return w, w.startClosing(leader)
}

func (w *windowed) lookup(windowKey any, _ int64) (row, error) {
	key, start, end := w.Store.WindowKeys.Split(windowKey)
	encoded, err := w.keys.encode(key)
	if err != nil || w.isPartial(start) {
		return row{}, err
	}
	if w.windows.Kind == timing.Session {
		return rowOf(w.store.Find(encoded, end, start))
	}
	return rowOf(w.store.Find(encoded, start, 0))
}

func (w *windowed) keyOf(e *cache.Entry) (any, error) {
	windowKey := w.Store.WindowKeys.New()
	return windowKey, w.decodeKey(w.store.ID(e), windowKey)
}

func (w *windowed) decodeKey(id storage.ID[string], windowKey any) error {
	key, _, _ := w.Store.WindowKeys.Split(windowKey)
	start, end := w.Store.Bounds(id)
	err := w.keys.decode(id.Key, key)
	w.Store.WindowKeys.Set(windowKey, key, start, end)
	return err
}

// observe moves the clock, and returns the record's key bytes. They stay valid
// while updates are emitted, during which a join may look this table up.
func (w *windowed) observe(rec *codec.Record) (encoded []byte, err error) {
	w.key, err = w.keys.appendTo(w.key[:storage.TimeBytes], rec.Key)
	w.clock.Observe(rec.Time)
	if w.keyClocks != nil && err == nil {
		w.keyClosed, err = w.keyClocks.observe(w.key[storage.TimeBytes:], rec.Time)
	}
	return w.key[storage.TimeBytes:], err
}

// addToWindows adds a record to each open tumbling, hopping or calendar window that holds it.
func (w *windowed) addToWindows(in *input, rec *codec.Record) error {
	key, err := w.observe(rec)
	if err != nil {
		return err
	}
	closed := w.closedFor(key)
	taken, err := w.addToOpen(in, rec, rec.Time, closed)
	switch {
	case err != nil || taken && closed < w.due && w.clock.HasOneTimer():
		return err
	case !taken && w.isPartial(w.windows.Last(rec.Time)):
		return w.finishPartial()
	}
	return w.finish(in, rec, taken)
}

// addToOpen adds the record that was last observed to each whole window that holds a time and ends after closed.
func (w *windowed) addToOpen(in *input, rec *codec.Record, at, closed int64) (taken bool, err error) {
	var end int64
	for start := w.windows.First(at); start <= at; start = w.windows.Next(end) {
		end = w.windows.End(start)
		if end <= closed || w.isPartial(start) {
			continue
		}
		if taken {
			if err := w.nextWindow(); err != nil {
				return false, err
			}
		}
		if err := w.addTo(in, rec, start, end); err != nil {
			return false, err
		}
		taken = true
	}
	return taken, nil
}

// nextWindow comes between the callbacks for one record's windows.
func (w *windowed) nextWindow() error {
	w.op.Enter()
	return w.op.pauseIfDue()
}

// find returns the entry of one window of the record that was last observed.
func (w *windowed) find(start int64) (*cache.Entry, error) {
	if w.Store.Layout == storage.TimeWindow {
		return w.store.Load(storage.AppendTime(w.key[:0], start)[:len(w.key)])
	}
	return w.store.Find(w.key[storage.TimeBytes:], start, 0)
}

// addTo adds the record that was last observed to one window.
func (w *windowed) addTo(in *input, rec *codec.Record, start, end int64) error {
	e, err := w.find(start)
	if err != nil {
		return err
	}
	a := w.aggregator
	if err := a.resume(e, rec.Key); err != nil {
		return err
	}
	a.add(in, rec.Key, rec.Value)
	return w.replace(rec, start, end, e, a.result(), resultTime(e, rec.Time))
}

// replace stores the aggregator's draft as a window's, or deletes the window if
// value is nil. Unless only final results are wanted, it emits that. A partial session
// is kept unseen, so that the records which extend it do not start a whole one.
func (w *windowed) replace(rec *codec.Record, start, end int64, e *cache.Entry, value any, time int64) error {
	if w.Final || w.isPartial(start) {
		return w.write(e, value, time, end)
	}
	w.Store.WindowKeys.Set(w.update.Key, rec.Key, start, end)
	w.aggregator.describe(&w.update, e, value, time, rec.Headers)
	if err := w.write(e, value, time, end); err != nil {
		return err
	}
	if err := w.out.send(&w.update); err != nil {
		return err
	}
	w.op.Enter()
	return nil
}

func (w *windowed) write(e *cache.Entry, value any, time, end int64) (err error) {
	switch {
	case value == nil:
		w.store.Remove(e, time)
		return nil
	case e.Present:
		err = w.store.Update(e, value, time)
	default:
		w.opened(w.store.ID(e).At, end)
		err = w.store.Put(e, value, time)
	}
	if err == nil {
		e.History = w.aggregator.draft.history
	}
	return err
}

// finishPartial ends the step of a record that is in no whole window.
func (w *windowed) finishPartial() error {
	_ = w.op.Drop(record.DropPartial)
	return w.clock.Fire()
}

// finish ends a record's step by closing the windows that it has made due. Unless some window has taken it, it is late.
func (w *windowed) finish(in *input, rec *codec.Record, taken bool) error {
	if !taken {
		_ = w.op.drop(record.DropLate, in.late.attached)
		if in.late.attached {
			if err := w.clock.CatchUp(w.op.pauseIfDue); err != nil {
				return err
			}
		}
		if err := in.late.send(rec); err != nil {
			return err
		}
		w.op.Enter()
	}
	return w.clock.Fire()
}
