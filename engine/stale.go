package engine

import (
	"context"
	"net/http"
	"time"

	"github.com/freshet-go/freshet/internal/core/query"
	"github.com/freshet-go/freshet/internal/runtime/instance"
	"github.com/freshet-go/freshet/internal/timing"
)

// staleForwardTimeout is how long each instance has to answer a query that another could answer in its place.
const staleForwardTimeout = 2 * time.Second

// found is what a partition has for a key.
type found struct {
	entries []query.Entry
	// stale is 0 unless a standby's copy was read.
	stale time.Duration
	// closedThrough is as task.Reporter.Closed returns it, or nil if that is not known.
	closedThrough *int64
}

// findInCopy reads what a standby here has made of a partition. It reports false if that has never caught up.
func (r reader) findInCopy(ctx context.Context, in *instance.Instance, partition int32, l lookup) (f found, ok bool, err error) {
	before, ok := in.Copy(r.store.Name, partition)
	if !ok {
		return found{}, false, nil
	}
	f.entries, err = r.store.Of(ctx, in.Shard(r.store.Spec, partition), l.key, l.from.UnixMilli(), timing.Until(l.to), l.limit)
	if after, ok := in.Copy(r.store.Name, partition); !ok || after.Edition != before.Edition { // it was wiped meanwhile
		return found{}, false, nil
	}
	f.stale = max(time.Since(before.WholeAt).Round(time.Millisecond), time.Millisecond)
	return f, true, err
}

// askStandbys answers for a partition whose owner cannot: from the copy here, or else from another instance's.
// It returns the owner's error if there is no copy to ask.
func (h *queryHandler) askStandbys(w http.ResponseWriter, r *http.Request, q *request, partition int32, ownerErr error) (answered bool, err error) {
	in, err := q.running(r.Context())
	if err != nil {
		return false, err
	}
	if f, ok, err := q.findInCopy(r.Context(), in, partition, q.lookup); ok {
		q.take(f)
		return false, err
	}
	for _, address := range in.Standbys(q.store.Task(in.Plan, partition)) {
		if address == "" || address == h.app.cfg.QueryURL {
			continue
		}
		if answered, err := h.forward(w, r, q, Owner{Partition: partition, URL: address}); err == nil {
			return answered, nil
		}
	}
	return false, ownerErr
}
