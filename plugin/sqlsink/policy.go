package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/topic"
)

// reject applies the error policy to the record at p.at. Unless that ends the run, it moves the stored offset past the record.
func (p *partition) reject(ctx context.Context, raw *wire.Record, refusal refusalError, to position) error {
	failure := &processor.RecordError{
		Topic: p.tp.Topic, Partition: p.tp.Partition, Offset: raw.Offset, Operator: refusal.operator, Err: refusal.err,
	}
	if panicked, ok := errors.AsType[*policy.PanicError](refusal.err); ok {
		failure.Stack = panicked.Stack
	}
	if p.policy.Action == option.Fail {
		return failure
	}
	outcome := record.DropSkipped
	if p.letters != nil {
		outcome = record.DropDeadLetter
		// The letter goes first, so that a crash repeats it and cannot lose it. A mere stop should do neither.
		var release func()
		ctx, release = withGrace(ctx, p.cfg.TransactionTimeout)
		defer release()
		if err := p.letters.send(ctx, raw, failure); err != nil {
			return fmt.Errorf("%w; its dead letter failed too: %w", failure, err)
		}
	}
	if count := p.failures.Add(1); count&(count-1) == 0 {
		p.log.Warn("a record has failed", "outcome", outcome, "failures", count, "error", failure)
	}
	return await(ctx, p.log, func() error {
		return p.offsets.advance(ctx, step{partition: p.tp.Partition, from: p.at, to: to}, p.log)
	})
}

// withGrace returns a context that ends a while after its parent.
func withGrace(parent context.Context, grace time.Duration) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// deadLetters writes failed records as the engine does, with the headers of KIP-1034.
type deadLetters struct {
	client *topic.Client
	topic  topic.Topic[[]byte, []byte]
	limits wire.TopicInfo
}

func openDeadLetters(ctx context.Context, admin *kafka.Client, cfg Config, name string) (*deadLetters, error) {
	described, err := admin.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	client, err := topic.Connect(ctx, topic.Config{Brokers: cfg.Brokers, Connection: cfg.Connection})
	if err != nil {
		return nil, err
	}
	return &deadLetters{client, client.Topic(name, serde.Bytes(), serde.Bytes()), described.TopicInfo}, nil
}

func (d *deadLetters) close() { d.client.Close() }

func (d *deadLetters) send(ctx context.Context, raw *wire.Record, failure *processor.RecordError) error {
	at := policy.Source{Topic: failure.Topic, Partition: failure.Partition, Offset: failure.Offset}
	trace := strings.TrimSpace(fmt.Sprintf("%s: %v\n%s", failure.Operator, failure.Err, failure.Stack))
	letter := *raw
	letter.Headers = policy.LetterHeaders(raw.Headers, failure.Err, trace, at)
	if now := time.Now().UnixMilli(); !d.limits.Keeps(letter.Time, now) {
		letter.Restamp(now)
	}
	return d.topic.Write(ctx, record.Record[[]byte, []byte]{
		Key: letter.Key, Value: letter.Value, Time: time.UnixMilli(letter.Time), Headers: letter.Headers, NoKey: raw.Key == nil, NoValue: raw.Value == nil,
	})
}
