//go:build !quick

package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// test/browser has the plain case of each cause.

func (i *running) awaitStall(cause engine.StallCause, words string) {
	i.rig.Helper()
	i.await("a stall by "+string(cause), func(s engine.Stats) bool {
		return len(s.Stalls) == 1 && s.Stalls[0].Cause == cause && strings.Contains(s.Stalls[0].Message, words)
	})
}

func (i *running) awaitNoStall() {
	i.rig.Helper()
	i.await("the stall to end", func(s engine.Stats) bool { return len(s.Stalls) == 0 })
}

func TestAnOutageThatOnlyCommitsMeetIsAStall(t *testing.T) {
	r := newRig(t, 1)
	var up atomic.Bool
	instance := r.start(r.build(func(b *stream.Builder) {
		b.Stream(r.in.Name(), readNumbers).GroupByKey().Aggregate(add, materialized.As("sums", serde.Int64())).EmitLatest().ToStream().
			TryForEach(func(context.Context, string, int64) error {
				if up.Load() {
					return nil
				}
				return serde.ErrUnavailable
			})
	}), r.config())
	r.send(3, 2)
	instance.awaitStall(engine.StallService, r.in.Name())
	up.Store(true)
	instance.awaitProcessed(6)
	instance.awaitNoStall()
}

func TestAnInputsOpenTransactionIsAStall(t *testing.T) {
	r := newRig(t, 1)
	instance := r.start(r.summing(nil), r.config())
	upstream, err := r.admin.NewProducer(r.ctx, kafka.ProducerConfig{TransactionalID: r.id + "-upstream", TransactionTimeout: time.Minute})
	r.check(err)
	defer upstream.Close(r.ctx)
	open := wire.Batch{TopicPartition: wire.TopicPartition{Topic: r.in.Name()}, Records: []wire.Record{{Key: []byte("k")}}}
	r.check(errors.Join(upstream.Send(r.ctx, []wire.Batch{open}), upstream.Flush(r.ctx)))
	r.send(1, 1)
	instance.awaitStall(engine.StallKafka, "open transaction")
	r.check(upstream.Reset(r.ctx))
	instance.awaitProcessed(1)
	instance.awaitNoStall()
}
