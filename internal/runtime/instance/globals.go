package instance

import (
	"context"
	"sync"
	"time"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/storage/restore"
	"github.com/freshet-go/freshet/internal/wire"
)

// admitting gives a global table's store its Rules and its Admit, which waits out a serde's outage.
func (in *Instance) admitting(store restore.Store, global graph.GlobalPlan) restore.Store {
	rows := task.NewGlobalRows(in.Plan, global, in.Task.Reporter)
	if rows == nil {
		return store
	}
	var warned sync.Once
	rows.OnFlaw = func(flaw error) error {
		warned.Do(func() {
			in.Logger.Warn("a global table has a row that lookups cannot use, and will be loaded again at the next start", "topic", global.Topic, "error", flaw)
		})
		return in.restorer.MarkIncomplete(store)
	}
	store.Rules = rows.Rules()
	store.Admit = func(ctx context.Context, partition int32, records []wire.Record) ([]wire.Record, error) {
		defer in.Task.Reporter.Log()
		var down stall.Wait
		defer down.End()
		return outage.Retry(ctx, func() ([]wire.Record, error) {
			admitted, err := rows.Admit(partition, records)
			if outage.Passing(err) {
				down.Note(in.Stalls, stall.Service, time.Now(), "waiting for a service: "+err.Error())
				in.Logger.Warn("a global table is waiting for a service", "topic", global.Topic, "error", err)
			}
			return admitted, err
		})
	}
	return store
}
