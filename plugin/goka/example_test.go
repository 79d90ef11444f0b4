package gokabridge_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
	"github.com/lovoo/goka/storage"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/embedded"
	gokabridge "github.com/freshet-go/freshet/plugin/goka"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/topic"
)

func ExampleSerde() {
	counts := gokabridge.Serde[int64](new(codec.Int64))
	fmt.Println(counts.Decode(serde.Context{}, []byte("42")))
	// Output: 42 <nil>
}

func ExampleCodec() {
	prices := gokabridge.Codec("prices", serde.Float64())
	_, err := prices.Encode("9.50")
	fmt.Println(err)
	// Output: the codec of topic prices encodes a float64, not a string
}

func ExampleConsumed() {
	b := stream.NewBuilder()
	visits := b.Table(string(goka.GroupTable("visits")), gokabridge.Consumed[int64](new(codec.Int64)), "visits")
	b.Stream("orders", consumed.With(serde.String(), serde.String())).
		JoinTable(visits, func(order string, visits int64) string { return fmt.Sprint(order, " after ", visits, " visits") }).
		To("explained", gokabridge.Produced[string](new(codec.String)))
	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}

func ExampleOptions() {
	ctx, cancel := context.WithCancel(context.Background())
	broker, err := embedded.Start(embedded.Config{})
	check(err)
	defer broker.Close()
	brokers := broker.Addrs()
	client, err := topic.Connect(ctx, topic.Config{Brokers: brokers})
	check(err)
	defer client.Close()
	prices := client.Topic("prices", serde.String(), serde.Float64())
	check(prices.Create(ctx, topic.Settings{Partitions: 6}))
	check(prices.Write(ctx, record.Record[string, float64]{Key: "tea", Value: 9.5}))

	var options gokabridge.Options
	view, err := goka.NewView(brokers, "prices", gokabridge.Codec("prices", serde.Float64()),
		options.View(), goka.WithViewStorageBuilder(storage.MemoryBuilder()))
	check(err)

	stopped := make(chan error)
	go func() { stopped <- view.Run(ctx) }()
	<-view.WaitRunning()
	fmt.Println(view.Get("tea"))
	cancel()
	check(<-stopped)
	// Output: 9.5 <nil>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
