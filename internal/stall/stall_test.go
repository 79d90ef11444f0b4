package stall

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheLongestWaitOfEachCauseIsAStallAndOnlyWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Monitor
		var older, newer, other Wait
		expect := func(want ...Stall) {
			t.Helper()
			if got := m.Stalls(); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		older.Note(&m, Kafka, time.Now(), "refused")
		time.Sleep(time.Second)
		newer.Note(&m, Kafka, time.Now(), "newer")
		other.Note(&m, Callback, time.Now(), "other")
		expect()
		time.Sleep(After)
		older.Note(&m, Kafka, time.Now(), "refused again")
		expect(Stall{Callback, After, "other"}, Stall{Kafka, After + time.Second, "refused again"})
		older.End()
		other.End()
		other.Note(&m, Callback, time.Now(), "anew")
		expect(Stall{Kafka, After, "newer"})
	})
}
