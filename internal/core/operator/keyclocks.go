package operator

import (
	"fmt"
	"iter"

	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/timing"
)

// keyClocks closes each key's windows as the key's own records pass them, ahead of the partition's clock less the lag.
//
// A key's entry has its greatest timestamp, and the numbers of a keyClock. It goes once the partition's clock has closed as much.
type keyClocks struct {
	leader *windowed
	// followers roll the leader's windows up, directly or not.
	followers []*windowed
	store     *cache.Cache
	// wait is how far a key's clock must be past a window's end to close it.
	wait int64
	// passed is the greatest end up to which any key's clock has closed its windows, a committed counter.
	passed *int64
	// key is the slot of the key whose windows are being closed.
	key any
}

// keyClock is an entry of keyClocks.
type keyClock struct {
	// time is the key's greatest timestamp, and due the partition's time at which it next needs seeing to.
	time, due int64
	// through is the end up to which its windows have been closed, and next is at or before the end of the first after that.
	through, next int64
}

// Ahead is the counter of the greatest end of a kept window that has gone out by its key's clock.
const Ahead = "/ahead"

const keysPassed = "/passed"

func (w *windowed) startKeyClocks() error {
	if err := w.Store.CheckKeyClocks(w.op.Committed); err != nil || !w.windows.PerKey {
		return err
	}
	w.op.fansOut()
	if w.Final && w.Retention > 0 {
		w.emittedAhead = w.op.counter(w.Store.Name+Ahead, timing.Unknown)
	}
	if w.leader != w {
		w.leader.keyClocks.followers = append(w.leader.keyClocks.followers, w)
		return nil
	}
	store, err := w.op.openAgenda(w.Clocks)
	if err != nil {
		return err
	}
	w.keyClocks = &keyClocks{leader: w, store: store, wait: w.lag - w.windows.KeyLag, key: w.Store.Key.New()}
	w.keyClocks.passed = w.op.counter(w.Store.Name+keysPassed, timing.Unknown)
	w.clock.AddLast(w.keyClocks)
	return nil
}

// CheckKeyClocks refuses to forget the keys' clocks while only they know which of a store's windows have closed.
func (s *StoreDef) CheckKeyClocks(committed ledger.Counters) error {
	if s.Windows == nil || s.Windows.PerKey {
		return nil
	}
	through := max(0, committed[s.Name+ledger.Through])
	if committed[s.Name+Ahead] > through {
		return fmt.Errorf("%q keeps windows that have gone out by their keys' own clocks, and without PerKey they would again: "+
			"run it with PerKey(0) first", s.Name)
	}
	if committed[s.Name+keysPassed] > max(through, committed[s.Name+ledger.Clock]-s.Windows.Grace-s.Windows.Wait()) {
		return fmt.Errorf("%q has closed windows by their keys' own clocks, and without PerKey its longer grace would open them again: "+
			"run it with PerKey(0) and the old grace first", s.Name)
	}
	return nil
}

// keyThrough returns the end up to which a key's own clock has closed its windows, or timing.Unknown. w must be a leader.
func (w *windowed) keyThrough(key any) (int64, error) {
	if w.keyClocks == nil {
		return timing.Unknown, nil
	}
	encoded, err := w.keys.encode(key)
	if err != nil {
		return 0, err
	}
	e, err := w.keyClocks.store.Peek(encoded)
	if err != nil || !e.Present {
		return timing.Unknown, err
	}
	return numberIn(e, 1), nil
}

func (k *keyClocks) read(e *cache.Entry) keyClock {
	if e.Present {
		return keyClock{time: e.Time, due: numberIn(e, 0), through: numberIn(e, 1), next: numberIn(e, 2)}
	}
	// It may have windows from before PerKey was asked for.
	return keyClock{time: timing.Unknown, due: timing.Never, through: timing.Unknown, next: k.endAfter(k.leader.closed())}
}

func (k *keyClocks) write(e *cache.Entry, c keyClock) error {
	return putNumbers(k.store, e, c.time, c.due, c.through, c.next)
}

// endAfter returns the earliest end that a window can have after a time.
func (k *keyClocks) endAfter(t int64) int64 {
	if k.leader.windows.Kind == timing.Session {
		return max(0, t+1)
	}
	return k.leader.windows.EndAfter(t)
}

// closed returns the time at or before which every end of the key's is closed. The key's
// clock is never ahead of the partition's, which the watermark may hold back.
func (k *keyClocks) closed(c keyClock) int64 {
	return max(c.through, min(c.time, k.leader.clock.Now())-k.wait)
}

// dueAt returns the partition's time at which the key has a window to close or, failing that, can be forgotten.
func (k *keyClocks) dueAt(c keyClock) int64 {
	if c.next <= c.time-k.wait {
		return c.next + k.wait
	}
	return max(c.time-k.wait, c.through) + k.leader.lag
}

