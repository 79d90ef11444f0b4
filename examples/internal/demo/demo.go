// Package demo is the plumbing that the examples share: a broker, topics and a
// state directory. A real service has its own, and needs none of this.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/freshet-go/freshet/embedded"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/topic"
)

// Env is what an example runs in.
type Env struct {
	// Prefix starts every topic's name, so that runs on one cluster stay apart.
	Prefix string
	// Config has the brokers, a new application id and a temporary state directory.
	Config engine.Config
	Client *topic.Client
	Out    io.Writer
}

// Example is an example's program.
type Example func(context.Context, Env) error

// Main parses the command line and runs example until it returns or is interrupted.
func Main(example Example) {
	brokers := flag.String("brokers", "", "Kafka `addresses`, separated by commas (default: an embedded broker)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Run(ctx, *brokers, os.Stdout, example)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// Run runs example on these brokers or, if there are none, on an embedded one.
func Run(ctx context.Context, brokers string, out io.Writer, example Example) error {
	addrs := strings.Split(brokers, ",")
	if brokers == "" {
		broker, err := embedded.Start(embedded.Config{})
		if err != nil {
			return err
		}
		defer broker.Close()
		addrs = broker.Addrs()
	}
	client, err := topic.Connect(ctx, topic.Config{Brokers: addrs})
	if err != nil {
		return err
	}
	defer client.Close()
	stateDir, err := os.MkdirTemp("", "freshet-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stateDir)

	id := "demo-" + strings.ToLower(rand.Text()[:6])
	fmt.Fprintf(out, "Topics %s.* on %s\n\n", id, strings.Join(addrs, ","))
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return example(ctx, Env{
		Prefix: id + ".",
		Config: engine.Config{ApplicationID: id, Brokers: addrs, StateDir: stateDir, Logger: warnings},
		Client: client,
		Out:    out,
	})
}

// CreateTopics creates topics of three partitions, each name after the prefix.
func (e Env) CreateTopics(ctx context.Context, names ...string) error {
	for _, name := range names {
		err := e.Client.Topic(e.Prefix+name, serde.Bytes(), serde.Bytes()).Create(ctx, topic.Settings{Partitions: 3})
		if err != nil {
			return err
		}
	}
	return nil
}

// While runs app for as long as visit takes. If app fails, visit's context ends.
func While(ctx context.Context, app *engine.App, visit func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- app.Run(ctx)
		stop()
	}()
	err := app.WaitUntilRunning(ctx)
	if err == nil {
		err = visit(ctx)
	}
	stop()
	if failure := <-ended; failure != nil {
		return failure
	}
	return err
}
