// Command goka is a goka service that raises alerts from the IoT job's results.
//
// The service is in service.go. With -topic it follows the summaries of a running
// examples/iot. Without, it first runs a small version of that job, and ends when
// it has read the results.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshet-go/freshet/embedded"
	"github.com/freshet-go/freshet/window"
)

func main() {
	brokers := flag.String("brokers", "", "Kafka brokers as `host:port,...` (default: an embedded broker)")
	summaries := flag.String("topic", "", "`name` of a running IoT job's summaries topic (default: run a small job, and remove its topics afterwards)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *brokers, *summaries, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "goka:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, brokerList, summaries string, stdout io.Writer) error {
	brokers := strings.Split(brokerList, ",")
	if brokerList == "" {
		if summaries != "" {
			return errors.New("-topic needs the -brokers that the job runs on")
		}
		broker, err := embedded.Start(embedded.Config{})
		if err != nil {
			return err
		}
		defer broker.Close()
		brokers = broker.Addrs()
	}

	alerts := log.New(stdout, "", 0) // goka calls back from a goroutine for each partition.
	alert := func(key window.Key[string], s Summary) {
		if s.OverThreshold > 0 {
			alerts.Printf("%s at %s: %d of %d readings too hot, up to %.1f",
				key.Key, key.Start.UTC().Format(time.TimeOnly), s.OverThreshold, s.Count, s.Max)
		}
	}
	if summaries != "" {
		return watch(ctx, brokers, summaries, alert)
	}

	return withSampleJob(ctx, brokers, "goka-example-"+strings.ToLower(rand.Text()[:10]), func(summaries string) error {
		ctx, done := context.WithCancel(ctx)
		defer done()
		var read atomic.Int64
		return watch(ctx, brokers, summaries, func(key window.Key[string], s Summary) {
			alert(key, s)
			if read.Add(1) == sampleSummaries {
				done()
			}
		})
	})
}
