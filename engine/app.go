// Package engine runs a topology on Kafka.
//
// Instances with the same application id share the work through a consumer
// group. Each keeps its tasks' state on local disk and in changelog topics, and
// by default commits output, state and offsets in one transaction.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/internal/allocation/static"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/query"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/runtime/instance"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/stream"
)

// App is one instance of an application. It runs once. Its methods are safe for
// concurrent use.
type App struct {
	cfg      Config
	graph    *graph.Graph
	reporter *task.Reporter
	meter    instance.Meter
	stalls   stall.Monitor
	stores   query.Catalog
	// instance is set during each attempt of the run.
	instance atomic.Pointer[instance.Instance]
	status   status
	started  atomic.Bool
	// staticMember is kept from one attempt to the next, so that a Static process registers only once.
	staticMember *static.Member

	housekeepingInterval, keepUnusedState, listingInterval time.Duration
}

// New checks the configuration, and reports all its errors. It does not connect.
func New(topology *stream.Topology, cfg Config) (*App, error) {
	if topology == nil || graph.Of(topology) == nil {
		return nil, errors.New("engine: the topology is missing: pass the one that Build returns")
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("engine: invalid configuration: %w", err)
	}
	return &App{
		cfg: cfg, graph: graph.Of(topology), reporter: task.NewReporter(cfg.Logger),
		status:               status{current: snapshot{state: Created, changed: make(chan struct{})}, onState: cfg.OnState},
		stores:               query.Stores(graph.Of(topology), cfg.ApplicationID),
		housekeepingInterval: 10 * time.Second, keepUnusedState: 10 * time.Minute, listingInterval: time.Second,
	}, nil
}

// Run processes records until ctx ends. It then commits, leaves its tasks to the
// other instances and returns nil. It waits out the loss of brokers, and returns
// an error only for what waiting cannot fix, with nothing committed past it.
func (a *App) Run(ctx context.Context) error {
	_, err := a.runOnce(ctx, nil)
	return err
}

// End says how RunToEnd finishes.
type End struct {
	// CloseWindows emits every window and suppressed result that is still open, as
	// if no more records could come. A later run drops records for those windows as late.
	CloseWindows bool
}

// RunToEnd is Run for the records that the input topics hold when it is called.
// It returns nil once this instance's tasks have processed and committed them,
// through repartition and retry topics too, and ctx's error if ctx ends first.
func (a *App) RunToEnd(ctx context.Context, end End) error {
	finished, err := a.runOnce(ctx, &end)
	if err == nil && !finished {
		return fmt.Errorf("stopped before the end of the input: %w", context.Cause(ctx))
	}
	return err
}

func (a *App) runOnce(ctx context.Context, end *End) (finished bool, err error) {
	if a.started.Swap(true) {
		return false, errors.New("engine: an App runs once: make another with New")
	}
	a.status.set(snapshot{state: Joining})
	defer func() { a.status.stop(err) }()
	defer a.stalls.Watch(a.reporter.StuckClock)()
	var logging sync.WaitGroup
	defer logging.Wait()
	running, stopLogging := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLogging()
	logging.Go(func() { a.logStalls(running) })
	finished, err = a.run(ctx, end)
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, cause) {
		err = nil
	}
	return finished, err
}
