package embedded_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/embedded"
)

func Example() {
	broker, err := embedded.Start(embedded.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()

	host, _, _ := strings.Cut(broker.Addrs()[0], ":")
	fmt.Println("listening on", host)
	// Output: listening on 127.0.0.1
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *embedded.Broker {
	broker, err := embedded.Start(embedded.Config{})
	must(t, err)
	t.Cleanup(broker.Close)
	return broker
}

func connect(t *testing.T, broker *embedded.Broker, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Addrs()...))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestAbortedRecordsStayHiddenWhenAFetchFills(t *testing.T) {
	broker := start(t)
	producer := connect(t, broker, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}
	_, err := create.RequestWith(t.Context(), producer)
	must(t, err)
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		for range 5 {
			rec := kgo.KeySliceRecord(fmt.Append(nil, commit), bytes.Repeat([]byte("x"), 1000))
			must(t, producer.ProduceSync(t.Context(), rec).FirstErr())
		}
		must(t, producer.EndTransaction(t.Context(), commit))
	}

	consumer := connect(t, broker, kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(2500))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fetches := consumer.PollFetches(ctx)
	must(t, fetches.Err())
	if first := fetches.Records()[0]; string(first.Key) != "true" {
		t.Errorf("the aborted record at offset %d was read as committed", first.Offset)
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	port := netip.MustParseAddrPort(start(t).Addrs()[0]).Port()
	_, err := embedded.Start(embedded.Config{Port: int(port)})
	if err == nil || !strings.Contains(err.Error(), fmt.Sprint("port ", port)) {
		t.Errorf("got %v, want an error that names port %d", err, port)
	}
}
