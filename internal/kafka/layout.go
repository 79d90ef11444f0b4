package kafka

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/internal/wire"
)

// Leader returns the host:port of a partition's leader, waiting until it has one.
func (c *Client) Leader(ctx context.Context, tp wire.TopicPartition) (addr string, err error) {
	err = c.retry(ctx, fmt.Sprintf("finding the leader of %v", tp), func() error {
		l, _, err := c.locate(ctx, tp)
		addr = l.addr
		return err
	})
	return addr, err
}

// CountMembers returns the number of a group's members.
func (c *Client) CountMembers(ctx context.Context, group string) (members int, err error) {
	err = c.retry(ctx, fmt.Sprintf("describing group %q", group), func() error {
		return c.coordinate(ctx, groupKey(group), 0, func(b *sarama.Broker) (*sarama.DescribeGroupsResponse, error) {
			return b.DescribeGroups(&sarama.DescribeGroupsRequest{Version: 4, Groups: []string{group}})
		}, func(response *sarama.DescribeGroupsResponse) error {
			if len(response.Groups) != 1 {
				return errIncomplete
			}
			found := response.Groups[0]
			if members = len(found.Members); sarama.KError(found.ErrorCode) == sarama.ErrGroupIDNotFound {
				return nil
			}
			return access{group: group}.check(sarama.KError(found.ErrorCode))
		})
	})
	return members, err
}
