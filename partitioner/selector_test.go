package partitioner_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"testing"
	"time"
	"uuid"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/stream/streamtest"
)

func ExampleSelector() {
	type Order struct{ Customer string }
	byCustomer := partitioner.Selector[string, Order, string]{
		Key: func(r record.Record[string, Order]) (string, bool) { return r.Value.Customer, !r.NoValue },
	}
	b := stream.NewBuilder()
	b.Stream("orders", consumed.With(serde.String(), serde.JSON[Order]())).
		To("by-customer", produced.With(serde.String(), serde.JSON[Order]()).WithStreamPartitioner(byCustomer))

	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	driver, err := streamtest.New(topology, streamtest.Config{Partitions: 12})
	if err != nil {
		log.Fatal(err)
	}
	driver.Input("orders", serde.String(), serde.JSON[Order]()).Pipe("order-1", Order{Customer: "hello"}, time.Now())
	placed, err := driver.Output("by-customer", serde.String(), serde.JSON[Order]()).Read()
	fmt.Println(placed[0].Key, "is on partition", placed[0].Partition, err)
	// Output: order-1 is on partition 10 <nil>
}

func checkJavaVector[P partitioner.JavaKey](t *testing.T, key P, hash, partitionOf12 int32) {
	t.Helper()
	if got := partitioner.JavaHashCode(key); got != hash {
		t.Errorf("hashCode of %T %v = %d, want %d", key, key, got, hash)
	}
	s := partitioner.Selector[P, int, P]{Key: func(r record.Record[P, int]) (P, bool) { return r.Key, true }}
	if got := s.Partitions("t", record.Record[P, int]{Key: key}, 12).AppendTo(nil); !slices.Equal(got, []int32{partitionOf12}) {
		t.Errorf("%T %v goes to %v, want %d", key, key, got, partitionOf12)
	}
	if text, isString := any(key).(string); isString {
		if got, hashed := partitioner.ByJavaHashCode().Partition([]byte(text), 12); got != partitionOf12 || !hashed {
			t.Errorf("ByJavaHashCode puts %q on %d, %v; want %d", text, got, hashed, partitionOf12)
		}
	}
}

// The hashes are Java 17's.
func TestKeysHashAsInJavaAndLandAsInSpring(t *testing.T) {
	type name string
	checkJavaVector(t, "", 0, 0)
	checkJavaVector(t, "hello", 99162322, 10)
	checkJavaVector(t, name("hello"), 99162322, 10)
	checkJavaVector(t, "order-1", -1207111310, 2)
	checkJavaVector(t, "😀", 1772899, 7)
	checkJavaVector(t, "polygenelubricants", math.MinInt32, 0)
	checkJavaVector(t, int32(-7), -7, 7)
	checkJavaVector(t, int64(-7), 6, 6)
	checkJavaVector(t, uuid.MustParse("123e4567-e89b-12d3-a456-426614174000"), 1256478162, 6)
	checkJavaVector(t, "\u00e9\uffff", 72758, 2)
	checkJavaVector(t, true, 1231, 7)
	checkJavaVector(t, false, 1237, 1)
	checkJavaVector(t, int8(-7), -7, 7)
	checkJavaVector(t, int16(-300), -300, 0)
	checkJavaVector(t, int64(1700000000000), -807048821, 5)
	checkJavaVector(t, float32(-1.1), -1081291571, 11)
	checkJavaVector(t, -1.1, 644349955, 7)
	checkJavaVector(t, float32(math.NaN()), 2143289344, 4)
	checkJavaVector(t, math.NaN(), 2146959360, 0)
}

