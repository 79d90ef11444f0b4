package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"
)

// TopicNames returns, in order, the topics that this client may describe.
func (c *Client) TopicNames(ctx context.Context) (names []string, err error) {
	err = c.retry(ctx, "listing the topics", func() error {
		response, err := c.ask(ctx, c.addresses()[0], func(b *sarama.Broker) (*sarama.MetadataResponse, error) {
			return b.GetMetadata(&sarama.MetadataRequest{Version: 10})
		})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			names = append(names, topic.Name)
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// CommittedTopics returns, in order, the topics in which a group has offsets.
func (c *Client) CommittedTopics(ctx context.Context, group string) (topics []string, err error) {
	err = c.retry(ctx, fmt.Sprintf("listing the offsets of group %q", group), func() error {
		return c.coordinate(ctx, groupKey(group), 0, func(b *sarama.Broker) (*sarama.OffsetFetchResponse, error) {
			return b.FetchOffset(&sarama.OffsetFetchRequest{Version: 7, ConsumerGroup: group})
		}, func(response *sarama.OffsetFetchResponse) error {
			if topics = slices.Sorted(maps.Keys(response.Blocks)); response.Err == sarama.ErrGroupIDNotFound {
				return nil
			}
			return access{group: group}.check(response.Err)
		})
	})
	return topics, err
}
