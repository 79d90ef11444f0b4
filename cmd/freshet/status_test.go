package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"testing"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/admin/status"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

var readTexts = consumed.With(serde.String(), serde.String())

func (r *rig) appOf(cfg engine.Config, define func(*stream.Builder)) *engine.App {
	b := stream.NewBuilder()
	define(b)
	topology, err := b.Build()
	r.check(err)
	cfg.Brokers, cfg.StateDir, cfg.Logger = r.brokers, r.TempDir(), slog.New(slog.DiscardHandler)
	app, err := engine.New(topology, cfg)
	r.check(err)
	return app
}

func (r *rig) keepRunning(app *engine.App) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := app.Run(ctx); err != nil {
			r.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

func (r *rig) awaitStatus(id, pattern string) {
	r.Helper()
	var shown string
	defer func() {
		if r.Failed() {
			r.Log(shown)
		}
	}()
	kafkatest.WaitFor(r, pattern, func() bool {
		shown = r.freshet(0, "status", id)
		return regexp.MustCompile("(?s)" + pattern).MatchString(shown)
	})
}

func TestStatusShowsMembersTasksLagAndState(t *testing.T) {
	r := newRig(t)
	id, in := kafkatest.Name(t, "app"), r.newTopic(2)
	mentions(t, r.freshet(exitFailed, "status", id), "check its ApplicationID")
	counting := func(b *stream.Builder) { b.Stream(in, readTexts).GroupByKey().Count("counts") }
	r.write(in, 0, wire.Record{Key: []byte("a"), Value: []byte("x"), Time: 60_000})
	first := r.appOf(engine.Config{ApplicationID: id, Workers: 1, Standbys: 1, QueryURL: "http://127.0.0.1:1/first/"}, counting)
	stopFirst := r.keepRunning(first)
	kafkatest.WaitFor(t, "a commit", func() bool { return first.Stats().Processed == 1 })
	stopSecond := r.keepRunning(r.appOf(engine.Config{ApplicationID: id, Workers: 1, Standbys: 1}, counting))
	r.awaitStatus(id, `is running\. Its lag is 0\..* 1 +(0_0 +0_1|0_1 +0_0) +http://127.0.0.1:1/first/`)
	r.awaitStatus(id, in+` +0 +0_0 +\S+ +1 +1 +0 +1970-01-01T00:01:00Z\n.*\ncounts +2 +2 +[1-9][\d.]* B\n$`)

	stopFirst()
	stopSecond()
	r.write(in, 0, pair("a", "y"), pair("a", "z"))
	r.awaitStatus(id, `is stopped\. Its lag is 2\.\n\nINPUT[^\n]*\n`+in+` +0 +- +- +1 +3 +2 `)
	var parsed status.Status
	r.check(json.Unmarshal([]byte(r.freshet(0, "status", id, "-json")), &parsed))
	if got := fmt.Sprintln(parsed.State, *parsed.Lag, parsed.Inputs[0].End, parsed.Stores[0].Name); got != "stopped 2 3 counts\n" {
		t.Errorf("the JSON has %s", got)
	}

	r.freshet(0, "reset", id, "-to", "1h", "-confirm")
	r.awaitStatus(id, "Its lag is unknown")
}

func TestStatusCountsTheLagOfPartitionsThatWereEmptyWhenTheApplicationStopped(t *testing.T) {
	r := newRig(t)
	id, in := kafkatest.Name(t, "app"), r.newTopic(2)
	r.write(in, 0, pair("a", "x"))
	app := r.appOf(engine.Config{ApplicationID: id, Static: &engine.Static{Sequence: 1, Count: 2}}, func(b *stream.Builder) {
		b.Stream(in, readTexts).ForEach(func(string, string) {})
	})
	r.check(app.RunToEnd(r.ctx, engine.End{}))
	r.write(in, 1, pair("b", "x"))
	r.awaitStatus(id, `is static\. Its lag is 1\..*sequence-2 [^\n]*has never started.*`+in+` +1 +- +sequence-2 +- +1 +1 `)
}
