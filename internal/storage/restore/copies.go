package restore

import (
	"sync"
	"time"
)

// Copy is what a standby has made of one partition of a store.
type Copy struct {
	// WholeAt is the last time at which it had all that was committed. It can only have gained since.
	WholeAt time.Time
	// Edition differs once the copy has been dropped and made again.
	Edition int64
}

// Copies knows which standbys' copies can be read. The zero value is ready, and safe for concurrent use.
type Copies struct {
	mu       sync.Mutex
	all      map[copyName]Copy
	editions int64
}

type copyName struct {
	store     string
	partition int32
}

// Get reports false for a partition that no standby here has caught up with.
func (c *Copies) Get(store string, partition int32) (Copy, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known, ok := c.all[copyName{store, partition}]
	return known, ok
}

func (c *Copies) noteWhole(s Store, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all == nil {
		c.all = map[copyName]Copy{}
	}
	name := copyName{s.Name, s.Partitions[0]}
	known, ok := c.all[name]
	if !ok {
		c.editions++
		known.Edition = c.editions
	}
	known.WholeAt = at
	c.all[name] = known
}

// Drop must come before a store is wiped.
func (c *Copies) Drop(s Store) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.all, copyName{s.Name, s.Partitions[0]})
}
