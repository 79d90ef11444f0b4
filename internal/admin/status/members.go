package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-go/freshet/internal/allocation/group"
	"github.com/freshet-go/freshet/internal/allocation/static"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
)

// Member is one instance.
type Member struct {
	Name     string `json:"name"`
	Host     string `json:"host,omitempty"`
	Workers  int    `json:"workers,omitzero"`
	QueryURL string `json:"queryUrl,omitempty"`
	// Tasks and Standbys are named by sub-topology and partition, as in "0_3".
	Tasks    []string `json:"tasks"`
	Standbys []string `json:"standbys"`
	// Note is for people.
	Note string `json:"note,omitempty"`
}

// readMembers returns the partitions that are known or assigned, each with its task and member where those are known.
func (s *Status) readMembers(ctx context.Context, client *kafka.Client, known []wire.TopicPartition) (map[wire.TopicPartition]Input, error) {
	inputs := map[wire.TopicPartition]Input{}
	for _, tp := range known {
		inputs[tp] = Input{}
	}
	described, err := client.DescribeGroup(ctx, s.Application)
	if err != nil {
		return nil, err
	}
	switch {
	case len(described.Members) == 0:
		s.State = "stopped"
		return inputs, s.readSeats(ctx, client, inputs)
	case described.Stable:
		s.State = "running"
	default:
		s.State = "rebalancing"
	}
	for _, m := range described.Members {
		s.Members = append(s.Members, describeMember(m, described.Stable, inputs))
	}
	slices.SortFunc(s.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return inputs, nil
}

// describeMember also gives the member its inputs.
func describeMember(m kafka.GroupMember, stable bool, inputs map[wire.TopicPartition]Input) Member {
	instance, isOwn := group.ReadMember(m)
	member := Member{Name: cmp.Or(m.InstanceID, m.ID), Host: strings.TrimPrefix(m.Host, "/"), Workers: instance.Workers, QueryURL: instance.Address}
	switch {
	case instance.Waiting:
		member.Note = "waits for a rollout: the group's leader runs another topology"
	case stable && !isOwn:
		member.Note = "is not an instance of Freshet"
	}
	for _, tp := range m.Assignment.Partitions {
		inputs[tp] = Input{Member: member.Name}
	}
	slices.SortFunc(instance.Tasks, func(a, b group.Assigned) int {
		return cmp.Or(cmp.Compare(a.Subtopology, b.Subtopology), cmp.Compare(a.Partition, b.Partition))
	})
	for _, task := range instance.Tasks {
		name := fmt.Sprintf("%d_%d", task.Subtopology, task.Partition)
		if task.Standby {
			member.Standbys = append(member.Standbys, name)
			continue
		}
		member.Tasks = append(member.Tasks, name)
		for _, topic := range task.Topics {
			inputs[wire.TopicPartition{Topic: topic, Partition: task.Partition}] = Input{Member: member.Name, Task: name}
		}
	}
	return member
}

// readSeats is readMembers for a static allocation, if there is one.
func (s *Status) readSeats(ctx context.Context, client *kafka.Client, inputs map[wire.TopicPartition]Input) error {
	deployment, err := static.ReadDeployment(ctx, client, s.Application)
	if err != nil || deployment == nil {
		return err
	}
	s.State = "static"
	name := func(sequence int) string { return fmt.Sprint("sequence-", sequence) }
	for _, seat := range deployment.Seats {
		member := Member{Name: name(seat.Sequence), QueryURL: seat.Address, Note: "has never started"}
		if seat.Registered {
			member.Note = "has started; Kafka cannot tell whether it still runs"
		}
		s.Members = append(s.Members, member)
	}
	for tp := range inputs {
		inputs[tp] = Input{Member: name(deployment.SequenceOf(tp.Partition))}
	}
	return nil
}
