//go:build kafka

// Command fetch reads the input and does nothing with it: the benchmark's ceiling.
package main

import (
	"context"
	"errors"
	"math"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/test/bench/internal/pass"
)

func main() { pass.Main(run) }

func run(_ context.Context, spec pass.Spec) error {
	results := make(chan error)
	for thread := range int32(pass.Threads) {
		go func() { results <- readShare(spec, thread) }()
	}
	var err error
	for range pass.Threads {
		err = errors.Join(err, <-results)
	}
	return err
}

func readShare(spec pass.Spec, thread int32) error {
	conf := sarama.NewConfig()
	conf.Version = sarama.MaxVersion
	broker := sarama.NewBroker(spec.Broker)
	if err := broker.Open(conf); err != nil {
		return err
	}
	defer broker.Close()
	for partition := thread; partition < pass.Partitions; partition += pass.Threads {
		if err := read(broker, spec.Input, partition); err != nil {
			return err
		}
	}
	return nil
}

func read(broker *sarama.Broker, topic string, partition int32) error {
	for next, end := int64(0), int64(math.MaxInt64); next < end; {
		request := &sarama.FetchRequest{Version: 11, MaxBytes: math.MaxInt32, SessionEpoch: -1, Isolation: sarama.ReadCommitted}
		request.AddBlock(topic, partition, next, 1<<20, -1)
		response, err := broker.Fetch(request)
		if err != nil {
			return err
		}
		block := response.GetBlock(topic, partition)
		if block == nil {
			return sarama.ErrIncompleteResponse
		}
		if block.Err != sarama.ErrNoError {
			return block.Err
		}
		pass.Begin()
		end = block.LastStableOffset
		for _, set := range block.RecordsSet {
			if batch := set.RecordBatch; batch != nil && !batch.PartialTrailingRecord {
				pass.Fetched.Add(int64(len(batch.Records)))
				next = batch.LastOffset() + 1
			}
		}
	}
	return nil
}
