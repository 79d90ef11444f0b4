package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/freshet-go/freshet/internal/admin/letters"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
)

var deadLettersCommand = command{
	name: "dead-letters", arguments: "TOPIC [flags]", summary: "list a topic's dead letters by cause, and replay them",
	help: `Lists the dead letters in a topic by cause. With -replay, it says which of them
it would write back to the topics where they failed, and with -confirm too it
does so. Each letter is replayed once, however often the command runs.

  freshet dead-letters orders-dead
  freshet dead-letters orders-dead -replay -cause 3fa9c2d1
  freshet dead-letters orders-dead -replay -cause 3fa9c2d1 -confirm`,
	setUp: func(flags *flag.FlagSet) action {
		d := &deadLetters{connection: newConnection(flags)}
		flags.BoolVar(&d.replay, "replay", false, "say what a replay would write")
		flags.BoolVar(&d.confirm, "confirm", false, "with -replay, write it")
		repeated(flags, &d.causes, "cause", "`id` of a cause to limit the command to")
		flags.StringVar(&d.router.Into, "into", "", "`topic` to replay into, instead of each letter's own")
		flags.Func("placement", "`hash` that puts keys on their partitions, such as murmur2 or fnv1a, or \"same\" for each letter's own", d.router.SetPlacement)
		flags.BoolVar(&d.asJSON, "json", false, "list the causes as one JSON object to a line")
		return d.run
	},
}

type deadLetters struct {
	*connection
	replay, confirm, asJSON bool
	causes                  []string
	router                  letters.Router

	topic  string
	client *kafka.Client
	notes  io.Writer
	// spans are the topic's as the command began, so that a letter which fails again is not replayed again.
	spans    []span
	replayed letters.Replayed
}

func (d *deadLetters) run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	if d.topic, err = oneName("topic name", args); err != nil {
		return err
	}
	if err := d.checkFlags(); err != nil {
		return err
	}
	if d.client, err = d.dial(ctx, stderr); err != nil {
		return err
	}
	defer d.client.Close()
	d.router.Client, d.notes = d.client, stderr
	if d.spans, err = spansOf(ctx, d.client, d.topic); err != nil {
		return err
	}
	if d.replayed, err = letters.ReadReplayed(ctx, d.client, d.topic); err != nil {
		return err
	}
	found, err := d.survey(ctx)
	switch {
	case err != nil:
		return err
	case !d.replay:
		return d.list(stdout, found)
	case d.confirm && len(found.targets)+len(found.waiting) > 0:
		if found.targets, err = d.writeBack(ctx); err != nil {
			return fmt.Errorf("%w; run the command again to replay the rest", err)
		}
	}
	d.describeReplay(stdout, found.targets)
	return nil
}

func (d *deadLetters) checkFlags() error {
	switch {
	case !d.replay && (d.confirm || d.router.Into != ""):
		return usagef("-confirm and -into need -replay")
	case d.replay && d.asJSON:
		return usagef("-json is for the list, not for -replay")
	case d.router.Into == d.topic:
		return usagef("-into is the dead-letter topic itself")
	case d.router.Into != "":
		return checkName("topic name", d.router.Into)
	}
	return nil
}

// survey is what a pass over the topic has found.
type survey struct {
	causes letters.Causes
	// sent has the records of which a letter has been replayed, and waiting the topics to which a replay would write the others.
	sent    map[letters.Identity]bool
	waiting map[letters.Identity]string
	// targets counts the records that a replay writes to each topic.
	targets map[string]int64
	// others counts the records that are no dead letters.
	others int64
}

// survey finds any letter that a replay would fail on, before it writes the first.
func (d *deadLetters) survey(ctx context.Context) (*survey, error) {
	found := &survey{targets: map[string]int64{}, sent: map[letters.Identity]bool{}, waiting: map[letters.Identity]string{}}
	err := d.scan(ctx, func(partition int32, raw *wire.Record) error {
		letter, isLetter := policy.OpenLetter(*raw)
		if !isLetter {
			found.others++
			return nil
		}
		replayed := d.replayed.Has(partition, raw.Offset)
		id, hasID := letters.IdentityOf(&letter)
		if d.replay && replayed && hasID {
			found.sent[id] = true
		}
		if !d.isChosen(&letter) {
			return nil
		}
		found.causes.Add(&letter, partition, raw, replayed)
		if !d.replay || replayed {
			return nil
		}
		to, err := d.router.Route(ctx, &letter)
		if err != nil {
			return fmt.Errorf("nothing was replayed, as the letter at %d:%d, of cause %s, cannot be: %w", partition, raw.Offset, letters.CauseID(&letter), err)
		}
		if hasID {
			found.waiting[id] = to.Topic
		} else {
			found.targets[to.Topic]++
		}
		return nil
	})
	for id, topic := range found.waiting {
		if !found.sent[id] {
			found.targets[topic]++
		}
	}
	for _, id := range d.causes {
		if err == nil && !slices.ContainsFunc(found.causes.Sorted(), func(c *letters.Cause) bool { return c.ID == id }) {
			err = fmt.Errorf("topic %q has no letter of cause %q: run the command with no flags for the ids", d.topic, id)
		}
	}
	return found, err
}