// observe moves a key's clock with a record, and returns what that has closed.
func (k *keyClocks) observe(key []byte, timestamp int64) (closed int64, err error) {
	e, err := k.store.Load(key)
	if err != nil {
		return 0, err
	}
	before := k.read(e)
	c := before
	c.time = max(c.time, timestamp)
	closed = k.closed(c)
	if k.leader.windows.Kind == timing.Session && timestamp > closed {
		c.next = min(c.next, timestamp)
	}
	// A later time to forget it is left for Fire to find, which spares most records a move in the agenda.
	c.due = max(0, min(c.due, k.dueAt(c)))
	if c == before {
		return closed, nil
	}
	return closed, k.write(e, c)
}

// Horizon implements watermark.Timer. The windows' own covers it.
func (*keyClocks) Horizon() (int64, error) { return timing.Unknown, nil }

// Fire implements watermark.Timer. It comes after the aggregations' own, so all that is closed for every key has gone out.
func (k *keyClocks) Fire(now int64) (done bool, err error) {
	if k.store.Agenda.Earliest() > now {
		return true, nil
	}
	k.leader.noteClosed()
	for _, follower := range k.followers {
		follower.noteClosed()
	}
	worked := false
	for e, err := range k.store.Agenda.Due(now) {
		if err != nil {
			return false, err
		}
		if stop, err := k.leader.op.mustStopIf(worked); stop || err != nil {
			return false, err
		}
		if done, err := k.seeTo(e); !done {
			return false, err
		}
		worked = true
	}
	return true, nil
}

// seeTo closes a key's windows, and then gives its entry a later time or removes it.
func (k *keyClocks) seeTo(e *cache.Entry) (done bool, err error) {
	w := k.leader
	w.op.Enter()
	c := k.read(e)
	c.through = max(c.through, w.closed())
	if err := w.keys.decode(e.Key(), k.key); err != nil {
		return false, err
	}
	if done, err = k.closeWindows(e, &c); err != nil {
		return false, err
	}
	if done {
		c.due = k.dueAt(c)
	}
	if max(c.time-k.wait, c.through) > w.closed() {
		return done, k.write(e, c)
	}
	k.store.Delete(e, c.time)
	return true, nil
}

func (k *keyClocks) closeWindows(clock *cache.Entry, c *keyClock) (done bool, err error) {
	w, closed := k.leader, k.closed(*c)
	next := int64(timing.Never)
	worked := false
	for e, err := range w.endingAfter([]byte(clock.Key()), c.through) {
		if err != nil {
			return false, err
		}
		end := w.end(w.store.ID(e).At)
		if end > closed {
			next = end
			break
		}
		if stop, err := w.op.mustStopIf(worked); stop || err != nil {
			return false, err
		}
		if err := w.closeAhead(e); err != nil {
			return false, err
		}
		if err := k.passTo(c, end); err != nil {
			return false, err
		}
		worked = true
	}
	if w.windows.Kind != timing.Session {
		next = k.endAfter(closed) // a follower's window can end where the key has none
	}
	c.next = next
	return true, k.passTo(c, closed)
}

// passTo notes that the leader has closed a key's windows up to an end, and has the followers do the same.
func (k *keyClocks) passTo(c *keyClock, through int64) error {
	for _, follower := range k.followers {
		if err := follower.closeKey(k.key, max(c.through, follower.closed()), through); err != nil {
			return err
		}
	}
	c.through = through
	k.leader.op.Journal.Raise(k.passed, through)
	return nil
}

// closeKey closes a key's windows with an end after one time and at or before another.
func (w *windowed) closeKey(key any, after, through int64) error {
	if w.windows.EndAfter(after) > through {
		return nil
	}
	encoded, err := w.keys.encode(key)
	if err != nil {
		return err
	}
	for e, err := range w.endingAfter(encoded, after) {
		if err != nil || w.end(w.store.ID(e).At) > through {
			return err
		}
		if err := w.op.pauseIfDue(); err != nil {
			return err
		}
		if err := w.closeAhead(e); err != nil {
			return err
		}
	}
	return nil
}

// endingAfter yields a key's windows that end after a time, in order.
func (w *windowed) endingAfter(key []byte, t int64) iter.Seq2[*cache.Entry, error] {
	from := t + 1
	if w.windows.Kind != timing.Session {
		from = w.windows.First(max(0, t))
	}
	return w.store.OfKey(key, from, timing.Never, false)
}

// closeAhead closes a window that is not yet closed for every key. If it is to be kept, that counts from when it is.
func (w *windowed) closeAhead(e *cache.Entry) error {
	w.op.Enter()
	if !w.Final {
		if w.Retention == 0 {
			w.store.Remove(e, e.Time)
		}
		return nil
	}
	id := w.store.ID(e)
	if err := w.decodeKey(id, w.update.Key); err != nil {
		return err
	}
	if w.emittedAhead != nil {
		w.op.Journal.Raise(w.emittedAhead, w.end(id.At))
	}
	return w.release(e, id, w.formerly.hadEmitted(id.Key, w.end(id.At)))
}
