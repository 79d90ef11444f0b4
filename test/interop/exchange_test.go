//go:build kafka

package interop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

// Freshet sums each sensor's minutes, Kafka Streams adds the sensor's site, and Freshet reads that.
func TestWindowedResultsPassToKafkaStreamsAndBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "readings", "sites", "minutes", "enriched", "copied")
	input := readings(0, 5*time.Minute)
	r.writeSites()
	r.writeReadings(input)

	r.check(r.newApp(r.id+"-before", func(b *stream.Builder, prefix string) {
		b.Stream(prefix+"readings", consumed.With(text, long)).
			GroupByKey().WindowedBy(minute).EmitFinal().Reduce(sum, "minutes").
			ToStream().To(prefix+"minutes", produced.With(minuteKeys, long).WithStreamPartitioner(partitioner.Windowed[int64](text)))
	}).RunToEnd(r.ctx, engine.End{CloseWindows: true}))

	j := r.startJava("enrich")
	j.awaitRead(r.prefix + "minutes")
	j.stop()
	if described := j.log(); !strings.Contains(described, "LEFTJOIN") || strings.Contains(described, "-repartition") {
		t.Error("Kafka Streams' topology should have a join and no repartition")
	}

	r.check(r.newApp(r.id+"-after", func(b *stream.Builder, prefix string) {
		b.Stream(prefix+"enriched", consumed.With(minuteKeys, text)).To(prefix + "copied")
	}).RunToEnd(r.ctx, engine.End{}))

	got := map[window.Key[string]][]string{}
	for _, rec := range r.read(r.prefix+"copied", minuteKeys, text) {
		got[rec.Key] = append(got[rec.Key], rec.Value)
	}
	if diff := cmp.Diff(enriched(input), got); diff != "" {
		t.Errorf("joined results (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(r.placement("enriched"), r.placement("minutes")); diff != "" {
		t.Errorf("partitions of windowed keys (-Kafka Streams +Freshet):\n%s", diff)
	}
}

// enriched computes each window's one result: its sensor's site and its sum.
func enriched(input []reading) map[window.Key[string]][]string {
	sites := map[string]string{}
	for n := range sensors {
		sites[sensor(n)] = site(n)
	}
	sums := map[window.Key[string]]int64{}
	for _, rec := range input {
		start := rec.Time.Truncate(time.Minute)
		sums[window.Key[string]{Key: rec.Key, Start: start, End: start.Add(time.Minute)}] += rec.Value
	}
	results := map[window.Key[string]][]string{}
	for key, total := range sums {
		results[key] = []string{fmt.Sprint(sites[key.Key], " ", total)}
	}
	return results
}

func (r *rig) placement(name string) map[window.Key[string]]int32 {
	placed := map[window.Key[string]]int32{}
	for _, rec := range r.read(r.prefix+name, minuteKeys, serde.Bytes()) {
		placed[rec.Key] = rec.Partition
	}
	return placed
}