func (d *deadLetters) isChosen(letter *policy.Letter) bool {
	return len(d.causes) == 0 || slices.Contains(d.causes, letters.CauseID(letter))
}

func (d *deadLetters) scan(ctx context.Context, visit func(partition int32, raw *wire.Record) error) error {
	return scanner{d.client, d.notes, func(partition int32, records []wire.Record) error {
		for i := range records {
			if err := visit(partition, &records[i]); err != nil {
				return err
			}
		}
		return nil
	}}.scan(ctx, slices.Clone(d.spans)...)
}

func (d *deadLetters) writeBack(ctx context.Context) (written map[string]int64, err error) {
	replayer, err := letters.NewReplayer(ctx, d.client, d.topic)
	if err != nil {
		return nil, err
	}
	defer replayer.Close(ctx)
	if d.replayed, err = letters.ReadReplayed(ctx, d.client, d.topic); err != nil {
		return nil, err
	}
	found, err := d.survey(ctx) // again, now that no other replay can go on
	if err != nil {
		return nil, err
	}
	written = map[string]int64{}
	err = d.scan(ctx, func(partition int32, raw *wire.Record) error {
		letter, isLetter := policy.OpenLetter(*raw)
		if !isLetter || !d.isChosen(&letter) || d.replayed.Has(partition, raw.Offset) {
			return replayer.CommitIfOld(ctx)
		}
		if id, hasID := letters.IdentityOf(&letter); hasID {
			if found.sent[id] {
				return replayer.Mark(ctx, partition, raw.Offset)
			}
			found.sent[id] = true
		}
		to, err := d.router.Route(ctx, &letter)
		if err != nil {
			return err
		}
		written[to.Topic]++
		return replayer.Send(ctx, &letter, to, partition, raw.Offset)
	})
	if err == nil {
		err = replayer.Commit(ctx)
	}
	if errors.Is(err, kafka.ErrFenced) || errors.Is(err, kafka.ErrAborted) {
		err = fmt.Errorf("another replay of this topic has taken over, or the transaction has timed out (%w)", err)
	}
	return written, err
}

func (d *deadLetters) list(w io.Writer, found *survey) error {
	if found.others > 0 {
		fmt.Fprintf(d.notes, "Records that have no dead letter's headers, and are left out: %d\n", found.others)
	}
	if found.causes.Unlisted > 0 {
		fmt.Fprintf(d.notes, "Waiting letters that are left out, as there are too many causes to list: %d\n", found.causes.Unlisted)
	}
	causes := found.causes.Sorted()
	if len(causes) == 0 && !d.asJSON {
		fmt.Fprintf(w, "Topic %q has no dead letters.\n", d.topic)
	}
	for i, c := range causes {
		if d.asJSON {
			if err := printJSON(w, c); err != nil {
				return err
			}
			continue
		}
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "Cause %s: %d waiting, %d replayed\n", c.ID, c.Waiting, c.Replayed)
		fmt.Fprintf(w, "  from      %s\n", printable(cmp.Or(c.Topic, "results that were held")))
		fmt.Fprintf(w, "  operator  %s\n", printable(cmp.Or(c.Operator, "unknown")))
		fmt.Fprintf(w, "  times     %s to %s\n", instant(c.First), instant(c.Last))
		fmt.Fprintf(w, "  example   %d:%d %s\n", c.Partition, c.Offset, printable(c.Message))
	}
	return nil
}

func (d *deadLetters) describeReplay(w io.Writer, targets map[string]int64) {
	switch {
	case len(targets) == 0:
		fmt.Fprintln(w, "Nothing to replay: no record is waiting.")
		return
	case d.confirm:
		fmt.Fprintln(w, "Replayed:")
	default:
		fmt.Fprintln(w, "Dry run. With -confirm, a replay writes:")
	}
	for _, topic := range slices.Sorted(maps.Keys(targets)) {
		fmt.Fprintf(w, "  %d to topic %s\n", targets[topic], topic)
	}
	if !d.confirm {
		fmt.Fprintln(w, "Every reader of a topic gets them, after its newer records. A window that has closed drops")
		fmt.Fprintln(w, "its records as late, and a table takes one in place of its key's newer row.")
	}
}
