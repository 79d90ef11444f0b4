package group

import (
	"cmp"
	"encoding/json/v2"
	"slices"

	"github.com/freshet-go/freshet/internal/kafka"
)

// Member is an instance as the group's coordinator has it.
type Member struct {
	Address string
	Workers int
	// Waiting is whether it gets no tasks because the leader runs another topology.
	Waiting bool
	// Tasks is empty if the leader is of the first release.
	Tasks []Assigned
}

// Assigned is one of a member's tasks.
type Assigned struct {
	Subtopology int      `json:"sub"`
	Partition   int32    `json:"partition"`
	Topics      []string `json:"topics,omitempty"`
	Standby     bool     `json:"standby,omitzero"`
}

// ReadMember reports false for a member that is no instance of Freshet, or whose group is rebalancing.
func ReadMember(m kafka.GroupMember) (Member, bool) {
	var subscription subscriptionData
	if json.Unmarshal(m.Subscription, &subscription) != nil || subscription.Version != protocolVersion {
		return Member{}, false
	}
	member := Member{Address: subscription.Address, Workers: subscription.Capacity}
	var assignment assignmentData
	if json.Unmarshal(m.Assignment.Data, &assignment) == nil {
		member.Tasks = assignment.Tasks
		leader := layout{digest: assignment.Layout, stores: cmp.Or(assignment.Stores, subscription.Stores)}
		member.Waiting = !leader.matches(subscription.Layout, subscription.Stores)
	}
	return member, true
}

func (l layout) describe(ranks []int, standby bool) (described []Assigned) {
	for _, i := range l.indexes(ranks) {
		task := l.tasks[i]
		assigned := Assigned{Subtopology: task.Kind, Partition: task.Inputs[0].Partition, Standby: standby}
		for _, tp := range task.Inputs {
			if !standby && !slices.Contains(assigned.Topics, tp.Topic) {
				assigned.Topics = append(assigned.Topics, tp.Topic)
			}
		}
		described = append(described, assigned)
	}
	return described
}
