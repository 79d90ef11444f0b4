package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-go/freshet/embedded"
	"github.com/freshet-go/freshet/internal/kafka"
)

var devCommand = command{
	name: "dev", arguments: "[flags]", summary: "run a broker for local work",
	help: `Runs a Kafka broker on loopback until it is interrupted, and prints its address
once it is ready. Records are kept in memory only.

  freshet dev -topic readings:6 -topic summaries:6`,
	setUp: func(flags *flag.FlagSet) action {
		d := &dev{}
		flags.IntVar(&d.port, "port", 9092, "port to listen on; 0 picks a free one")
		repeated(flags, &d.topics, "topic", "topic to create, as `name[:partitions]`, with 1 partition by default")
		return d.run
	},
}

const maxDevPartitions = 10_000

type dev struct {
	port   int
	topics []string
}

func (d *dev) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	if len(args) > 0 {
		return usagef("to create the topic %q, write -topic before it", args[0])
	}
	if d.port < 0 || d.port > math.MaxUint16 {
		return usagef("-port is %d: give one from 1 to %d, or 0 for a free one", d.port, math.MaxUint16)
	}
	specs, err := topicSpecs(d.topics)
	if err != nil {
		return err
	}
	broker, err := embedded.Start(embedded.Config{Port: d.port})
	if err != nil {
		return fmt.Errorf("%w; choose another with -port", err)
	}
	defer broker.Close()
	if err := createTopics(ctx, broker.Addrs(), specs); err != nil && ctx.Err() == nil {
		return err
	}
	fmt.Fprintln(stdout, broker.Addrs()[0])
	fmt.Fprintln(stderr, "The broker is ready. Ctrl-C stops it and drops its records.")
	<-ctx.Done()
	return nil
}

func topicSpecs(topics []string) (specs []kafka.TopicSpec, err error) {
	for _, topic := range topics {
		name, count, counted := strings.Cut(topic, ":")
		if err := checkName("topic name", name); err != nil {
			return nil, err
		}
		if !counted {
			count = "1"
		}
		partitions, err := strconv.ParseInt(count, 10, 32)
		if err != nil || partitions < 1 || partitions > maxDevPartitions {
			return nil, usagef("-topic %s: give from 1 to %d partitions, as in %s:6", topic, maxDevPartitions, name)
		}
		if slices.ContainsFunc(specs, func(s kafka.TopicSpec) bool { return s.Name == name }) {
			return nil, usagef("-topic %s is given twice: remove one", name)
		}
		specs = append(specs, kafka.TopicSpec{Name: name, Partitions: int32(partitions)})
	}
	return specs, nil
}

func createTopics(ctx context.Context, brokers []string, specs []kafka.TopicSpec) error {
	client, err := kafka.Dial(ctx, kafka.Config{Brokers: brokers})
	if err != nil {
		return err
	}
	defer client.Close()
	for _, spec := range specs {
		if err := client.Create(ctx, spec); err != nil {
			return err
		}
	}
	return nil
}
