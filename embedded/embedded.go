// Package embedded runs a Kafka broker inside the process, for examples, tests
// and local work.
//
// The broker speaks Kafka's protocol on a loopback port, with transactions and
// consumer groups, so any client can use it. It is not for production: it keeps
// every record in memory until it is closed, and neither compacts nor expires
// a topic, whatever the topic's settings say.
package embedded

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Config configures a [Broker]. The zero value is ready to use.
type Config struct {
	// Port is the loopback port to listen on. Zero picks a free one.
	Port int
}

// Broker is a running in-process broker.
type Broker struct {
	cluster *kfake.Cluster
	addr    string
}

// Start starts a broker, which is ready when Start returns.
func Start(cfg Config) (*Broker, error) {
	// kfake's cleaner drops committed values that an open transaction
	// supersedes, and expires compact-only topics, so it must never run.
	const never = 100 * 365 * 24 * time.Hour

	cluster, err := kfake.NewCluster(
		kfake.Ports(cfg.Port),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(time.Millisecond),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": strconv.FormatInt(never.Milliseconds(), 10),
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("embedded: start a broker on port %d (0 picks a free one): %w", cfg.Port, err)
	}
	cluster.ControlKey(kmsg.Fetch.Int16(), liftFetchLimit)
	return &Broker{cluster: cluster, addr: cluster.ListenAddrs()[0]}, nil
}

// liftFetchLimit leaves a fetch only its limits per partition. A kfake response
// that reaches the request-wide limit omits the list of aborted transactions,
// and the client would take their records for committed.
func liftFetchLimit(req kmsg.Request) (_ kmsg.Response, _ error, handled bool) { //nolint:revive // kfake fixes the order of the results.
	if fetch, ok := req.(*kmsg.FetchRequest); ok {
		fetch.MaxBytes = math.MaxInt32
	}
	return nil, nil, false
}

// Addrs returns the bootstrap addresses to give to a client.
func (b *Broker) Addrs() []string { return []string{b.addr} }

// Close stops the broker and drops its records. Further calls do nothing.
func (b *Broker) Close() { b.cluster.Close() }
