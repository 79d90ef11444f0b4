//go:build kafka

package interop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

func TestJavaStoresOfOtherKindsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "readings", "alarms", "totals")
	r.writeReadings(early)
	j := r.startJava("unportable", "test.leave=")
	j.awaitRead(r.prefix + "readings")
	j.stop()
	r.writeReadings(middle)

	suppress := func(name string) func(*stream.Builder, string) {
		return func(b *stream.Builder, prefix string) {
			b.Stream(prefix+"readings", consumed.With(text, long)).
				GroupByKey().Reduce(sum, "totals").
				Suppress(name, stream.UntilTimeLimit(24*time.Hour)).
				ToStream().To(prefix + "totals")
		}
	}
	join := func(b *stream.Builder, prefix string) {
		b.Stream(prefix+"readings", consumed.With(text, long)).
			Join(b.Stream(prefix+"alarms", consumed.With(text, long)), sum, window.Around(time.Minute, time.Minute), "pairs").
			To(prefix+"totals", produced.With(text, long))
	}
	sliding := func(b *stream.Builder, prefix string) {
		b.Stream(prefix+"readings", consumed.With(text, long)).GroupByKey().WindowedBy(window.Sliding(grace).Grace(grace)).Count("recent")
	}
	for store, topology := range map[string]func(*stream.Builder, string){
		"held-store": suppress("held"), "pairs-this-join-store": join, "recent": sliding,
	} {
		err := r.newApp(r.id, topology).RunToEnd(r.ctx, engine.End{})
		t.Log(err)
		for _, words := range []string{store, "Kafka Streams", "give the operator a new name"} {
			if err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("got %v, want an error with %q", err, words)
			}
		}
		if unread := r.unread(r.prefix + "readings"); unread != len(middle) {
			t.Errorf("after refusing %s, %d records are unread, want %d", store, unread, len(middle))
		}
	}

	// The advice works, and the store beside the refused one is still taken over.
	r.check(r.newApp(r.id, suppress("held-anew")).RunToEnd(r.ctx, engine.End{CloseWindows: true}))
	var want, got int64
	for _, rec := range slices.Concat(early, middle) {
		want += rec.Value
	}
	for _, rec := range r.read(r.prefix+"totals", text, long) {
		got += rec.Value
	}
	if got != want {
		t.Errorf("under a new name the totals add up to %d, want %d", got, want)
	}
}
