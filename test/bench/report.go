package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

// report prints each row as soon as it is measured. A row that fails does not stop the others.
func (b *bench) report(ctx context.Context) error {
	var failed []string
	var results []*result
	for _, row := range b.rows {
		r := &result{Workload: row.name, Target: row.target, Scale: b.scale, Baseline: b.baselineCommit}
		row.measure(ctx, b, r)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(r.Errors) > 0 {
			failed = append(failed, row.name)
		}
		results = append(results, r)
		if err := b.print(r); err != nil {
			return err
		}
	}
	if mean := nexmarkMean(results); mean != nil {
		if err := b.print(mean); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these rows failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

func (b *bench) print(r *result) error {
	if !b.json {
		_, err := fmt.Println(r)
		return err
	}
	log.Print(r)
	return json.NewEncoder(os.Stdout).Encode(r)
}

func (s sample) String() string {
	if s.records == 0 {
		return fmt.Sprintf("%v of CPU, %v wall", s.cpu.Round(time.Millisecond), s.elapsed.Round(time.Millisecond))
	}
	if s.p99 > 0 {
		return fmt.Sprintf("p99 %v", s.p99.Round(time.Millisecond))
	}
	return fmt.Sprintf("%v, %.0f records/s, %.0f ns of CPU each, %.0f MiB",
		s.elapsed.Round(time.Millisecond), recordsPerSecond.of(s), s.cpuPerRecord(), s.peakMiB)
}

func (r *result) String() string {
	var text strings.Builder
	text.WriteString(r.Workload)
	if ratios := r.ratios(); len(ratios) > 0 {
		text.WriteString(": " + strings.Join(ratios, "; "))
	}
	if g := r.Growth; g != nil {
		text.WriteString(g.Small.line("small", r.Unit) + g.Large.line("large", r.Unit))
	}
	if r.InTurn != nil {
		text.WriteString(r.InTurn.line("in turn", r.Unit))
	}
	for _, s := range allSystems {
		if f, ok := r.Systems[s]; ok {
			text.WriteString(f.line(string(s), r.Unit))
		}
		if failure, ok := r.Errors[s]; ok {
			fmt.Fprintf(&text, "\n  %-8s FAILED: %s", s, failure)
		}
	}
	return text.String()
}

func (r *result) ratios() (ratios []string) {
	if r.Ratio > 0 && r.isCompileRow() {
		return []string{fmt.Sprintf("%.2f times the baseline %s, target %g", r.Ratio, r.Baseline, r.Target)}
	}
	if r.Ratio > 0 && r.InTurn != nil {
		return []string{fmt.Sprintf("%.0f times the synchronous form, target %g", r.Ratio, r.Target)}
	}
	if r.Ratio > 0 {
		ratios = append(ratios, fmt.Sprintf("%.2f times %s", r.Ratio, r.Peer.title()))
		if r.Target > 0 {
			ratios[0] += fmt.Sprintf(", target %g", r.Target)
		}
	}
	if g := r.Growth; g != nil {
		ratios = append(ratios, fmt.Sprintf("%.1f times the CPU, limit %d; %.1f times the time", g.CPU, growthLimit, g.Time))
	}
	if w := r.Width; w != nil {
		ratios = append(ratios, fmt.Sprintf("results come %.1f s after their window at the median and %.1f s at most, limit %g; idling takes %.3f cores",
			w.MedianDelay, w.LongestDelay, w.DelayLimit, w.IdleCores))
	}
	if r.BaselineRatio > 0 {
		ratios = append(ratios, fmt.Sprintf("%.2f times the baseline %s", r.BaselineRatio, r.Baseline))
	}
	return ratios
}

func (f figures) line(name, unit string) string {
	if unit == cpuTime.unit {
		return fmt.Sprintf("\n  %-8s %9.2f %s (%.2f to %.2f in %d runs), %.2f s wall",
			name, f.Median, unit, slices.Min(f.Runs), slices.Max(f.Runs), len(f.Runs), f.WallSeconds)
	}
	line := fmt.Sprintf("\n  %-8s %9.0f %s (%.0f to %.0f in %d runs)", name, f.Median, unit, slices.Min(f.Runs), slices.Max(f.Runs), len(f.Runs))
	if f.Records > 0 {
		line += fmt.Sprintf(", %.0f ns of CPU a record", f.CPUNanos)
	}
	if unit == recordsPerSecond.unit {
		line += fmt.Sprintf(", %.0f MiB, %d records", f.PeakMiB, f.Records)
	}
	return line
}
