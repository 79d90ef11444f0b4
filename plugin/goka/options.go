package gokabridge

import (
	"cmp"
	"hash"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"

	"github.com/freshet-go/freshet/serde"
)

// Options lets goka use Freshet's topics: it places and finds keys as Freshet
// does, reads only committed records, and finishes recovering a table that ends
// in a transaction's marker. The zero value is ready to use.
//
// Each method returns one goka option. It replaces goka's hasher and its builders
// of Kafka clients, so give their settings here.
type Options struct {
	// Sarama holds the clients' settings, and is not changed. It defaults to
	// goka.DefaultConfig(). goka does not reveal what goka.ReplaceGlobalConfig was
	// given: a program that calls it must give the same here.
	Sarama *sarama.Config
	// Topics says how a processor creates its group table and loop topic. It
	// defaults to goka.NewTopicManagerConfig().
	Topics *goka.TopicManagerConfig
	// Hasher defaults to Freshet's placement of plain keys. Give a [Hasher] for
	// windowed keys, and goka.DefaultHasher() for topics written by [Produced].
	Hasher func() hash.Hash32
}

// Emitter returns the option for goka.NewEmitter.
func (o Options) Emitter() goka.EmitterOption {
	return allOnTopic(goka.WithEmitterHasher(o.hasher()), goka.WithEmitterProducerBuilder(o.producer))
}

// View returns the option for goka.NewView.
func (o Options) View() goka.ViewOption {
	return allOnTopic(
		goka.WithViewHasher(o.hasher()),
		goka.WithViewConsumerSaramaBuilder(o.consumer),
		goka.WithViewTopicManagerBuilder(o.topicManager),
	)
}

// Processor returns the option for goka.NewProcessor. It covers every edge of the
// group graph: Input, Join, Lookup, Output, Loop and Persist.
//
// A processor has one hasher, and it must be the one that placed its inputs.
// Otherwise goka logs state to another partition than it recovers it from. For a
// processor whose inputs or group table goka placed, set [Options.Hasher] to
// goka.DefaultHasher().
func (o Options) Processor() goka.ProcessorOption {
	return all(
		goka.WithHasher(o.hasher()),
		goka.WithProducerBuilder(o.producer),
		goka.WithConsumerSaramaBuilder(o.consumer),
		goka.WithConsumerGroupBuilder(o.consumerGroup),
		goka.WithTopicManagerBuilder(o.topicManager),
	)
}

// all is generic so that it need not name the unexported types that processor
// options take.
func all[O ~func(A, B), A, B any](options ...O) O {
	return func(a A, b B) {
		for _, apply := range options {
			apply(a, b)
		}
	}
}

// allOnTopic is all for the options of emitters and views, which also take a codec.
func allOnTopic[O ~func(A, B, goka.Codec), A, B any](options ...O) O {
	return func(a A, b B, codec goka.Codec) {
		for _, apply := range options {
			apply(a, b, codec)
		}
	}
}

func (o Options) hasher() func() hash.Hash32 {
	if o.Hasher == nil {
		return Hasher(serde.String())
	}
	return o.Hasher
}

// config returns a copy for one client, since goka's builders write to theirs.
func (o Options) config(clientID string) *sarama.Config {
	config := *cmp.Or(o.Sarama, goka.DefaultConfig())
	config.ClientID = clientID
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	// Brokers refuse a zstd topic to goka's default, 2.0.
	if !config.Version.IsAtLeast(sarama.V2_1_0_0) {
		config.Version = sarama.V2_1_0_0
	}
	return &config
}

func (o Options) producer(brokers []string, clientID string, hasher func() hash.Hash32) (goka.Producer, error) {
	return goka.ProducerBuilderWithConfig(o.config(clientID))(brokers, clientID, hasher)
}

func (o Options) consumer(brokers []string, clientID string) (sarama.Consumer, error) {
	return sarama.NewConsumer(brokers, o.config(clientID))
}

func (o Options) consumerGroup(brokers []string, group, clientID string) (sarama.ConsumerGroup, error) {
	return sarama.NewConsumerGroup(brokers, group, o.config(clientID))
}

func (o Options) topicManager(brokers []string) (goka.TopicManager, error) {
	return newTopicManager(brokers, o.config("goka-topic-manager"), cmp.Or(o.Topics, goka.NewTopicManagerConfig()))
}
