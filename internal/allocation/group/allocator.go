// Package group is how an instance learns which tasks are its own.
package group

import (
	"context"

	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
)

// Task is what an allocator knows of a task. Tasks are referred to by their
// index in the list that the allocator and its host were both given.
type Task struct {
	Inputs   []wire.TopicPartition
	Kind     int
	Stateful bool
	Stores   []string
	// Patterns find the partitions that it reads beside Inputs.
	Patterns []string
}

// Allocator gives an instance its tasks.
type Allocator interface {
	// Run gives host its assignments until ctx ends, and then returns nil. Its
	// leases hold until then, so that the host can commit as it stops.
	Run(ctx context.Context, host Host) error
}

// Host is an instance as its allocator sees it. No method waits for processing.
type Host interface {
	// Assign replaces the host's assignment.
	Assign(Assignment)
	// Held returns the tasks that are assigned as active under a lease that still
	// holds, and those that were and have not yet made their last commit.
	Held() []int
	// Warm returns the tasks whose state is in use here, or nearly caught up.
	Warm() []int
	// Position measures the host's copy of a task's state, in changelog offsets.
	Position(task int) int64
}

// Assignment is what a host is to run.
type Assignment struct {
	// Lease is what commits are made under. When it is lost, the host drops all
	// its uncommitted work.
	Lease   kafka.Lease
	Active  []int
	Standby []int
	// Settled says that no further task is on its way to the host.
	Settled bool
	// Owner returns the address that a task's host advertises, if it has a host. It may be nil.
	Owner func(task int) (address string, known bool)
	// Standbys returns the addresses of the hosts that keep copies of a task's state. It may be nil.
	Standbys func(task int) []string
}
