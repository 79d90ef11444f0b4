package cache

import (
	"fmt"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/wire"
)

// Logged is a store as its task's commit sees it.
type Logged interface {
	// Flush encodes each entry changed since the last commit, once, into batch.
	Flush(batch *wire.Batch) error
	// Committed is called once the shard holds what Flush wrote.
	Committed()
	Close()
}

// Checks says when a task's stores find out that a value cannot go into its
// changelog. That is at the commit, unless EachWrite makes it fail its own record.
type Checks struct {
	EachWrite bool
	// Bytes counts what the checks of writes have encoded, and Failures those that failed.
	Bytes, Failures int64
}

// Flush implements Logged.
func (c *Cache) Flush(batch *wire.Batch) error {
	var arena codec.Arena
	batch.Records = make([]wire.Record, 0, len(c.dirty)-c.vanished)
	var payloadBytes, payloads, excess int
	for _, e := range c.dirty {
		if !e.Present && !e.logged {
			continue
		}
		rec := wire.Record{Key: arena.Keep(c.changelogKey(arena.Spare(), e)), Time: e.Time}
		if e.Present {
			c.config.Turn.Answer()
			c.config.Budget.Changed.Note(c.seed, e.key)
			payload, err := c.Encode(e.Value)
			if err != nil {
				return err
			}
			rec.Value = arena.Keep(append(c.valuePrefix(arena.Spare()), payload...))
			if err := c.checkSize(rec.Size()); err != nil {
				return err
			}
			excess += c.onEncoded(e, len(payload))
			payloadBytes += len(payload)
			payloads++
		}
		batch.Records = append(batch.Records, rec)
	}
	c.onFlushed(payloads, payloadBytes, excess)
	return nil
}

func (c *Cache) changelogKey(dst []byte, e *Entry) []byte {
	return storage.AppendChangelogKey(dst, c.config.Shard.Spec.Layout, c.ID(e))
}

func (c *Cache) valuePrefix(dst []byte) []byte {
	if c.config.Shard.Spec.Private {
		return append(dst, storage.PrivateFormat...)
	}
	return dst
}

func (c *Cache) checkWrite(e *Entry, value any) error {
	checks := &c.config.Checks
	// Counted first, as the serde may panic.
	checks.Failures++
	payload, err := c.Encode(value)
	if err != nil {
		return err
	}
	rec := wire.Record{Key: c.valuePrefix(c.changelogKey(nil, e)), Value: payload}
	checks.Bytes += int64(rec.Size())
	if err := c.checkSize(rec.Size()); err != nil {
		return err
	}
	checks.Failures--
	return nil
}

func (c *Cache) checkSize(size int) error {
	if limit := c.config.MaxRecordBytes(); limit > 0 && size > limit {
		return fmt.Errorf("an entry of store %q takes %d bytes, but its changelog %q accepts %d: "+
			"keep the value smaller, or raise that topic's max.message.bytes", c.store, size, c.config.Changelog, limit)
	}
	return nil
}

// Committed implements Logged.
func (c *Cache) Committed() {
	c.charge(c.dirtyBytes, -c.dirtyBytes)
	c.countDirty(c.vanished - len(c.dirty))
	if c.complete {
		c.orderChanges()
	} else {
		c.forgetOrder()
	}
	for _, e := range c.dirty {
		if !e.dirty {
			continue
		}
		e.dirty = false
		e.logged = e.Present
		e.History = 0
		if !e.Present {
			c.unlist(e)
			c.drop(e)
			continue
		}
		c.gaps.fill(e.key)
		if e.key >= c.ceiling {
			c.ceiling = e.key + "\x00"
		}
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]
	c.sorted, c.vanished = 0, 0
	c.loops = nil // a user may have left one suspended, with iter.Pull
	c.undo.values.Release()
	if c.Agenda != nil {
		c.Agenda.index.Committed()
	}
}
