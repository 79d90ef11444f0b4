package instance

import (
	"slices"

	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/storage/restore"
)

// Host says where a task runs.
type Host struct {
	// Local means that the task is assigned to this instance as active.
	Local bool
	// Ready means that the task is processing here, so its stores are up to date.
	Ready bool
	// Address is what the task's owner advertises.
	Address string
	// Known is false while the task has no owner.
	Known bool
}

// Host returns where a task runs. A negative task stands for the global tables.
func (in *Instance) Host(task int) Host {
	in.mu.Lock()
	defer in.mu.Unlock()
	if task < 0 {
		return Host{Local: true, Ready: in.globalsLoaded}
	}
	if !in.leased() {
		return Host{}
	}
	host := Host{Local: slices.Contains(in.assignment.Active, task)}
	if in.assignment.Owner != nil {
		host.Address, host.Known = in.assignment.Owner(task)
	}
	if sess := in.session; host.Local && sess != nil && sess.lease == in.assignment.Lease {
		s := sess.slots[task]
		host.Ready = s != nil && !s.standby && s.isReady()
	}
	return host
}

// Standbys returns what the instances that keep copies of a task's state advertise, as of the last assignment.
func (in *Instance) Standbys(task int) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.assignment.Standbys == nil {
		return nil
	}
	return in.assignment.Standbys(task)
}

// Shard returns a partition of a store, which may be stale unless Host reports its task as Ready.
func (in *Instance) Shard(spec storage.Spec, partition int32) *storage.Shard {
	return in.stores.Shard(spec, partition)
}

// Copy returns what a standby here has made of a partition of a store. That outlasts the standby, as while its task is restored here.
func (in *Instance) Copy(store string, partition int32) (restore.Copy, bool) {
	return in.restorer.Copies.Get(store, partition)
}

func (in *Instance) setGlobalsLoaded(loaded bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.globalsLoaded = loaded
}
