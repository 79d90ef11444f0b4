package main

import "context"

// growthRows run Freshet on an input and on a tenth of it. A baseline is compared on the larger.
// A tenth of the keys, or of the windows, is already more than the cache holds.
var growthRows = []row{
	{name: "10x-records", measure: growthRow(windowJob, readings.scaled(2))},
	{name: "10x-keys", measure: growthRow(bigStateJob, manyKeys.scaled(2))},
	{name: "10x-sessions", measure: growthRow(sessionJob, nearbyReadings.scaled(5))},
	{name: "10x-pairs", measure: growthRow(streamJoinJob, nearbyReadings.scaled(5))},
	{name: "10x-windows", measure: growthRow(windowJob, input{records: 10_000_000, keys: 5_000_000, manyKeys: true, span: windowMillis})},
}

// growthLimit is the most that ten times the input may cost in CPU.
const growthLimit = 13

// growth is what ten times the input costs.
type growth struct {
	Small figures `json:"small"`
	Large figures `json:"large"`
	// Time and CPU are the large input's over the small one's. Linear growth gives 10.
	Time float64 `json:"time"`
	CPU  float64 `json:"cpu,omitzero"`
}

func growthRow(j *job, large input) func(context.Context, *bench, *result) {
	return func(ctx context.Context, b *bench, r *result) {
		r.Unit = recordsPerSecond.unit
		var sizes []figures
		for _, size := range []struct {
			suffix string
			share  float64
		}{{"-small", 0.1}, {"-large", 1}} {
			all := b.runExperiment(ctx, experiment{
				label: r.Workload + size.suffix, work: work{j, large.scaled(b.scale * size.share)},
				systems: []system{freshet, baseline}, measure: (*trial).throughput, warmUp: work{j, large.scaled(b.scale * size.share * warmUpShare)},
			})
			r.fail(all)
			if len(all.failed) > 0 || len(all.of[freshet]) == 0 {
				return
			}
			if size.share == 1 && b.baseline != "" {
				r.fill(all, recordsPerSecond)
			}
			sizes = append(sizes, summarize(all.of[freshet], recordsPerSecond))
		}
		g := growth{Small: sizes[0], Large: sizes[1]}
		records := float64(g.Large.Records) / float64(g.Small.Records)
		g.Time = records * g.Small.Median / g.Large.Median
		if g.Small.CPUNanos > 0 {
			g.CPU = records * g.Large.CPUNanos / g.Small.CPUNanos
		}
		r.Growth = &g
	}
}
