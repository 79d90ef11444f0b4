package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/freshet-go/freshet/internal/graph"
	"github.com/freshet-go/freshet/internal/instance"
	"github.com/freshet-go/freshet/internal/restore"
	"github.com/freshet-go/freshet/record"
)

// State is what an App is doing. It moves freely among Joining, Restoring and Running.
type State string

const (
	// Created is the state before Run.
	Created State = "created"
	// Joining is connecting, checking topics, or waiting for the group to give out tasks.
	Joining State = "joining"
	// Restoring means that some tasks wait for their state. The others process.
	Restoring State = "restoring"
	// Running means that every task assigned here is processing.
	Running State = "running"
	// Stopping is making the last commit.
	Stopping State = "stopping"
	// Stopped is the state after Run.
	Stopped State = "stopped"
)

// Stats is a snapshot of an instance's work since it started. Records count once they are committed.
type Stats struct {
	// Processed counts records that went through without failing, those read
	// from repartition and retry topics included.
	Processed int64
	// Retried counts records sent to a retry topic.
	Retried int64
	// Dropped counts the records that went no further, by reason.
	Dropped map[record.DropReason]int64
	// Misplaced counts sampled keys that were not on the partition expected.
	Misplaced int64
	// Commits counts the workers' commits, and Aborts the times that one went back to its last.
	Commits, Aborts int64
	// Tasks are those assigned to this instance now.
	Tasks []Task
}

// Task is one partition of the topology's work.
type Task struct {
	// Topics are those that it reads, internal ones included.
	Topics    []string
	Partition int32
	// Standby means that the task runs elsewhere, and its state is copied here.
	Standby bool
	// Ready means that the task is processing or, for a standby, within AcceptableLag.
	Ready bool
}

// Restore says how far one partition of a store has been read from its changelog.
type Restore struct {
	Store, Topic string
	Partition    int32
	// From is the offset at which the local copy ended. The restore is done when Next reaches End.
	From, Next, End int64
	// Records counts those applied so far.
	Records int64
}

// State returns what the instance is doing now.
func (a *App) State() State {
	state, _, _ := a.status.get()
	return state
}

// WaitUntilRunning returns nil once the state is Running. It fails when ctx ends
// or Run returns first.
func (a *App) WaitUntilRunning(ctx context.Context) error {
	for {
		state, _, changed := a.status.get()
		switch state {
		case Running:
			return nil
		case Stopped:
			return a.status.stopped
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("the application is still %s: %w", state, context.Cause(ctx))
		}
	}
}

// Stats returns the counts so far and the present tasks.
func (a *App) Stats() Stats {
	counts := a.reporter.Stats()
	_, tasks, _ := a.status.get()
	tasks = slices.Clone(tasks)
	for i := range tasks {
		tasks[i].Topics = slices.Clone(tasks[i].Topics)
	}
	return Stats{
		Processed: counts.Processed, Retried: counts.Retried, Dropped: counts.Dropped, Misplaced: counts.Misplaced,
		Commits: a.counters.Commits.Load(), Aborts: a.counters.Aborts.Load(), Tasks: tasks,
	}
}

func (a *App) reportRestore(p restore.Progress) {
	if a.cfg.OnRestore != nil {
		a.cfg.OnRestore(Restore{Store: p.Store, Topic: p.Topic, Partition: p.Partition, From: p.From, Next: p.Next, End: p.End, Records: p.Records})
	}
}

// status is written by Run's goroutine only.
type status struct {
	onState func(State)
	// stopped is set before the state becomes Stopped.
	stopped error

	mu      sync.Mutex
	state   State
	tasks   []Task
	changed chan struct{}
}

var states = map[instance.Phase]State{
	instance.Joining: Joining, instance.Restoring: Restoring, instance.Running: Running, instance.Stopping: Stopping,
}

func (s *status) follow(from instance.Status, plan *graph.Plan) {
	var tasks []Task
	for _, t := range from.Tasks {
		task := Task{Partition: plan.Tasks[t.Task].ID.Partition, Standby: t.Standby, Ready: t.Ready}
		for _, tp := range plan.Tasks[t.Task].Inputs {
			task.Topics = append(task.Topics, tp.Topic)
		}
		tasks = append(tasks, task)
	}
	s.set(states[from.Phase], tasks)
}

func (s *status) stop(err error) {
	if s.stopped = errors.New("the application has stopped"); err != nil {
		s.stopped = fmt.Errorf("the application has stopped: %w", err)
	}
	s.set(Stopped, nil)
}

func (s *status) set(state State, tasks []Task) {
	s.mu.Lock()
	isNew := state != s.state
	if s.state, s.tasks = state, tasks; isNew {
		close(s.changed)
		s.changed = make(chan struct{})
	}
	s.mu.Unlock()
	if isNew && s.onState != nil {
		s.onState(state)
	}
}

func (s *status) get() (State, []Task, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state, s.tasks, s.changed
}