func TestSelectorPrecedence(t *testing.T) {
	type (
		rec      = record.Record[string, int]
		selector = partitioner.Selector[string, int, int32]
	)
	key := func(n int32, found bool) func(rec) (int32, bool) { return func(rec) (int32, bool) { return n, found } }
	keyExpression := func(rec) (int32, bool, error) { return 2, true, nil }
	selects := func(n int32) func(int32, int32) int32 { return func(int32, int32) int32 { return n } }
	plusFive := func(key int32) (int64, error) { return int64(key) + 5, nil }
	override := func(values ...string) (r rec) {
		for _, value := range values {
			r.Headers = r.Headers.With(partitioner.OverrideHeader, []byte(value))
		}
		return r
	}
	const fails = -1
	for name, c := range map[string]struct {
		selector
		rec
		want int32
	}{
		"the key function wins":           {selector{Key: key(1, true), KeyExpression: keyExpression}, rec{}, 1},
		"a zero key is a key":             {selector{Key: key(0, true), KeyExpression: keyExpression}, rec{}, 0},
		"no key falls to the expression":  {selector{Key: key(1, false), KeyExpression: keyExpression}, rec{}, 2},
		"no key at all":                   {selector{Key: key(1, false)}, rec{}, fails},
		"nothing set":                     {selector{}, rec{}, fails},
		"the selector function wins":      {selector{Key: key(1, true), Partition: selects(3), PartitionExpression: plusFive}, rec{}, 3},
		"the expression beats the hash":   {selector{Key: key(1, true), PartitionExpression: plusFive}, rec{}, 6},
		"29 wraps":                        {selector{Key: key(1, true), Partition: selects(29)}, rec{}, 5},
		"-7 wraps":                        {selector{Key: key(1, true), Partition: selects(-7)}, rec{}, 7},
		"the least integer wraps":         {selector{Key: key(1, true), Partition: selects(math.MinInt32)}, rec{}, 8},
		"the last override bypasses all":  {selector{}, override("4", "11"), 11},
		"an override does not wrap":       {selector{}, override("29"), 29},
		"a negative override":             {selector{Key: key(1, true)}, override("-1"), fails},
		"an override that is not decimal": {selector{Key: key(1, true)}, override("\x00\x00\x00\x03"), fails},
	} {
		choice := c.Partitions("t", c.rec, 12)
		if got := choice.AppendTo(nil); (choice.Err() != nil) != (c.want == fails) || c.want != fails && !slices.Equal(got, []int32{c.want}) {
			t.Errorf("%s: got %v, %v; want %d", name, got, choice.Err(), c.want)
		}
	}
}

func TestASelectorOfFunctionsAllocatesNothing(t *testing.T) {
	s := partitioner.Selector[uuid.UUID, string, uuid.UUID]{Key: func(r record.Record[uuid.UUID, string]) (uuid.UUID, bool) { return r.Key, true }}
	rec := record.Record[uuid.UUID, string]{Key: uuid.Max(), Value: "a key that is longer than any small buffer"}
	if n := testing.AllocsPerRun(100, func() { s.Partitions("t", rec, 12); partitioner.JavaHashCode(rec.Value) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestARecordWithNoPartitionKeyMeetsTheErrorPolicy(t *testing.T) {
	text := serde.String()
	byValue := partitioner.Selector[string, string, string]{Key: func(r record.Record[string, string]) (string, bool) { return r.Value, r.Value != "" }}
	run := func(policy processor.ErrorPolicy) ([]record.Located[string, string], error) {
		b := stream.NewBuilder()
		b.Stream("in", consumed.With(text, text).WithErrorPolicy(policy)).To("out", produced.With(text, text).WithStreamPartitioner(byValue))
		topology, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		driver, err := streamtest.New(topology, streamtest.Config{Partitions: 12})
		if err != nil {
			t.Fatal(err)
		}
		in := driver.Input("in", text, text)
		in.Pipe("a", "", driver.WallTime())
		in.Pipe("b", "hello", driver.WallTime())
		return driver.Output("out", text, text).Read()
	}
	if _, err := run(processor.Fail()); !errors.Is(err, partitioner.ErrNoPartitionKey) {
		t.Errorf("under Fail: %v", err)
	}
	if out, err := run(processor.Skip()); err != nil || len(out) != 1 || out[0].Partition != 10 {
		t.Errorf("under Skip: %v, %v", out, err)
	}
}
