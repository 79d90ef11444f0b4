// Package processor is what user code sees inside a task: the context and typed
// stores of the Processor API, punctuation, and the error policy.
package processor

import (
	"context"
	"time"

	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/sealed"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/record"
)

// Func handles one record, keyless ones and tombstones included. An error goes
// to the error policy. The record is borrowed: copy what is kept outside a store.
type Func[K, V any] func(rec record.Record[K, V]) error

// Context is a processor's view of its task. K and V are the types it forwards.
// Use it, and the stores opened with it, only inside the processor's callbacks.
//
// An error from Forward or from a store fails the callback's record even if the
// callback goes on to return nil, so that no record is ever half processed.
type Context[K, V any] sealed.Typed[K, V, operator.Host]

// Forward sends a record downstream. A zero Time stands for the time of the
// record being processed, or of the punctuation.
func (c *Context[K, V]) Forward(rec record.Record[K, V]) error {
	host := sealed.Unwrap(*c)
	*host.Key.(*K), *host.Value.(*V) = rec.Key, rec.Value
	return host.Forward(rec.Time, rec.Headers, rec.NoKey, rec.NoValue)
}

// Context returns a context that ends when the application stops. While a record
// is being handled, it also has that record for RecordOf, and its trace.
func (c *Context[K, V]) Context() context.Context { return sealed.Unwrap(*c).CallbackContext() }

// Partition returns the number of the task's partition.
func (c *Context[K, V]) Partition() int32 { return sealed.Unwrap(*c).Partition }

// Metadata locates an input record.
type Metadata struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Metadata locates the input record that led to this call. Punctuation and held results, such as final windows, have none.
func (c *Context[K, V]) Metadata() (meta Metadata, found bool) {
	return metadataOf(sealed.Unwrap(*c))
}

// StreamTime returns the greatest timestamp that the task has taken in, or the
// zero time before its first record. After a repartition it is held back to
// what the slowest upstream task has reached.
func (c *Context[K, V]) StreamTime() time.Time {
	return streamTimeOf(sealed.Unwrap(*c))
}

// WallTime returns the task's wall clock, which tests control.
func (c *Context[K, V]) WallTime() time.Time {
	return wallTimeOf(sealed.Unwrap(*c))
}

// TimeKind is a clock that punctuation or timers can follow.
type TimeKind uint8

const (
	// StreamTime is event time. Its punctuation is due with the first record and then at each
	// multiple of its interval. A restart does not repeat one.
	StreamTime TimeKind = iota
	// WallTime is the wall clock. Its punctuation is first due one interval after the task opens.
	WallTime
)

// Schedule calls punctuate at intervals, between records, until cancel is
// called. Missed intervals make one call. It is an error to call it other than while
// the processor is set up, since a task that moves or restarts is set up anew.
// Stream-time schedules are stored by the order of these calls: add new ones last.
func (c *Context[K, V]) Schedule(interval time.Duration, kind TimeKind, punctuate func(now time.Time) error) (cancel func()) {
	return sealed.Unwrap(*c).Schedule(interval, kind == WallTime, punctuate)
}

// OnClose calls release when the task closes, for whatever reason. It can
// neither forward nor use a store.
func (c *Context[K, V]) OnClose(release func()) { sealed.Unwrap(*c).OnClose(release) }

//go:noinline
func metadataOf(host *operator.Host) (Metadata, bool) {
	if host.Origin.Topic == "" {
		return Metadata{Partition: -1, Offset: -1}, false
	}
	return Metadata{Topic: host.Origin.Topic, Partition: host.Origin.Partition, Offset: host.Origin.Offset}, true
}

//go:noinline
func streamTimeOf(host *operator.Host) time.Time {
	if now := host.EventTime(); now != timing.Unknown {
		return timing.Time(now)
	}
	return time.Time{}
}

//go:noinline
func wallTimeOf(host *operator.Host) time.Time { return timing.Time(host.Now) }
