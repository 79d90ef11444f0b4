package stream_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
	"github.com/freshet-go/freshet/window"
)

type Reading struct{ Celsius float64 }

type Summary struct {
	Count int
	Sum   float64
}

func (s Summary) Add(r Reading) Summary { return Summary{s.Count + 1, s.Sum + r.Celsius} }

// Each sensor's summaries land on the partition that has its readings.
func Example() {
	minute := window.Tumbling(time.Minute).Grace(10 * time.Second)

	b := stream.NewBuilder()
	b.Stream("readings", consumed.With(serde.String(), serde.JSON[Reading]())).
		GroupByKey().
		WindowedBy(minute).
		EmitFinal().
		Aggregate(Summary.Add, materialized.As("summaries", serde.JSON[Summary]())).
		ToStream().
		To("summaries", produced.With(serde.TimeWindowed(serde.String(), minute), serde.JSON[Summary]()).
			WithStreamPartitioner(partitioner.Windowed[Summary](serde.String())))
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	driver, err := streamtest.New(topology, streamtest.Config{Partitions: 6})
	if err != nil {
		log.Fatal(err)
	}
	readings := driver.Input("readings", serde.String(), serde.JSON[Reading]())
	readings.Pipe("sensor-3", Reading{20}, time.Unix(5, 0))
	readings.Pipe("sensor-3", Reading{22}, time.Unix(50, 0))
	readings.Pipe("sensor-3", Reading{25}, time.Unix(70, 0)) // closes the first minute

	summaries, err := driver.Output("summaries", serde.TimeWindowed(serde.String(), minute), serde.JSON[Summary]()).Read()
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range summaries {
		fmt.Println(s.Key, s.Value, "on partition", s.Partition)
	}
	// Output: sensor-3@1970-01-01T00:00:00Z/1970-01-01T00:01:00Z {2 42} on partition 2
}

// run pipes records written as "topic key value second" through a topology of
// strings, closes its windows, and prints the topic "out".
func run(b *stream.Builder, records ...string) {
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	driver, err := streamtest.New(topology, streamtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	for _, written := range records {
		var topic, key, value string
		var at int
		if _, err := fmt.Sscan(written, &topic, &key, &value, &at); err != nil {
			log.Fatal(err)
		}
		driver.Input(topic, text, text).Pipe(key, value, second(at))
	}
	driver.CloseWindows()
	results, err := driver.Output("out", text, text).Read()
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.Key, r.Value)
	}
}

func decimal(n int64) string { return fmt.Sprint(n) }

func ExampleStream_Filter() {
	b := stream.NewBuilder()
	b.Stream("logs", asTexts).
		Filter(func(_, level string) bool { return level != "debug" }).
		MapValues(strings.ToUpper).
		To("out")
	run(b, "logs api debug 0", "logs db error 1")
	// Output: db ERROR
}

func ExampleStream_Split() {
	b := stream.NewBuilder()
	orders := b.Stream("orders", asTexts).Split()
	urgent := orders.Branch(func(_, speed string) bool { return speed == "express" })
	urgent.MapValues(strings.ToUpper).Merge(orders.Default()).To("out")
	run(b, "orders 1 express 0", "orders 2 normal 1")
	// Output:
	// 1 EXPRESS
	// 2 normal
}

func ExampleStream_GroupBy() {
	b := stream.NewBuilder()
	b.Stream("lines", asTexts).
		FlatMapValues(func(line string) []string { return strings.Split(line, ",") }).
		GroupBy(func(_, word string) string { return word }).
		Count("words").
		ToStream().MapValues(decimal).To("out", produced.With(text, text))
	run(b, "lines 1 to,be,to 0")
	// Output:
	// to 1
	// be 1
	// to 2
}

func ExampleGrouped_WindowedBySession() {
	b := stream.NewBuilder()
	b.Stream("clicks", asTexts).
		GroupByKey().
		WindowedBySession(window.Session(30*time.Second)).
		EmitFinal().
		Reduce(func(path, page string) string { return path + ">" + page }, "visits").
		ToStream().
		SelectKey(func(visit window.Key[string], _ string) string { return visit.Key }).
		To("out", produced.With(text, text))
	run(b, "clicks u1 home 0", "clicks u1 cart 20", "clicks u1 help 300")
	// Output:
	// u1 home>cart
	// u1 help
}

// The results also show how to give a sink that cannot take binary keys the plain
// key, with the window in the value.
func ExampleTimeWindowed_Late() {
	b := stream.NewBuilder()
	days := b.Stream("sales", asTexts).GroupByKey().WindowedBy(window.Daily(time.UTC)).EmitFinal()
	days.Reduce(concatenate, "daily").
		ToStream().
		Map(func(day window.Key[string], sales string) (string, string) {
			return day.Key, day.Start.Format(time.DateOnly) + " " + sales
		}).
		To("out", produced.With(text, text))
	days.Late().MapValues(func(sale string) string { return "late " + sale }).To("out")
	run(b, "sales shop a 0", "sales shop b 90000", "sales shop c 100")
	// Output:
	// shop 1970-01-01 a
	// shop late c
	// shop 1970-01-02 b
}

