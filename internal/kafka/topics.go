package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/wire"
)

// Topic describes a topic that exists.
type Topic struct {
	wire.TopicInfo
	Replicas int
	// Settings are the topic's effective configuration, defaults included, and Overrides those set on the topic itself.
	Settings, Overrides map[string]string
}

// Number returns a numeric setting, or fallback if the broker does not report it.
func (t Topic) Number(setting string, fallback int64) int64 {
	if n, err := strconv.ParseInt(t.Settings[setting], 10, 64); err == nil {
		return n
	}
	return fallback
}

// TimestampLimits returns the names of the settings that refuse timestamps which could otherwise be written.
func (t Topic) TimestampLimits() (names []string) {
	for _, name := range []string{limitAhead, limitBehind, limitEither} {
		if t.Number(name, maxTimestampAhead) < maxTimestampAhead {
			names = append(names, name)
		}
	}
	return names
}

// CheckReplicas refuses an internal topic that has too few replicas to be written.
func (t Topic) CheckReplicas(name string) error {
	if inSync := t.Number("min.insync.replicas", 1); int64(t.Replicas) < inSync {
		return fmt.Errorf("internal topic %q has %d replicas but min.insync.replicas is %d: "+
			"delete it if it is new and raise ReplicationFactor, or add replicas", name, t.Replicas, inSync)
	}
	return nil
}

// Identify implements Admin.
func (c *Client) Identify(ctx context.Context, topic string) (info wire.TopicInfo, err error) {
	err = c.retry(ctx, fmt.Sprintf("looking up topic %q", topic), func() error {
		layout, err := c.refresh(ctx, topic)
		info = wire.TopicInfo{ID: layout.id, Partitions: int32(len(layout.leaders))}
		return err
	})
	return info, err
}

// Describe implements Admin.
func (c *Client) Describe(ctx context.Context, name string) (topic Topic, err error) {
	err = c.retry(ctx, fmt.Sprintf("describing topic %q", name), func() error {
		layout, err := c.refresh(ctx, name)
		if err != nil {
			return err
		}
		topic.ID = layout.id
		topic.Partitions = int32(len(layout.leaders))
		topic.Replicas = layout.replicas
		// Ask a leader, since the topic's metadata may not have reached the other brokers yet.
		topic.Settings, topic.Overrides, err = c.settings(ctx, cmp.Or(layout.leaders[0].addr, c.addresses()[0]), name)
		return err
	})
	if err != nil {
		return Topic{}, err
	}
	const defaultMaxBatch = 1<<20 + 12
	topic.MaxBatchBytes = int(topic.Number("max.message.bytes", defaultMaxBatch))
	topic.Compacted = strings.Contains(topic.Settings["cleanup.policy"], "compact")
	topic.MaxAhead = maxTimestampAhead
	if topic.Settings["message.timestamp.type"] != "LogAppendTime" {
		either := topic.Number(limitEither, maxTimestampAhead)
		topic.MaxAhead = max(1, min(topic.Number(limitAhead, either), either, maxTimestampAhead))
		if behind := min(topic.Number(limitBehind, either), either); behind < maxTimestampAhead {
			topic.MaxBehind = max(1, behind)
		}
		if strings.Contains(topic.Settings["cleanup.policy"], "delete") {
			topic.Retention = max(0, topic.Number("retention.ms", 0))
		}
	}
	c.remember(name, topic.TopicInfo)
	return topic, nil
}

// maxTimestampAhead keeps timestamps within what clients that count nanoseconds, such as sarama, can read.
const maxTimestampAhead = int64(150 * 365 * 24 * time.Hour / time.Millisecond)

func (c *Client) settings(ctx context.Context, addr, topic string) (settings, overrides map[string]string, err error) {
	response, err := c.lookup(ctx, addr, viaSarama(kmsg.DescribeConfigs, func(b broker) (*sarama.DescribeConfigsResponse, error) {
		return b.DescribeConfigs(&sarama.DescribeConfigsRequest{
			Version: b.version, Resources: []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic}},
		})
	}))
	if err != nil {
		return nil, nil, err
	}
	if len(response.Resources) != 1 {
		return nil, nil, errIncomplete
	}
	found := response.Resources[0]
	settings, overrides = map[string]string{}, map[string]string{}
	for _, entry := range found.Configs {
		settings[entry.Name] = entry.Value
		if entry.Source == sarama.SourceTopic {
			overrides[entry.Name] = entry.Value
		}
	}
	return settings, overrides, access{operation: "DescribeConfigs", topic: topic}.explain(sarama.KError(found.ErrorCode), &found.ErrorMsg)
}

// Delete removes a topic and waits until it is gone. The error may match cluster.ErrUnknownTopic.
func (c *Client) Delete(ctx context.Context, topic string) error {
	deleted, err := c.Identify(ctx, topic)
	if err != nil {
		return err
	}
	doing := fmt.Sprintf("deleting topic %q", topic)
	// Where it can, the request names the topic by its ID, so that a late copy cannot delete a new topic of that name.
	message := &kmsg.DeleteTopicsRequest{
		TimeoutMillis: int32(c.brokerTimeout().Milliseconds()),
		TopicNames:    []string{topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: deleted.ID}},
	}
	request := viaKmsg[*kmsg.DeleteTopicsResponse](controlLane, message)
	if deleted.ID == (wire.TopicID{}) {
		request.most = deleteByID - 1
	}
	err = c.atController(ctx, doing, request, func(response *kmsg.DeleteTopicsResponse) error {
		if len(response.Topics) != 1 {
			return errIncomplete
		}
		code := sarama.KError(response.Topics[0].ErrorCode)
		if code == sarama.ErrUnknownTopicOrPartition || code == sarama.ErrUnknownTopicID {
			return nil
		}
		return access{operation: "Delete", topic: topic}.check(code)
	})
	if err != nil {
		return err
	}
	return c.retry(ctx, doing, func() error {
		layout, err := c.refresh(ctx, topic)
		switch {
		case errors.Is(err, cluster.ErrUnknownTopic):
			return nil
		case err == nil && layout.id == deleted.ID:
			return transient{cluster.ErrTopicExists}
		}
		return err
	})
}

// Configure implements Admin.
func (c *Client) Configure(ctx context.Context, topic string, settings map[string]string) error {
	entries := map[string]sarama.IncrementalAlterConfigsEntry{}
	for name, value := range settings {
		entries[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}
	}
	doing := fmt.Sprintf("setting %v on topic %q", settings, topic)
	return c.atController(ctx, doing, viaSarama(kmsg.IncrementalAlterConfigs, func(b broker) (*sarama.IncrementalAlterConfigsResponse, error) {
		return b.IncrementalAlterConfigs(&sarama.IncrementalAlterConfigsRequest{
			Version: b.version, Resources: []*sarama.IncrementalAlterConfigsResource{{Type: sarama.TopicResource, Name: topic, ConfigEntries: entries}},
		})
	}), func(response *sarama.IncrementalAlterConfigsResponse) error {
		if len(response.Resources) != 1 {
			return errIncomplete
		}
		result := response.Resources[0]
		if sarama.KError(result.ErrorCode) == sarama.ErrUnknownTopicOrPartition {
			return cluster.ErrUnknownTopic
		}
		return access{operation: "AlterConfigs", topic: topic}.explain(sarama.KError(result.ErrorCode), &result.ErrorMsg)
	})
}

// brokerTimeout is how long a broker may wait for its peers and still answer in time.
func (c *Client) brokerTimeout() time.Duration { return c.pool.conf.Net.ReadTimeout / 2 }
