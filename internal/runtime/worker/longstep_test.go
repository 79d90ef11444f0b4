package worker

import (
	"testing"
	"time"
)

func TestAProcessorsCallIsNotChargedWithWhatCameBeforeIt(t *testing.T) {
	var step longStep
	for i, turn := range []struct {
		call       int64
		took, want time.Duration
	}{
		{0, time.Hour, 0},
		{0, time.Hour, 0},
		{1, time.Hour, 0},
		{1, time.Second, time.Second},
		{1, time.Second, 2 * time.Second},
		{2, time.Hour, 0},
		{2, time.Minute, time.Minute},
	} {
		if step.addTurn(turn.call, turn.took); step.inCall != turn.want {
			t.Errorf("after turn %d the call has run for %v, want %v", i, step.inCall, turn.want)
		}
	}
}
