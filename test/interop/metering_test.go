//go:build kafka

package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/repartitioned"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// metering is the topology of that name in testdata/Topologies.java.
func metering(b *stream.Builder, prefix string) {
	readings := b.Stream(prefix+"readings", consumed.With(text, long))
	bySensor := readings.GroupByKey()
	bySensor.Reduce(sum, "totals").ToStream().To(prefix + "totals")
	bySensor.WindowedBy(minute).EmitFinal().Reduce(sum, "minutes").ToStream().To(prefix + "minutes")

	sessions := window.Session(15 * time.Second).Grace(grace)
	bySensor.WindowedBySession(sessions).Reduce(sum, "bursts").ToStream().To(prefix + "bursts")
	bySensor.WindowedBySession(sessions).EmitFinal().Reduce(sum, "ended-bursts").ToStream().To(prefix + "ended-bursts")

	bySite := readings.
		JoinTable(b.Table(prefix+"sites", consumed.With(text, text), "sites"), func(_ int64, site string) string { return site }).
		GroupBy(func(_, site string) string { return site }, repartitioned.With(text, text).WithName("by-site"))
	bySite.Count("site-counts").ToStream().To(prefix + "site-counts")
	bySite.WindowedBy(minute.Grace(24 * time.Hour)).Count("site-minutes").ToStream().To(prefix + "site-minutes")
}

func newMeteringRig(t *testing.T) *rig {
	r := newRig(t, "readings", "sites", "totals", "minutes", "bursts", "ended-bursts", "site-counts", "site-minutes")
	r.writeSites()
	return r
}

// history holds each key's records, in order.
type history map[string][]string

// meteringOutput returns the history of each output topic.
func (r *rig) meteringOutput() map[string]history {
	r.Helper()
	return map[string]history{
		"totals":       r.history("totals", text, true),
		"minutes":      r.history("minutes", minuteKeys, true),
		"bursts":       r.history("bursts", sessionKeys, true),
		"ended-bursts": r.history("ended-bursts", sessionKeys, true),
		// After a repartition, timestamps depend on how the upstream tasks interleave.
		"site-counts":  r.history("site-counts", text, false),
		"site-minutes": r.history("site-minutes", minuteKeys, false),
	}
}

func (r *rig) history[K any](name string, keys serde.Serde[K], timed bool) history {
	r.Helper()
	h := history{}
	for _, rec := range r.read(r.prefix+name, keys, long) {
		key, entry := fmt.Sprint(rec.Key, " on partition ", rec.Partition), fmt.Sprint(rec.Value)
		if rec.NoValue {
			entry = "deleted"
		}
		if timed {
			entry += " at " + rec.Time.Sub(origin).String()
		}
		h[key] = append(h[key], entry)
	}
	return h
}

// awaitMetered waits until Kafka Streams has nothing left to do.
func (j *java) awaitMetered() {
	j.rig.Helper()
	j.awaitRead(j.rig.prefix + "readings")
	j.awaitRead(j.rig.repartition())
}

func (r *rig) repartition() string { return r.id + "-by-site-repartition" }
