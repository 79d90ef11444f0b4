package timing

import (
	"testing"
	"time"
)

func TestShapesKeepTheWordsThatAreStored(t *testing.T) {
	for want, got := range map[string]string{
		"tumbling 1m0s":             Windows{Kind: Hopping, Size: 60_000, Advance: 60_000}.Shape(),
		"hopping 1m0s every 1.5s":   Windows{Kind: Hopping, Size: 60_000, Advance: 1500}.Shape(),
		"sliding 5ms":               Windows{Kind: Sliding, Size: 5}.Shape(),
		"session gap 1h0m0s":        Windows{Kind: Session, Size: 3_600_000}.Shape(),
		"daily in UTC":              Windows{Kind: Day, Zone: time.UTC}.Shape(),
		"weekly from Monday in UTC": Windows{Kind: Week, Zone: time.UTC, WeekStart: time.Monday}.Shape(),
		"monthly in UTC":            Windows{Kind: Month, Zone: time.UTC}.Shape(),
		"1s before to 0s after":     Join{Before: 1000}.Shape(),
	} {
		if got != want {
			t.Errorf("%q has become %q, so applications with such windows would refuse to start", want, got)
		}
	}
}
