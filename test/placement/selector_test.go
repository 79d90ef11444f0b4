//go:build kafka

package placement

import (
	"testing"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/partitioner/expression"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/stream"
)

func TestSelectorPlacesAsSpringDoesFromEveryInstance(t *testing.T) {
	r := newRig(t, 2)
	out, dead := r.create("placed", 12), r.create("dead", 1)
	byTenant, err := expression.Key[string, string, string](`headers.tenant`)
	r.check(err)
	selector := partitioner.Selector[string, string, string]{
		Key:           func(rec textRecord) (string, bool) { return rec.Value, rec.Value != "-" },
		KeyExpression: byTenant,
	}
	b := stream.NewBuilder()
	b.Stream(r.in.Name(), consumed.With(text, text).WithErrorPolicy(processor.DeadLetter(dead.Name()))).
		To(out.Name(), produced.With(text, text).WithStreamPartitioner(selector))
	topology := r.build(b)
	r.share(2, r.start(topology, engine.Config{}), r.start(topology, engine.Config{}))

	header := func(key, value string) record.Headers { return record.Headers{}.With(key, []byte(value)) }
	records := []textRecord{
		{Key: "empty", Value: ""}, {Key: "hello", Value: "hello"}, {Key: "negative", Value: "order-1"},
		{Key: "emoji", Value: "😀"}, {Key: "least", Value: "polygenelubricants"},
		{Key: "function", Value: "hello", Headers: header("tenant", "😀")},
		{Key: "expression", Value: "-", Headers: header("tenant", "😀")},
		{Key: "override", Value: "hello", Headers: header("scst_partitionOverride", "3")},
		{Key: "no key", Value: "-"},
		{Key: "no such partition", Value: "hello", Headers: header("scst_partitionOverride", "12")},
	}
	want := map[string]int32{"empty": 0, "hello": 10, "negative": 2, "emoji": 7, "least": 0, "function": 10, "expression": 7, "override": 3}
	r.writeTo(r.in, 0, records...)
	r.writeTo(r.in, 1, records...)
	for _, rec := range r.await(out, 2*len(want)) {
		if partition, placed := want[rec.Key]; !placed || rec.Partition != partition {
			t.Errorf("%q is on partition %d, want %d", rec.Key, rec.Partition, partition)
		}
	}
	r.await(dead, 2*(len(records)-len(want)))
}
