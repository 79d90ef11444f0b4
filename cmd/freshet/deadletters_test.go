package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/stream"
)

func (r *rig) contents(topic string, partition int32) (records []string) {
	r.check(r.client.Read(r.ctx, wire.TopicPartition{Topic: topic, Partition: partition}, func(some []wire.Record) error {
		for _, rec := range some {
			records = append(records, fmt.Sprintf("%s=%s@%d%s", rec.Key, rec.Value, rec.Time, rec.Headers))
		}
		return nil
	}))
	return records
}

func TestDeadLettersAreListedByCauseAndEachIsReplayedOnceAsItWas(t *testing.T) {
	r := newRig(t)
	in, dead := r.newTopic(1), kafkatest.Name(t, "dead")
	r.check(r.client.Create(r.ctx, kafka.TopicSpec{Name: dead, Partitions: 2, Settings: map[string]string{"retention.ms": "86400000"}}))
	order := func(key, value string) wire.Record {
		return wire.Record{Key: []byte(key), Value: []byte(value), Time: 60_000, Headers: record.Headers{{Key: "kafka_original-topic", Value: []byte("its own")}}}
	}
	r.write(in, 0, order("order-1", "unpaid"), order("order-2", "fine"), order("order-3", "absurd"), order("order-4", "unpaid"))
	r.write(dead, 0, wire.Record{Value: []byte("no letter"), Time: time.Now().UnixMilli()})
	r.check(r.appOf(engine.Config{ApplicationID: kafkatest.Name(t, "app")}, func(b *stream.Builder) {
		b.SetErrorPolicy(processor.Retry([]time.Duration{time.Millisecond}, processor.DeadLetter(dead)))
		b.Stream(in, readTexts).TryForEach(func(_ context.Context, key, value string) error {
			return map[string]error{"unpaid": fmt.Errorf("%s is not paid", key), "absurd": errors.New("no such\x1b[2J thing")}[value]
		})
	}).RunToEnd(r.ctx, engine.End{}))
	original := r.contents(in, 0)

	listed := r.freshet(0, "dead-letters", dead)
	found := regexp.MustCompile(`(?s)^Cause (\w+): 2 waiting, 0 replayed\n  from +` + in + `\n  operator +TryForEach at freshet/deadletters_test.go:\d+\n` +
		`  times +1970-01-01T00:01:00Z to .* is not paid\n\nCause \w+: 1 waiting.*no such.* thing\n$`).FindStringSubmatch(listed)
	if found == nil || strings.Contains(listed, "\x1b") {
		t.Fatalf("the list is\n%s", listed)
	}
	mentions(t, r.freshet(exitFailed, "dead-letters", dead, "-cause", "0000"), `no letter of cause "0000"`)
	mentions(t, r.freshet(exitUsage, "dead-letters", dead, "-confirm"), "need -replay")
	mentions(t, r.freshet(0, "dead-letters", dead, "-replay"), "Dry run", "3 to topic "+in)
	if got := r.contents(in, 0); !slices.Equal(got, original) {
		t.Fatalf("after a dry run the input has %q", got)
	}

	mentions(t, r.freshet(0, "dead-letters", dead, "-replay", "-confirm", "-cause", found[1]), "Replayed", "2 to topic "+in)
	mentions(t, r.freshet(0, "dead-letters", dead, "-replay", "-confirm", "-cause", found[1]), "Nothing to replay")
	mentions(t, r.freshet(0, "dead-letters", dead, "-json"), `"waiting":0,"replayed":2`, `"waiting":1,"replayed":0`)
	mentions(t, r.freshet(0, "dead-letters", dead, "-replay", "-confirm"), "1 to topic "+in)
	replayed := r.contents(in, 0)[len(original):]
	slices.Sort(replayed)
	if want := []string{original[0], original[2], original[3]}; !slices.Equal(replayed, want) {
		t.Errorf("replayed %q, want %q", replayed, want)
	}
}

func TestNothingIsReplayedIfOneLetterHasNowhereToGo(t *testing.T) {
	r := newRig(t)
	in, dead, other := r.newTopic(1), r.newTopic(1), r.newTopic(1)
	letter := func(from policy.Source) wire.Record {
		return wire.Record{Key: []byte("k"), Value: []byte("v"), Headers: policy.LetterHeaders(nil, errors.New("no"), "To: no", from)}
	}
	r.write(dead, 0, letter(policy.Source{Topic: in}), letter(policy.Source{Partition: -1, Offset: -1}))
	mentions(t, r.freshet(exitFailed, "dead-letters", dead, "-replay", "-confirm"), "nothing was replayed", "0:1", "-into")
	if got := r.contents(in, 0); got != nil {
		t.Errorf("the input has %q", got)
	}
	mentions(t, r.freshet(0, "dead-letters", dead, "-replay", "-confirm", "-into", other), "2 to topic "+other)
}

func TestARecordWithTwoLettersIsReplayedOnceAndToItsKeysPartition(t *testing.T) {
	r := newRig(t)
	in, dead := r.newTopic(4), r.newTopic(1)
	// It failed while the topic had one partition, and murmur2 now puts it on the third.
	letter := func(message string) wire.Record {
		return wire.Record{Key: []byte("c"), Value: []byte("v"), Headers: policy.LetterHeaders(nil, errors.New(message), "To: "+message, policy.Source{Topic: in})}
	}
	r.write(dead, 0, letter("one application's"), letter("another's"))
	mentions(t, r.freshet(exitFailed, "dead-letters", dead, "-replay"), "came from partition 0", "-placement")
	mentions(t, r.freshet(exitUsage, "dead-letters", dead, "-replay", "-placement", "md5"), "murmur2, fnv1a")
	mentions(t, r.freshet(0, "dead-letters", dead, "-replay", "-placement", "Murmur2"), "1 to topic")
	mentions(t, r.freshet(0, "dead-letters", dead, "-replay", "-placement", "murmur2", "-confirm"), "1 to topic")
	if got := r.contents(in, 2); len(got) != 1 {
		t.Errorf("its partition has %q", got)
	}
	if listed := r.freshet(0, "dead-letters", dead); strings.Count(listed, "0 waiting, 1 replayed") != 2 {
		t.Errorf("the list is\n%s", listed)
	}
}
