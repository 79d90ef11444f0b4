package stream_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
)

// An alarm for each sensor that has been silent for five minutes.
func ExampleStream_Process() {
	last := processor.NewKeyValueStore("last-readings", serde.String(), serde.String())
	watch := func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		store := last.Open(c)
		c.Schedule(time.Minute, processor.StreamTime, func(now time.Time) error {
			for entry, err := range store.All(processor.Ascending) {
				if err == nil && now.Sub(entry.Time) >= 5*time.Minute {
					alarm := record.Record[string, string]{Key: entry.Key, Value: "silent"}
					err = errors.Join(c.Forward(alarm), store.Delete(entry.Key))
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		return func(r record.Record[string, string]) error { return store.Put(r.Key, r.Value) }, nil
	}

	b := stream.NewBuilder()
	b.Stream("readings", asTexts).Process("watch", watch, last).To("out")
	run(b, "readings s1 20 0", "readings s2 21 100", "readings s2 22 300")
	// Output: s1 silent
}

func ExampleBuilder_SetErrorPolicy() {
	down := true
	charge := func(_ context.Context, _, card string) (string, error) {
		if down {
			return "", errors.New("the bank is down")
		}
		return "charged " + card, nil
	}

	b := stream.NewBuilder()
	b.SetErrorPolicy(processor.Retry(processor.ExponentialDelays(3, time.Second, 4, time.Minute), processor.DeadLetter("orders-dead")))
	b.Stream("orders", asTexts).TryMapValues(charge).To("receipts")
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	driver, err := streamtest.New(topology, streamtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	driver.Input("orders", text, text).Pipe("1", "visa", time.Now())
	down = false
	driver.AdvanceWallClock(time.Second)
	receipts, err := driver.Output("receipts", text, text).Read()
	fmt.Println(receipts[0].Value, driver.Stats().Retried, err)
	// Output: charged visa 1 <nil>
}

// Each reminder goes out an hour after it was written.
func Example_backOff() {
	delayed := consumed.With(serde.String(), serde.String()).
		WithDueTime(func(r record.Record[string, string]) time.Time { return r.Time.Add(time.Hour) })

	b := stream.NewBuilder()
	b.Stream("reminders", delayed).To("out")
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	driver, err := streamtest.New(topology, streamtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	driver.Input("reminders", text, text).Pipe("u1", "stretch", driver.WallTime())
	out := driver.Output("out", text, text)
	for range 2 {
		driver.AdvanceWallClock(30 * time.Minute)
		sent, err := out.Read()
		fmt.Println(len(sent), err)
	}
	// Output:
	// 0 <nil>
	// 1 <nil>
}
