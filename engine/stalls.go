package engine

import (
	"context"
	"time"

	"github.com/freshet-go/freshet/internal/stall"
)

// Stall is something that has held an instance's work up for several seconds, and still does.
type Stall struct {
	Cause StallCause
	// For is how long it has lasted.
	For time.Duration
	// Message says where, for people.
	Message string
}

// StallCause is what an instance is waiting for.
type StallCause string

const (
	// StallKafka is requests that fail or get no answer, or a rebalance or transaction that Kafka has yet to end.
	StallKafka StallCause = "kafka"
	// StallQuota is brokers that throttle the instance with no break. Its work goes on at the quota's pace, if at all.
	StallQuota StallCause = "quota"
	// StallService is a serde or callback that keeps returning serde.ErrUnavailable, as when a schema registry is down.
	StallService StallCause = "service"
	// StallCallback is a callback that has not returned, or one record that leads to very many.
	StallCallback StallCause = "callback"
	// StallWatermark is results that would be due, but for a silent or absent task or operator that holds event time back.
	StallWatermark StallCause = "watermark"
	// StallRollout is an instance that gets no tasks until those of another version have stopped, or state has been moved.
	StallRollout StallCause = "rollout"
)

func (a *App) presentStalls() (stalls []Stall) {
	for _, s := range a.stalls.Stalls() {
		stalls = append(stalls, Stall{Cause: StallCause(s.Cause), For: s.For, Message: s.Message})
	}
	return stalls
}

// logStalls logs each as it begins and ends, until ctx ends.
func (a *App) logStalls(ctx context.Context) {
	var before map[stall.Cause]time.Duration
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		now := map[stall.Cause]time.Duration{}
		for _, s := range a.stalls.Stalls() {
			now[s.Cause] = s.For
			if before[s.Cause] == 0 {
				a.cfg.Logger.Warn("stalled", "cause", s.Cause, "message", s.Message)
			}
		}
		for cause, lasted := range before {
			if now[cause] == 0 {
				a.cfg.Logger.Info("no longer stalled", "cause", cause, "after", lasted.Round(time.Second))
			}
		}
		before = now
	}
}