func ExampleTable_Suppress() {
	b := stream.NewBuilder()
	b.Table("prices", asTexts, "prices").
		Suppress("calm", stream.UntilTimeLimit(time.Minute)).
		ToStream().To("out")
	run(b, "prices tea 1 0", "prices tea 2 10", "prices tea 3 60", "prices tea 4 70")
	// Output:
	// tea 3
	// tea 4
}

func ExampleTable_GroupBy() {
	b := stream.NewBuilder()
	b.Table("homes", asTexts, "homes").
		GroupBy(func(user, city string) (string, string) { return city, user }).
		Count("residents").
		ToStream().MapValues(decimal).To("out", produced.With(text, text))
	run(b, "homes u1 Oslo 0", "homes u1 Rome 1")
	// Output:
	// Oslo 1
	// Oslo 0
	// Rome 1
}

func ExampleStream_LeftJoin() {
	b := stream.NewBuilder()
	b.Stream("orders", asTexts).
		LeftJoin(b.Stream("payments", asTexts), func(order string, payment *string) string {
			if payment == nil {
				return order + " is unpaid"
			}
			return order + " paid by " + *payment
		}, window.Around(0, time.Minute), "paid").
		To("out")
	run(b, "orders 1 tea 0", "orders 2 jam 5", "payments 1 card 30")
	// Output:
	// 1 tea paid by card
	// 2 jam is unpaid
}

func ExampleStream_JoinTable() {
	b := stream.NewBuilder()
	rates := b.Table("rates", asTexts, materialized.As("rates", text).Versioned(time.Hour))
	b.Stream("payments", asTexts).
		Reorder("waiting", window.Wait(time.Minute)).
		JoinTable(rates, func(amount, rate string) string { return amount + " at " + rate }).
		To("out")
	run(b, "rates EUR 1.0 0", "payments EUR 50 20", "rates EUR 1.1 10", "rates EUR 1.2 30")
	// Output: EUR 50 at 1.1
}

func ExampleStream_JoinGlobal() {
	b := stream.NewBuilder()
	countries := b.GlobalTable("countries", asTexts, "countries")
	b.Stream("visits", asTexts).
		JoinGlobal(countries, func(_, code string) (string, bool) { return code, true }, func(_, name string) string { return name }).
		To("out")
	run(b, "countries NO Norway 0", "visits u1 NO 1")
	// Output: u1 Norway
}

func ExampleTable_Join() {
	b := stream.NewBuilder()
	b.Table("plans", asTexts, "plans").
		Join(b.Table("regions", asTexts, "regions"), func(plan, region string) string { return plan + " in " + region }).
		ToStream().To("out")
	run(b, "plans u1 free 0", "regions u1 north 1", "plans u1 pro 2")
	// Output:
	// u1 free in north
	// u1 pro in north
}

func ExampleTable_JoinForeignKey() {
	b := stream.NewBuilder()
	b.Table("sensors", asTexts, "sensors").
		JoinForeignKey(b.Table("rooms", asTexts, "rooms"),
			func(room string) (string, bool) { return room, room != "spare" },
			func(_, name string) string { return name }, "located").
		ToStream().To("out")
	run(b, "rooms 7 Kitchen 0", "sensors s1 7 1", "rooms 7 Pantry 2")
	// Output:
	// s1 Kitchen
	// s1 Pantry
}

func ExampleGrouped_Cogroup() {
	b := stream.NewBuilder()
	b.Stream("added", asTexts).GroupByKey().
		Cogroup(func(cart, item string) string { return cart + "[" + item + "]" }).
		Cogroup(b.Stream("removed", asTexts).GroupByKey(), func(cart, item string) string { return strings.Replace(cart, "["+item+"]", "", 1) }).
		Aggregate(materialized.As("carts", text)).
		ToStream().To("out")
	run(b, "added u1 tea 0", "added u1 jam 1", "removed u1 tea 2")
	// Output:
	// u1 [tea]
	// u1 [tea][jam]
	// u1 [jam]
}

func ExampleTopology() {
	b := stream.NewBuilder()
	b.Stream("in", asTexts).GroupBy(concatenate).Count("counts").ToStream().To("out")
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(topology, topology.Mermaid())
	// Output:
	// Sub-topology 0
	//   1. Stream from in
	//   2. GroupBy <- 1
	//   3. Repartition to counts-repartition <- 2
	// Sub-topology 1
	//   4. Repartition from counts-repartition <- 3
	//   5. Count counts <- 4 [store counts]
	//   6. ToStream <- 5
	//   7. To out <- 6
	// flowchart TD
	//   subgraph sub0 ["Sub-topology 0"]
	//     n1(["Stream from in"])
	//     n2["GroupBy"]
	//     n3(["Repartition to counts-repartition"])
	//   end
	//   subgraph sub1 ["Sub-topology 1"]
	//     n4(["Repartition from counts-repartition"])
	//     n5[("Count counts")]
	//     n6["ToStream"]
	//     n7(["To out"])
	//   end
	//   n1 --> n2
	//   n2 --> n3
	//   n3 --> n4
	//   n4 --> n5
	//   n5 --> n6
	//   n6 --> n7
}
