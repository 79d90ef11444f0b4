package expression_test

import (
	"fmt"
	"log"

	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/partitioner/expression"
	"github.com/freshet-go/freshet/record"
)

type Order struct{ Customer string }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	selector := partitioner.Selector[string, Order, string]{
		KeyExpression:       must(expression.Key[string, Order, string](`headers.tenant ?? value.Customer`)),
		PartitionExpression: must(expression.Partition[string](`key == "acme" ? 0 : 1 + abs(hashCode) % 11`)),
	}

	order := record.Record[string, Order]{Key: "order-1", Value: Order{Customer: "hello"}}
	fmt.Println(selector.Partitions("orders", order, 12).AppendTo(nil))
	order.Headers = order.Headers.With("tenant", []byte("acme"))
	fmt.Println(selector.Partitions("orders", order, 12).AppendTo(nil))
	// Output:
	// [7]
	// [0]
}
