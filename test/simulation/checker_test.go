//go:build !quick

package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/freshet-go/freshet/test/simulation/model"
)

var errSafety = errors.New("safety")

type sinkKind int

const (
	// streamSink must get each event once, with its timestamp.
	streamSink sinkKind = iota
	// windowSink is the same, under windowed keys.
	windowSink
	// tableSink must end with the rows, whatever comes before.
	tableSink
	// lettersSink must get one dead letter with each event's key and timestamp.
	lettersSink
)

// expectation is what the model says that a sink must get.
type expectation struct {
	topics []string
	kind   sinkKind
	events []model.Event
	// ordered is whether each key's events must come in this order.
	ordered bool
}

// checker compares a sink's committed records with its expectation.
type checker struct {
	*expectation
	decode    func([]byte) (int64, error)
	positions map[partitionID]int64
	// owed has each key's events that have yet to come, and rows a table's present ones.
	owed map[string][]model.Event
	rows model.Rows
}

type partitionID struct {
	topic     string
	partition int32
}

func newChecker(want *expectation, decode func([]byte) (int64, error)) *checker {
	c := &checker{expectation: want, decode: decode, positions: map[partitionID]int64{}}
	c.startOver()
	return c
}

// startOver expects everything again, as after a replay.
func (c *checker) startOver() {
	c.owed, c.rows = map[string][]model.Event{}, model.Rows{}
	for _, e := range c.events {
		e.Partition = 0
		c.owed[e.Key] = append(c.owed[e.Key], e)
	}
}

// read takes in what has been committed since the last call.
func (c *checker) read(from *cluster) error {
	for _, topic := range c.topics {
		partitions := from.partitions(topic)
		for partition := range partitions {
			id := partitionID{topic, partition}
			records, next := from.readCommitted(topic, partition, c.positions[id])
			c.positions[id] = next
			for _, rec := range records {
				if err := c.see(rec, partitions); err != nil {
					return fmt.Errorf("%w: %s/%d at offset %d: %w", errSafety, topic, partition, rec.Offset, err)
				}
			}
		}
	}
	return nil
}

// eventTime is the timestamp, but for a dead letter or a late record that was restamped to outlast its topic's retention.
func (c *checker) eventTime(rec *kgo.Record) int64 {
	isSetAside := c.kind == lettersSink || strings.Contains(c.topics[0], "late")
	for _, header := range rec.Headers {
		if header.Key == "freshet.timestamp" && isSetAside {
			return must(strconv.ParseInt(string(header.Value), 10, 64))
		}
	}
	return rec.Timestamp.UnixMilli()
}

func (c *checker) see(rec *kgo.Record, partitions int32) (err error) {
	e := model.Event{Key: string(rec.Key), Time: c.eventTime(rec)}
	var span model.Span
	if c.kind == windowSink {
		if e.Key, span, err = splitWindowedKey(rec.Key); err != nil {
			return err
		}
	}
	if want := place(e.Key, partitions); rec.Partition != want {
		return fmt.Errorf("key %s belongs on partition %d", e.Key, want)
	}
	switch {
	case c.kind == lettersSink:
		return c.settle(e)
	case c.kind == tableSink && rec.Value == nil:
		delete(c.rows, e.Key)
		return nil
	}
	if e.Value, err = c.decode(rec.Value); err != nil {
		return err
	}
	if c.kind == tableSink {
		c.rows[e.Key] = e.Value
		return nil
	}
	if c.kind == windowSink {
		e.Value = model.Mix(e.Value, span.Start, span.End)
	}
	return c.settle(e)
}

func (c *checker) settle(e model.Event) error {
	owed := c.owed[e.Key]
	at := slices.Index(owed, e)
	switch {
	case at < 0 && slices.ContainsFunc(c.events, func(o model.Event) bool { return o.Key == e.Key && o.Value == e.Value && o.Time == e.Time }):
		return fmt.Errorf("%s is repeated", describe(e))
	case at < 0:
		return fmt.Errorf("%s is wrong; due are %s", describe(e), describe(owed...))
	case at > 0 && c.ordered:
		return fmt.Errorf("%s has come before %s", describe(e), describe(owed[:at]...))
	}
	c.owed[e.Key] = slices.Delete(owed, at, at+1)
	return nil
}

// outstanding says what has yet to come, or is "" if nothing.
func (c *checker) outstanding() string {
	var missing []model.Event
	if c.kind == tableSink {
		want := model.Latest(c.events)
		if maps.Equal(c.rows, want) {
			return ""
		}
		differing := func(a, b model.Rows) string {
			return describe(model.Filter(a.Events(), func(e model.Event) bool { return b[e.Key] != e.Value })...)
		}
		return fmt.Sprintf("%s has the rows %s, and lacks %s", c.topics[0], differing(c.rows, want), differing(want, c.rows))
	}
	for _, owed := range c.owed {
		missing = append(missing, owed...)
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("%s lacks %d of %d: %s", c.topics[0], len(missing), len(c.events), describe(model.ByTime(missing)...))
}

// describe lists the first few events, with their times since the epoch.
func describe(events ...model.Event) string {
	const most = 4
	var texts []string
	for _, e := range events[:min(len(events), most)] {
		text := fmt.Sprint(e.Key, "=", e.Value)
		if e.Time != 0 {
			text += fmt.Sprint("@", e.Time-epoch)
		}
		texts = append(texts, text)
	}
	if len(events) > most {
		texts = append(texts, "…")
	}
	return "[" + strings.Join(texts, " ") + "]"
}
