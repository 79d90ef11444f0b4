package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/freshet-go/freshet/internal/admin/launch"
	"github.com/freshet-go/freshet/internal/admin/provision"
	"github.com/freshet-go/freshet/internal/admin/reset"
	"github.com/freshet-go/freshet/internal/core/graph"
)

var resetCommand = command{
	name: "reset", arguments: "APPLICATION [flags]", summary: "make a stopped application start from nothing, or from a time",
	help: `Deletes a stopped application's offsets, internal topics and static allocation.
Without -confirm it only says what it would delete. It deletes the topics that
the application has recorded as its own, and lists others with similar names.

With -to, the next run reads each stream from that time and each table from its
own starting point. A window that began before the time is not emitted, and an aggregate
with no window counts from it.

  freshet reset orders
  freshet reset orders -confirm
  freshet reset orders -to 2026-03-01T06:00:00Z -confirm`,
	setUp: func(flags *flag.FlagSet) action {
		r := &resetter{connection: newConnection(flags)}
		flags.BoolVar(&r.confirm, "confirm", false, "delete, instead of saying what would be deleted")
		flags.Func("to", "Kafka timestamp to process again from, as a `time` with its zone or a duration ago, such as 6h", r.setTime)
		repeated(flags, &r.named, "topic", "`name` of an internal topic to delete although the application has not recorded it")
		flags.DurationVar(&r.wait, "wait", 10*time.Second, "how long static instances have to say that they are running")
		return r.run
	},
}

// leastWait is two of the intervals at which static instances look for a ping.
const leastWait = time.Second

type resetter struct {
	*connection
	confirm bool
	named   []string
	wait    time.Duration
	// from is zero unless the reset is a replay.
	from time.Time
}

func (r *resetter) setTime(text string) (err error) {
	if r.from, err = parseTime(text, time.Now()); err != nil {
		return err
	}
	return launch.CheckReplay(r.from)
}

// parseTime refuses a time with no zone, as the machine's need not be the user's.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	text = strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New("give a time with its zone, such as 2026-03-01T06:00:00Z or 2026-03-01T07:00+01:00, or a duration ago, such as 6h")
}

func (r *resetter) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	application, err := r.application(args)
	if err != nil {
		return err
	}
	client, err := r.dial(ctx, stderr)
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := reset.Prepare(ctx, client, reset.Request{Application: application, Named: r.named})
	if err != nil {
		return err
	}
	for _, topic := range r.named {
		if !slices.Contains(plan.Topics, topic) {
			return fmt.Errorf("-topic %s does not exist: correct it, or leave it out", topic)
		}
	}
	left, err := plan.Lookalikes(ctx)
	if err != nil {
		return err
	}
	static := plan.Deployed
	if r.confirm {
		if err := r.apply(ctx, plan, stderr); err != nil {
			return err
		}
	}
	if r.confirm && !r.from.IsZero() {
		cfg := provision.Config{Admin: client, ApplicationID: application, Replicas: plan.Replicas, Logger: slog.New(slog.DiscardHandler)}
		if err := launch.Replay(ctx, cfg, r.from); err != nil {
			return err
		}
	}
	r.describe(stdout, application, plan, static)
	r.describeReplay(stdout)
	describeLookalikes(stdout, left)
	return nil
}

func (r *resetter) application(args []string) (string, error) {
	application, err := oneName("application id", args)
	if err != nil {
		return "", err
	}
	for _, topic := range r.named {
		if err := checkName("topic name", topic); err != nil {
			return "", err
		}
		if !graph.CouldOwn(application, topic) {
			return "", usagef("-topic %s cannot be an internal topic of %q: give a name such as %[2]s-STORE-changelog", topic, application)
		}
	}
	if r.wait < leastWait {
		return "", usagef("-wait is %v: give at least %v, or a running instance would have no time to answer", r.wait, leastWait)
	}
	return application, nil
}

func (r *resetter) apply(ctx context.Context, plan *reset.Plan, stderr io.Writer) error {
	if plan.Deployed {
		fmt.Fprintf(stderr, "Waiting %v for any static instance to answer.\n", r.wait)
		if err := plan.Undeploy(ctx, r.wait); err != nil {
			return err
		}
	}
	return plan.Apply(ctx)
}

func (r *resetter) describe(w io.Writer, application string, plan *reset.Plan, static bool) {
	if len(plan.Offsets)+len(plan.Topics) == 0 {
		fmt.Fprintf(w, "Nothing to reset: %q has no offsets and has recorded no topics.\n", application)
		return
	}
	if r.confirm {
		fmt.Fprintf(w, "Reset %q. Deleted:\n", application)
	} else {
		fmt.Fprintf(w, "Dry run. With -confirm, a reset of %q deletes:\n", application)
	}
	if len(plan.Offsets) > 0 {
		fmt.Fprintf(w, "  its offsets in %s\n", strings.Join(plan.Offsets, ", "))
	}
	switch {
	case static && r.confirm:
		fmt.Fprintln(w, "  its static allocation")
	case static:
		fmt.Fprintln(w, "  its static allocation, unless an instance then answers that it is running")
	}
	for _, topic := range plan.Topics {
		fmt.Fprintf(w, "  topic %s\n", topic)
	}
}

func (r *resetter) describeReplay(w io.Writer) {
	if r.from.IsZero() {
		return
	}
	verb := "would read"
	if r.confirm {
		verb = "reads"
	}
	fmt.Fprintf(w, "The next run %s its streams from %s, and its tables from their beginning.\n", verb, r.from.UTC().Format("2006-01-02T15:04:05.999Z07:00"))
	fmt.Fprintln(w, "Aggregates with no window count from that time.")
}

func describeLookalikes(w io.Writer, left []reset.Lookalike) {
	if len(left) == 0 {
		return
	}
	fmt.Fprintln(w, "Left alone:")
	for _, l := range left {
		if l.Owner != "" {
			fmt.Fprintf(w, "  topic %s: it belongs to application %q\n", l.Topic, l.Owner)
		} else {
			fmt.Fprintf(w, "  topic %s: nothing shows whose it is\n", l.Topic)
		}
	}
	if slices.ContainsFunc(left, func(l reset.Lookalike) bool { return l.Owner == "" }) {
		fmt.Fprintln(w, "If one of unknown owner is this application's, add -topic NAME: otherwise its old state comes back.")
	}
}
