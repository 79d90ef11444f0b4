// Package freshetprom exports an application's statistics to Prometheus.
// docs/monitoring.md lists the metrics.
package freshetprom

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/record"
)

// NewCollector returns a collector that takes one snapshot of app.Stats at each
// scrape. Its metrics carry the ApplicationID as the label "application", so
// several applications can share a registry.
func NewCollector(app *engine.App) prometheus.Collector { return newCollector(app.Stats) }

func newCollector(stats func() engine.Stats) *collector {
	return &collector{stats: stats, metrics: describe(stats().ApplicationID)}
}

type collector struct {
	stats func() engine.Stats
	metrics
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.stats()
	s := scrape{out}
	for _, state := range []engine.State{engine.Created, engine.Joining, engine.Restoring, engine.Running, engine.Stopping, engine.Stopped} {
		s.gauge(c.state, oneIf(state == stats.State), string(state))
	}
	for _, cause := range []engine.StallCause{
		engine.StallKafka, engine.StallQuota, engine.StallService, engine.StallCallback, engine.StallWatermark, engine.StallRollout,
	} {
		s.gauge(c.stalled, oneIf(slices.ContainsFunc(stats.Stalls, func(stall engine.Stall) bool { return stall.Cause == cause })), string(cause))
	}
	s.counter(c.processed, stats.Processed)
	s.counter(c.written, stats.Written)
	s.counter(c.retried, stats.Retried)

	// Each reason starts at 0, or increase() would miss its first drops.
	dropped := map[record.DropReason]int64{
		record.DropLate: 0, record.DropFuture: 0, record.DropNoKey: 0, record.DropNoValue: 0, record.DropNoMatch: 0,
		record.DropNoPartition: 0, record.DropSkipped: 0, record.DropDeadLetter: 0, record.DropPartial: 0, record.DropDuplicate: 0,
	}
	maps.Copy(dropped, stats.Dropped)
	for reason, count := range dropped {
		s.counter(c.dropped, count, string(reason))
	}
	c.collectDrops(s, stats.Operators)

	s.counter(c.misplaced, stats.Misplaced)
	s.gauge(c.warnings, float64(len(stats.Warnings)))
	s.counter(c.cacheHits, stats.CacheHits)
	s.counter(c.cacheMisses, stats.CacheMisses)
	s.histogram(c.commits, stats.Commits)
	s.counter(c.aborts, stats.Aborts)
	s.counter(c.rebalances, stats.Rebalances)
	s.counter(c.restored, stats.Restored)
	for _, task := range stats.Tasks {
		c.collectTask(s, task)
	}
	for _, restore := range stats.Restores {
		partition := strconv.Itoa(int(restore.Partition))
		s.gauge(c.restoreSize, float64(restore.End-restore.From), restore.Store, partition)
		s.gauge(c.restoreLeft, float64(max(restore.End-restore.Next, 0)), restore.Store, partition)
	}
}

// collectDrops adds up the operators that one line has made, as they have the same labels.
func (c *collector) collectDrops(s scrape, operators []engine.OperatorStats) {
	sums := map[[6]string]int64{}
	for _, operator := range operators {
		name, site := strings.TrimSpace(operator.Kind+" "+operator.Name), strings.ToValidUTF8(operator.Site, "?")
		for _, drops := range operator.Drops {
			sums[[6]string{name, site, string(drops.Reason), strconv.FormatBool(drops.Kept), drops.Topic, strconv.Itoa(int(drops.Partition))}] += drops.Records
		}
	}
	for labels, count := range sums {
		s.counter(c.operatorDropped, count, labels[:]...)
	}
}

func (c *collector) collectTask(s scrape, task engine.TaskStats) {
	subtopology, partition := strconv.Itoa(task.Subtopology), strconv.Itoa(int(task.Partition))
	if task.Standby {
		s.gauge(c.taskReady, oneIf(task.Ready), subtopology, partition, "standby")
		s.gauge(c.standbyLag, float64(task.Lag), subtopology, partition)
		return
	}
	s.gauge(c.taskReady, oneIf(task.Ready), subtopology, partition, "active")
	for _, in := range task.Inputs {
		s.gauge(c.inputLag, float64(in.Lag), subtopology, partition, in.Topic)
		if !in.EventTime.IsZero() {
			s.gauge(c.eventTime, float64(in.EventTime.UnixMilli())/1000, subtopology, partition, in.Topic)
			s.gauge(c.delay, in.Delay.Seconds(), subtopology, partition, in.Topic)
		}
	}
}

// scrape sends samples. The Must functions cannot panic here: the engine admits only ASCII names.
type scrape struct{ out chan<- prometheus.Metric }

func (s scrape) counter(desc *prometheus.Desc, count int64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), labels...)
}

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) histogram(desc *prometheus.Desc, latency engine.Latency) {
	buckets := map[float64]uint64{}
	for _, bucket := range latency.Buckets {
		buckets[bucket.UpTo.Seconds()] = uint64(bucket.Count)
	}
	s.out <- prometheus.MustNewConstHistogram(desc, uint64(latency.Count), latency.Total.Seconds(), buckets)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
