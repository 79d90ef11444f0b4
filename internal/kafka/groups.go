package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/wire"
)

// Committed implements Admin.
func (c *Client) Committed(ctx context.Context, group string, tps []wire.TopicPartition) (map[wire.TopicPartition]wire.Offset, error) {
	offsets := map[wire.TopicPartition]wire.Offset{}
	read := func(addr string) error {
		response, err := c.lookup(ctx, addr, viaSarama(kmsg.OffsetFetch, func(b broker) (*sarama.OffsetFetchResponse, error) {
			request := &sarama.OffsetFetchRequest{Version: b.version, ConsumerGroup: group, RequireStable: b.version >= stableOffsets}
			for _, tp := range tps {
				request.AddPartition(tp.Topic, tp.Partition)
			}
			return b.FetchOffset(request)
		}))
		clear(offsets)
		if err != nil || response.Err == sarama.ErrGroupIDNotFound {
			return err
		}
		if err := (access{group: group}).check(response.Err); err != nil {
			return err
		}
		for _, tp := range tps {
			block := response.GetBlock(tp.Topic, tp.Partition)
			if block == nil {
				return errIncomplete
			}
			if err := (access{operation: "Read", topic: tp.Topic, group: group}).check(block.Err); err != nil {
				return err
			}
			if block.Offset >= 0 {
				offsets[tp] = offsetOf(block, response.Version)
			}
		}
		return nil
	}
	err := c.retry(ctx, fmt.Sprintf("reading the offsets of group %q", group), func() error {
		return c.atCoordinator(ctx, groupKey(group), read)
	})
	return offsets, err
}

func offsetOf(block *sarama.OffsetFetchResponseBlock, version int16) wire.Offset {
	offset := wire.Offset{Next: block.Offset, Metadata: block.Metadata}
	if version >= offsetsWithEpochs {
		offset.Epoch = toEpoch(block.LeaderEpoch)
	}
	return offset
}

// AllCommitted returns all of a group's offsets, as they stand before any open transaction. With stable, it waits for those.
func (c *Client) AllCommitted(ctx context.Context, group string, stable bool) (offsets map[wire.TopicPartition]wire.Offset, err error) {
	var pending []wire.TopicPartition
	err = c.retry(ctx, fmt.Sprintf("listing the offsets of group %q", group), func() error {
		return c.coordinate(ctx, groupKey(group), 0, viaSarama(kmsg.OffsetFetch, func(b broker) (*sarama.OffsetFetchResponse, error) {
			return b.FetchOffset(&sarama.OffsetFetchRequest{Version: b.version, ConsumerGroup: group, RequireStable: stable && b.version >= stableOffsets})
		}), func(response *sarama.OffsetFetchResponse) error {
			offsets, pending = map[wire.TopicPartition]wire.Offset{}, nil
			for topic, blocks := range response.Blocks {
				for partition, block := range blocks {
					tp := wire.TopicPartition{Topic: topic, Partition: partition}
					if block.Err == sarama.ErrUnstableOffsetCommit {
						pending = append(pending, tp)
					} else if block.Err == sarama.ErrNoError && block.Offset >= 0 {
						offsets[tp] = offsetOf(block, response.Version)
					}
				}
			}
			if response.Err == sarama.ErrGroupIDNotFound {
				return nil
			}
			return access{group: group}.check(response.Err)
		})
	})
	// In a busy group there may be no moment at which all are stable.
	for i := 0; err == nil && i < len(pending); i++ {
		var one map[wire.TopicPartition]wire.Offset
		one, err = c.Committed(ctx, group, pending[i:i+1])
		maps.Copy(offsets, one)
	}
	return offsets, err
}

// CommittedTopics returns, in order, the topics in which a group has offsets.
func (c *Client) CommittedTopics(ctx context.Context, group string) (topics []string, err error) {
	offsets, err := c.AllCommitted(ctx, group, false)
	for tp := range offsets {
		topics = append(topics, tp.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics), err
}

// Group is a consumer group as its coordinator has it.
type Group struct {
	// Stable is false during a rebalance, when members have no Subscription or Assignment.
	Stable  bool
	Members []GroupMember
}

// GroupMember is one of a Group's.
type GroupMember struct {
	ID, InstanceID, Host string
	// Subscription is the Data of its Subscription.
	Subscription []byte
	Assignment   Assignment
}

// CountMembers returns the number of a group's members.
func (c *Client) CountMembers(ctx context.Context, group string) (members int, err error) {
	described, err := c.DescribeGroup(ctx, group)
	return len(described.Members), err
}

// DescribeGroup returns a group, which has no members if it does not exist.
func (c *Client) DescribeGroup(ctx context.Context, group string) (described Group, err error) {
	err = c.retry(ctx, fmt.Sprintf("describing group %q", group), func() error {
		return c.coordinate(ctx, groupKey(group), 0, viaSarama(kmsg.DescribeGroups, func(b broker) (*sarama.DescribeGroupsResponse, error) {
			return b.DescribeGroups(&sarama.DescribeGroupsRequest{Version: b.version, Groups: []string{group}})
		}), func(response *sarama.DescribeGroupsResponse) error {
			if len(response.Groups) != 1 {
				return errIncomplete
			}
			found := response.Groups[0]
			described = Group{Stable: found.State == "Stable"}
			for id, member := range found.Members {
				described.Members = append(described.Members, memberOf(id, member))
			}
			if sarama.KError(found.ErrorCode) == sarama.ErrGroupIDNotFound {
				return nil
			}
			return access{group: group}.check(sarama.KError(found.ErrorCode))
		})
	})
	return described, err
}

// memberOf leaves out what is not in the consumer protocol's form.
func memberOf(id string, described *sarama.GroupMemberDescription) GroupMember {
	member := GroupMember{ID: id, Host: described.ClientHost}
	if described.GroupInstanceId != nil {
		member.InstanceID = *described.GroupInstanceId
	}
	if metadata, err := described.GetMemberMetadata(); err == nil && metadata != nil {
		member.Subscription = metadata.UserData
	}
	if assignment, err := described.GetMemberAssignment(); err == nil && assignment != nil {
		member.Assignment.Data = assignment.UserData
		for topic, partitions := range assignment.Topics {
			member.Assignment.Partitions = appendPartitions(member.Assignment.Partitions, topic, partitions)
		}
	}
	return member
}

// DeleteGroup removes a group that has no members, with its offsets, if it exists.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	return c.retry(ctx, fmt.Sprintf("deleting group %q", group), func() error {
		return c.coordinate(ctx, groupKey(group), 0, viaSarama(kmsg.DeleteGroups, func(b broker) (*sarama.DeleteGroupsResponse, error) {
			return b.DeleteGroups(&sarama.DeleteGroupsRequest{Version: b.version, Groups: []string{group}})
		}), func(response *sarama.DeleteGroupsResponse) error {
			switch code := response.GroupErrorCodes[group]; code {
			case sarama.ErrGroupIDNotFound:
				return nil
			case sarama.ErrNonEmptyGroup:
				return errors.New("it still has members: stop them, and wait out their session timeout")
			case sarama.ErrGroupAuthorizationFailed:
				return fmt.Errorf("%w: allow Delete on group %q", cluster.ErrDenied, group)
			default:
				return access{group: group}.check(code)
			}
		})
	})
}
