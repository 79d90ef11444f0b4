package main

import (
	"context"
	"io"
	"log"
	"time"

	"github.com/lovoo/goka"

	gokabridge "github.com/freshet-go/freshet/plugin/goka"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

// oldest is sarama.OffsetOldest. By default goka skips what a new group finds in a topic.
const oldest = -2

// watch runs a goka processor that hands each of the IoT job's summaries to
// handle, one partition's in order, until ctx ends.
func watch(ctx context.Context, brokers []string, summaries string, handle func(window.Key[string], Summary)) error {
	keys := serde.TimeWindowed(serde.String(), window.Tumbling(time.Minute))
	values := gokabridge.Codec(summaries, serde.JSON[Summary]())

	graph := goka.DefineGroup(goka.Group(summaries+"-alerts"),
		goka.Input(goka.Stream(summaries), values, func(ctx goka.Context, summary any) {
			// goka's keys are strings. This one holds a sensor and its window's start.
			key, err := keys.Decode(serde.Context{}, []byte(ctx.Key()))
			if err != nil {
				ctx.Fail(err)
			}
			handle(key, summary.(Summary))
		}),
	)

	options := gokabridge.Options{Sarama: goka.DefaultConfig(), Hasher: gokabridge.Hasher(keys)}
	options.Sarama.Consumer.Offsets.Initial = oldest
	processor, err := goka.NewProcessor(brokers, graph, options.Processor(), goka.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	return processor.Run(ctx)
}
