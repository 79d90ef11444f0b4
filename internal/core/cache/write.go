package cache

import (
	"slices"

	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/internal/timing"
)

// Set stores a slot's value. Whatever that points to becomes the cache's own.
func (c *Cache) Set(e *Entry, value any, time int64) error {
	e.unmeasured = 0
	return c.Update(e, value, time)
}

// Update is Set for a value that was made from e's own, and so has about its size.
func (c *Cache) Update(e *Entry, value any, time int64) error {
	if c.config.Checks.EachWrite {
		if err := c.checkWrite(e, value); err != nil {
			return err
		}
	}
	e = c.change(e)
	if c.roster != nil && !e.Present {
		c.roster.add(e)
	}
	if c.Agenda != nil {
		c.Agenda.move(e, c.Agenda.timeOf(value, time))
	}
	c.Assign(e.Value, value)
	e.Time, e.Present = time, true
	switch {
	case c.sizer == nil:
	case e.unmeasured > 0:
		e.unmeasured--
	default:
		c.measure(e)
	}
	return nil
}

// Delete removes e's value.
func (c *Cache) Delete(e *Entry, time int64) {
	if e.Present {
		e = c.change(e)
		if c.Agenda != nil {
			c.Agenda.move(e, timing.Never)
		}
		if c.roster != nil {
			c.roster.warmOldest(e, &c.entries)
			c.roster.remove(e)
		}
		c.Clear(e.Value)
		e.Time, e.Present, e.unmeasured = time, false, 0
		c.undo.mayVanish = c.undo.mayVanish || !e.logged
	}
}

// vanish forgets an entry that has come and gone since the last commit. Most sessions and timers do.
func (c *Cache) vanish(e *Entry) {
	c.unlist(e)
	e.dirty = false
	c.charge(int64(e.size), -int64(e.size))
	c.countDirty(-1)
	c.drop(e)
	c.vanished++
	if c.vanished < len(c.dirty)/2 {
		return
	}
	isGone := func(e *Entry) bool { return !e.dirty }
	sorted := len(slices.DeleteFunc(c.dirty[:c.sorted], isGone))
	c.dirty = slices.DeleteFunc(slices.Delete(c.dirty, sorted, c.sorted), isGone)
	c.sorted, c.vanished = sorted, 0
}

// current returns the cached entry for e's key, which it admits if there is none.
func (c *Cache) current(e *Entry) *Entry {
	if e.cached {
		return e
	}
	if cached := c.entries.find(e.key); cached != nil {
		return cached
	}
	return c.admit(e)
}

// change journals the cached entry for e's key, marks it dirty and returns it.
func (c *Cache) change(e *Entry) *Entry {
	if !e.cached {
		e = c.current(e)
	}
	if journal := c.config.Journal; !journal.Long() || !journal.Saved(e) {
		c.undo.save(e)
	}
	for _, l := range c.loops {
		l.beforeChange(e)
	}
	e.History = 0
	c.relist(e)
	if !e.dirty {
		c.markDirty(e)
	}
	return e
}

func (c *Cache) markDirty(e *Entry) {
	e.dirty = true
	c.dirty = append(c.dirty, e)
	c.charge(-int64(e.size), int64(e.size))
	c.countDirty(1)
}

// undoLog holds what the entries that the step has changed were before. Values
// are only assigned, so a change in place is for its maker to repair.
type undoLog struct {
	cache  *Cache
	before []entryState
	values slot.Stack
	// mayVanish is whether the step has deleted an entry that was never committed.
	mayVanish bool
}

type entryState struct {
	entry   *Entry
	time    int64
	history int32
	present bool
}

func (u *undoLog) save(e *Entry) {
	u.before = append(u.before, entryState{e, e.Time, e.History, e.Present})
	if e.Present {
		u.values.Push(e.Value)
	}
	u.cache.config.Journal.Log(u)
}

// Undo implements undo.Undoer.
func (u *undoLog) Undo() {
	last := len(u.before) - 1
	before := u.before[last]
	u.before = u.before[:last]
	e := before.entry
	switch r := u.cache.roster; {
	case r == nil || e.Present == before.present:
	case e.Present:
		r.remove(e)
	default:
		r.add(e)
	}
	e.Time, e.History, e.Present = before.time, before.history, before.present
	if e.Present {
		u.cache.Assign(e.Value, u.values.Pop())
	} else {
		u.cache.Clear(e.Value)
	}
	u.cache.relist(e)
}

// Forget implements undo.Undoer.
func (u *undoLog) Forget() {
	if u.mayVanish {
		u.mayVanish = false
		for i := range u.before {
			if e := u.before[i].entry; e.dirty && !e.Present && !e.logged {
				u.cache.vanish(e)
			}
		}
	}
	u.before = u.before[:0]
	u.values.Reset()
}
