package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/query"
	"github.com/freshet-go/freshet/internal/runtime/instance"
	"github.com/freshet-go/freshet/internal/timing"
)

// ErrStateUnavailable marks a query that no instance can answer just now, as the
// key's task is starting, restoring or moving. Ask again later.
var ErrStateUnavailable = errors.New("the state is not available just now")

// Owner is the instance that runs a partition of a store.
type Owner struct {
	Partition int32
	// Local means this instance.
	Local bool
	// URL is the instance's Config.QueryURL.
	URL string
}

// ElsewhereError says that a query is for another instance to answer.
type ElsewhereError struct {
	Store string
	Owner Owner
}

func (e *ElsewhereError) Error() string {
	if e.Owner.URL == "" {
		return fmt.Sprintf("partition %d of store %q is on another instance, which has no QueryURL to be reached at", e.Owner.Partition, e.Store)
	}
	return fmt.Sprintf("partition %d of store %q is on the instance at %s", e.Owner.Partition, e.Store, e.Owner.URL)
}

// reader reads one store, with its types erased.
type reader struct {
	app   *App
	store *query.Store
}

// lookup asks for a key's value, or for up to limit of its windows.
type lookup struct {
	// key is a slot.
	key      any
	from, to time.Time
	limit    int
	// partitions, if set, are the only ones to look in.
	partitions []int32
	// stale lets a standby's copy here answer for a partition that is not ready here.
	stale bool
}

func (r reader) running(ctx context.Context) (*instance.Instance, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	in := r.app.instance.Load()
	if in == nil {
		return nil, fmt.Errorf("store %q: %w: the instance is %s", r.store.Name, ErrStateUnavailable, r.app.State())
	}
	return in, nil
}

func (r reader) unavailable(partition int32) error {
	return &unavailableError{r.store.Name, partition}
}

type unavailableError struct {
	store     string
	partition int32
}

func (e *unavailableError) Error() string {
	return fmt.Sprintf("partition %d of store %q: %v: its task is starting, restoring or moving", e.partition, e.store, ErrStateUnavailable)
}

func (e *unavailableError) Unwrap() error { return ErrStateUnavailable }

func (r reader) host(in *instance.Instance, partition int32) instance.Host {
	return in.Host(r.store.Task(in.Plan, partition))
}

func (r reader) ownerOf(in *instance.Instance, partition int32) (Owner, error) {
	switch host := r.host(in, partition); {
	case host.Local:
		return Owner{Partition: partition, Local: true, URL: r.app.cfg.QueryURL}, nil
	case host.Known:
		return Owner{Partition: partition, URL: host.Address}, nil
	}
	return Owner{}, r.unavailable(partition)
}

func (r reader) owner(ctx context.Context, key any) (Owner, error) {
	in, err := r.running(ctx)
	if err != nil {
		return Owner{}, err
	}
	partitions, err := r.store.Locate(in.Plan, key)
	if err != nil {
		return Owner{}, err
	}
	if len(partitions) > 1 {
		return Owner{}, fmt.Errorf("a key does not say which partition of store %q has it: "+
			"repartition the store's input by its key, with no StreamPartitioner", r.store.Name)
	}
	return r.ownerOf(in, partitions[0])
}

// get puts a key's value into a slot.
func (r reader) get(ctx context.Context, l lookup, into any) (ok bool, stale time.Duration, err error) {
	f, err := r.find(ctx, l)
	if len(f.entries) == 0 {
		return false, f.stale, err
	}
	r.store.Value.Assign(into, f.entries[0].Value)
	return true, f.stale, nil
}

// find answers from the first partition that has the key. If none here has it,
// its error joins those of the partitions that could not be read.
func (r reader) find(ctx context.Context, l lookup) (found, error) {
	in, err := r.running(ctx)
	if err != nil {
		return found{}, err
	}
	if l.partitions == nil {
		l.partitions, err = r.store.Locate(in.Plan, l.key)
		if err != nil {
			return found{}, err
		}
	}
	var absent found
	var unread []error
	for _, partition := range l.partitions {
		f, err := r.findIn(ctx, in, partition, l)
		if len(f.entries) > 0 {
			return f, nil
		}
		if ctx.Err() != nil {
			return found{}, context.Cause(ctx)
		}
		absent.stale = max(absent.stale, f.stale)
		unread = append(unread, err)
	}
	return absent, errors.Join(unread...)
}

func (r reader) findIn(ctx context.Context, in *instance.Instance, partition int32, l lookup) (f found, err error) {
	if all := r.store.Partitions(in.Plan); !slices.Contains(all, partition) {
		return found{}, fmt.Errorf("store %q has partitions 0 to %d, not %d: %w", r.store.Name, len(all)-1, partition, errBadQuery)
	}
	if !r.host(in, partition).Ready {
		if l.stale {
			if f, ok, err := r.findInCopy(ctx, in, partition, l); ok {
				return f, err
			}
		}
		if owner, err := r.ownerOf(in, partition); err == nil && !owner.Local {
			return found{}, &ElsewhereError{r.store.Name, owner}
		}
		return found{}, r.unavailable(partition)
	}
	// It is read first, so that no window counts as closed whose last change has been missed.
	if through, known := r.app.reporter.Closed(r.store.Name, partition); known {
		f.closedThrough = &through
	}
	f.entries, err = r.store.Of(ctx, in.Shard(r.store.Spec, partition), l.key, l.from.UnixMilli(), timing.Until(l.to), l.limit)
	if !r.host(in, partition).Ready { // the task left meanwhile, and its state may have gone too
		return found{}, r.unavailable(partition)
	}
	return f, err
}

// all stops at the first error.
func (r reader) all(ctx context.Context) iter.Seq2[*codec.Record, error] {
	return func(yield func(*codec.Record, error) bool) {
		in, err := r.running(ctx)
		if err == nil && !r.store.Global && r.app.State() == Joining {
			err = fmt.Errorf("store %q: %w: the instance is waiting for its tasks", r.store.Name, ErrStateUnavailable)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		local := slices.DeleteFunc(r.store.Partitions(in.Plan), func(p int32) bool { return !r.host(in, p).Local })
		for _, partition := range local {
			if r.host(in, partition).Ready {
				for e, err := range r.store.All(ctx, in.Shard(r.store.Spec, partition)) {
					if err != nil && !r.host(in, partition).Ready {
						break
					}
					if !yield(e, err) || err != nil {
						return
					}
				}
			}
			if !r.host(in, partition).Ready {
				yield(nil, r.unavailable(partition))
				return
			}
		}
	}
}
