package freshetprom

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	all []*prometheus.Desc

	state, processed, written, retried, dropped, misplaced, warnings *prometheus.Desc
	cacheHits, cacheMisses, commits, aborts, rebalances              *prometheus.Desc
	taskReady, inputLag, eventTime, delay, standbyLag                *prometheus.Desc
	stalled, operatorDropped                                         *prometheus.Desc
	restored, restoreSize, restoreLeft                               *prometheus.Desc
}

func describe(application string) (m metrics) {
	add := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc("freshet_"+name, help, labels, prometheus.Labels{"application": application})
		m.all = append(m.all, desc)
		return desc
	}
	m.state = add("state", "1 for the state that the instance is in, and 0 for the others.", "state")
	m.stalled = add("stalled", "1 while this cause has held work up for several seconds, and otherwise 0.", "cause")
	m.processed = add("records_processed_total", "Records that went through without failing, repartition topics included.")
	m.written = add("records_written_total", "Records that sinks wrote, repartition topics included.")
	m.retried = add("records_retried_total", "Records sent to a retry topic.")
	m.dropped = add("records_dropped_total", "Records that went no further.", "reason")
	m.operatorDropped = add("operator_records_dropped_total", "The same records, by where they were dropped. Kept ones went on to Late or Future.",
		"operator", "site", "reason", "kept", "topic", "partition")
	m.misplaced = add("keys_misplaced_total", "Sampled keys that were not on the partition expected.")
	m.warnings = add("warnings", "Mistakes found in the input: misplaced keys and event time held back.")

	m.cacheHits = add("cache_hits_total", "Lookups in stores that needed no read from the disk.")
	m.cacheMisses = add("cache_misses_total", "Lookups in stores that read from the disk.")
	m.commits = add("commit_duration_seconds", "How long commits took.")
	m.aborts = add("aborts_total", "Times that a worker went back to its last commit.")
	m.rebalances = add("rebalances_total", "Assignments received, the first included.")

	m.taskReady = add("task_ready", "1 if an active task is processing or a standby is within AcceptableLag, and otherwise 0.",
		"subtopology", "partition", "role")
	m.inputLag = add("input_lag_offsets", "Offsets between the committed one and the end of the log.", "subtopology", "partition", "topic")
	m.eventTime = add("input_event_timestamp_seconds", "The greatest timestamp committed, in Unix time.", "subtopology", "partition", "topic")
	m.delay = add("input_event_delay_seconds", "How far event time was behind the wall clock when records were last committed.",
		"subtopology", "partition", "topic")
	m.standbyLag = add("standby_lag_offsets", "Changelog offsets that a standby has left to read.", "subtopology", "partition")

	m.restored = add("records_restored_total", "Changelog records read before tasks could start.")
	m.restoreSize = add("restore_size_offsets", "Offsets that the latest restore covers.", "store", "partition")
	m.restoreLeft = add("restore_remaining_offsets", "Offsets that the latest restore has left to read.", "store", "partition")
	return m
}
