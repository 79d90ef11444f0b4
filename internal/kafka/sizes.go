package kafka

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/wire"
)

// LogBytes returns the size of a partition on its leader's disk. The error may match cluster.ErrDenied or cluster.ErrUnsupported.
func (c *Client) LogBytes(ctx context.Context, tp wire.TopicPartition) (bytes int64, err error) {
	message := kmsg.NewPtrDescribeLogDirsRequest()
	message.Topics = []kmsg.DescribeLogDirsRequestTopic{{Topic: tp.Topic, Partitions: []int32{tp.Partition}}}
	request := viaKmsg[*kmsg.DescribeLogDirsResponse](controlLane, message)
	err = c.atLeader(ctx, fmt.Sprintf("measuring %v", tp), tp, request, func(response *kmsg.DescribeLogDirsResponse) error {
		// Before version 3, a refusal is an answer with no directories.
		if sarama.KError(response.ErrorCode) == sarama.ErrClusterAuthorizationFailed || len(response.Dirs) == 0 {
			return fmt.Errorf("%w: allow Describe on the cluster", cluster.ErrDenied)
		}
		for _, dir := range response.Dirs {
			for _, topic := range dir.Topics {
				for _, partition := range topic.Partitions {
					if topic.Topic == tp.Topic && partition.Partition == tp.Partition && !partition.IsFuture {
						bytes = partition.Size
					}
				}
			}
		}
		return nil
	})
	return bytes, err
}
