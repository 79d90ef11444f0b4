package topic_test

import (
	"context"
	"fmt"
	"log"

	"github.com/freshet-go/freshet/embedded"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/topic"
)

func Example() {
	if err := writeAndRead(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// partition 0 offset 0: kitchen 21.5
	// partition 0 offset 1: cellar 12
}

func writeAndRead(ctx context.Context) error {
	broker, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer broker.Close()

	client, err := topic.Connect(ctx, topic.Config{Brokers: broker.Addrs()})
	if err != nil {
		return err
	}
	defer client.Close()

	readings := client.Topic("readings", serde.String(), serde.Float64())
	if err := readings.Create(ctx, topic.Settings{Partitions: 1}); err != nil {
		return err
	}
	err = readings.Write(ctx, []record.Record[string, float64]{
		{Key: "kitchen", Value: 21.5},
		{Key: "cellar", Value: 12},
	}...)
	if err != nil {
		return err
	}
	for rec, err := range readings.Read(ctx) {
		if err != nil {
			return err
		}
		fmt.Printf("partition %d offset %d: %s %v\n", rec.Partition, rec.Offset, rec.Key, rec.Value)
	}
	return nil
}
