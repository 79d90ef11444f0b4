package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/internal/stall"
)

// GroupConfig describes a member of a consumer group.
type GroupConfig struct {
	Group string
	// InstanceID lets a restarted process take its predecessor's place at once (static membership, KIP-345).
	InstanceID     string
	Topics         []string
	SessionTimeout time.Duration
	// SkipLeaveGroup sends no LeaveGroup on stopping, so the member keeps its partitions until its session times out.
	// One that stops in a rebalance leaves all the same: it could be made leader, and no other could commit until then.
	SkipLeaveGroup bool
}

const (
	// The consumer protocol lets Kafka's tools show who reads what, and keeps the
	// offsets of subscribed topics from expiring.
	protocolType = "consumer"
	protocolName = "freshet"

	longestHeartbeatInterval = 250 * time.Millisecond
	leaveTimeout             = 2 * time.Second
)

type member struct {
	GroupConfig
	client      *Client
	assignor    Assignor
	id          string
	confirmedID string // the ID under which a rebalance last completed
	generation  int32  // the last one joined
	lease       *groupLease
	rebalancing bool // from a join until the assignment comes
	// strayJoins has the times of first joins that got no answer. One that arrives late replaces this member, as a twin's would.
	strayJoins []time.Time
}

// RunMember keeps a member in the group until ctx ends, and then returns nil.
func (c *Client) RunMember(ctx context.Context, cfg GroupConfig, assignor Assignor) error {
	m := &member{GroupConfig: cfg, client: c, assignor: assignor, generation: -1}
	var err error
	for err == nil {
		err = c.retry(ctx, fmt.Sprintf("joining group %q", cfg.Group), func() error { return m.rebalance(ctx) })
		if err == nil {
			err = m.heartbeat(ctx)
		}
	}
	m.loseLease("it has stopped")
	if (m.rebalancing || !cfg.SkipLeaveGroup) && !errors.Is(err, ErrFenced) {
		m.leave(ctx)
	}
	if errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func (m *member) loseLease(why string) {
	if m.lease != nil {
		m.lease.lose(fmt.Errorf("%w: %s", ErrLeaseLost, why))
		m.lease = nil
	}
}

func (m *member) check(code sarama.KError) error {
	switch code {
	case sarama.ErrUnknownMemberId:
		m.id, m.generation = "", -1
		m.loseLease("its session timed out")
	case sarama.ErrFencedInstancedId:
		// A coordinator that fails over before a rebalance completes forgets the ID it gave out.
		if m.id != "" && m.id != m.confirmedID {
			m.id, m.generation = "", -1
			m.loseLease("the coordinator forgot it")
			return transient{code}
		}
		if m.takeStrayJoin() {
			m.id, m.generation = "", -1
			m.loseLease("an earlier request of its own has replaced it")
			return transient{code}
		}
	case sarama.ErrInconsistentGroupProtocol, sarama.ErrGroupIDNotFound:
		return transient{fmt.Errorf("%w: %w", errOtherMembers, code)}
	case sarama.ErrInvalidSessionTimeout:
		return fmt.Errorf("the session timeout %v is outside the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms",
			m.SessionTimeout)
	}
	return access{group: m.Group}.check(code)
}

// takeStrayJoin reports whether one can explain a fencing. Each explains one only, so a real twin still ends this member.
func (m *member) takeStrayJoin() bool {
	m.strayJoins = slices.DeleteFunc(m.strayJoins, func(at time.Time) bool { return time.Since(at) > longestDelay })
	if len(m.strayJoins) == 0 {
		return false
	}
	m.strayJoins = m.strayJoins[1:]
	return true
}

// rebalanceTimeout can be short, since rejoining never waits for processing.
func (m *member) rebalanceTimeout() time.Duration { return m.SessionTimeout + 5*time.Second }

func (m *member) rebalance(ctx context.Context) error {
	if m.lease == nil { // a member that has one goes on with its tasks meanwhile
		var joining stall.Wait
		defer joining.End()
		joining.Note(m.client.pool.stalls, stall.Kafka, time.Now(),
			fmt.Sprintf("group %q has yet to finish a rebalance, which waits for any member that has died until its session times out", m.Group))
	}
	m.rebalancing = true
	joined, err := m.join(ctx)
	if err != nil {
		return err
	}
	// A generation formed without this member's subscription may have given its partitions away.
	if joined.GenerationId != m.generation && joined.GenerationId != m.generation+1 {
		m.loseLease("it missed a rebalance")
	}
	m.generation = joined.GenerationId
	sentAt := time.Now()
	assignment, err := m.sync(ctx, joined)
	if err != nil {
		return err
	}
	if m.lease == nil {
		m.lease = newGroupLease(ctx)
	}
	m.confirmedID = m.id
	m.rebalancing = false
	m.renew(sentAt)
	return m.assignor.OnAssignment(m.lease, assignment)
}

func (m *member) renew(sentAt time.Time) {
	m.lease.renew(Member{Group: m.Group, ID: m.id, InstanceID: m.InstanceID, Generation: m.generation}, sentAt.Add(m.SessionTimeout))
}

func (m *member) join(ctx context.Context) (joined *sarama.JoinGroupResponse, err error) {
	request := &sarama.JoinGroupRequest{
		GroupId: m.Group, MemberId: m.id, GroupInstanceId: optional(m.InstanceID), ProtocolType: protocolType,
		SessionTimeout: int32(m.SessionTimeout.Milliseconds()), RebalanceTimeout: int32(m.rebalanceTimeout().Milliseconds()),
	}
	subscription := m.assignor.Subscription()
	metadata := &sarama.ConsumerGroupMemberMetadata{Version: 2, Topics: m.Topics, UserData: subscription.Data, GenerationID: m.generation}
	for topic, partitions := range byTopic(subscription.Owned) {
		metadata.OwnedPartitions = append(metadata.OwnedPartitions, &sarama.OwnedPartition{Topic: topic, Partitions: partitions})
	}
	if err := request.AddGroupProtocolMetadata(protocolName, metadata); err != nil {
		return nil, err
	}
	err = m.client.coordinate(ctx, groupKey(m.Group), m.rebalanceTimeout(), viaSarama(kmsg.JoinGroup, func(b broker) (*sarama.JoinGroupResponse, error) {
		request.Version = b.version
		return b.JoinGroup(request)
	}), func(response *sarama.JoinGroupResponse) error {
		joined = response
		// A first join may be refused with the member ID to join under (KIP-394).
		if joined.Err == sarama.ErrNoError || joined.Err == sarama.ErrMemberIdRequired {
			m.id = joined.MemberId
		}
		return m.check(joined.Err)
	})
	if request.MemberId == "" && isUnanswered(err) {
		m.strayJoins = append(m.strayJoins, time.Now())
	}
	return joined, err
}

func (m *member) sync(ctx context.Context, joined *sarama.JoinGroupResponse) (own Assignment, err error) {
	request := &sarama.SyncGroupRequest{
		GroupId: m.Group, GenerationId: m.generation, MemberId: m.id, GroupInstanceId: optional(m.InstanceID),
	}
	if joined.LeaderId == m.id {
		subscriptions := decodeSubscriptions(joined.Members)
		for i, assignment := range m.assignor.Assign(subscriptions) {
			encoded := &sarama.ConsumerGroupMemberAssignment{Topics: byTopic(assignment.Partitions), UserData: assignment.Data}
			if err := request.AddGroupAssignmentMember(subscriptions[i].MemberID, encoded); err != nil {
				return Assignment{}, err
			}
		}
	}
	err = m.client.coordinate(ctx, groupKey(m.Group), m.rebalanceTimeout(), viaSarama(kmsg.SyncGroup, func(b broker) (*sarama.SyncGroupResponse, error) {
		request.Version = b.version
		return b.SyncGroup(request)
	}), func(response *sarama.SyncGroupResponse) error {
		if err := m.check(response.Err); err != nil || len(response.MemberAssignment) == 0 {
			return err
		}
		assignment, err := response.GetMemberAssignment()
		if err != nil {
			return fmt.Errorf("the leader's assignment is unreadable: %w", err)
		}
		own.Data = assignment.UserData
		for topic, partitions := range assignment.Topics {
			own.Partitions = appendPartitions(own.Partitions, topic, partitions)
		}
		return nil
	})
	return own, err
}

// decodeSubscriptions reads each member apart, so that an unreadable one owns
// nothing and does not stop the group.
func decodeSubscriptions(members []sarama.GroupMember) []Subscription {
	subscriptions := make([]Subscription, len(members))
	for i, member := range members {
		subscriptions[i] = Subscription{MemberID: member.MemberId, Generation: -1}
		decoded, err := (&sarama.JoinGroupResponse{Members: members[i : i+1]}).GetMembers()
		if err != nil {
			continue
		}
		subscription := decoded[member.MemberId]
		subscriptions[i].Data = subscription.UserData
		subscriptions[i].Generation = subscription.GenerationID
		for _, owned := range subscription.OwnedPartitions {
			subscriptions[i].Owned = appendPartitions(subscriptions[i].Owned, owned.Topic, owned.Partitions)
		}
	}
	return subscriptions
}

// heartbeat returns nil when it is time to join again.
func (m *member) heartbeat(ctx context.Context) error {
	for rejoin := false; !rejoin && !m.assignor.WantsRebalance(); {
		if !sleep(ctx, min(m.SessionTimeout/10, longestHeartbeatInterval)) {
			return context.Cause(ctx)
		}
		err := m.client.retry(ctx, fmt.Sprintf("staying in group %q", m.Group), func() error {
			sentAt := time.Now()
			return m.client.coordinate(ctx, groupKey(m.Group), 0, viaSarama(kmsg.Heartbeat, func(b broker) (*sarama.HeartbeatResponse, error) {
				return b.Heartbeat(&sarama.HeartbeatRequest{
					Version: b.version, GroupId: m.Group, GenerationId: m.generation, MemberId: m.id, GroupInstanceId: optional(m.InstanceID),
				})
			}), func(response *sarama.HeartbeatResponse) error {
				var err error
				rejoin, err = m.onHeartbeat(response.Err, sentAt)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// onHeartbeat acts on the coordinator's answer to a heartbeat that was sent at the given time.
func (m *member) onHeartbeat(code sarama.KError, sentAt time.Time) (rejoin bool, err error) {
	err = m.check(code)
	switch code {
	case sarama.ErrNoError:
		m.renew(sentAt)
	case sarama.ErrIllegalGeneration:
		m.loseLease("it missed a rebalance")
		return true, nil
	case sarama.ErrGroupIDNotFound: // only a join can bring it back
		m.loseLease("the coordinator forgot its group")
		return true, nil
	case sarama.ErrRebalanceInProgress:
		m.renew(sentAt)
		return true, nil
	case sarama.ErrUnknownMemberId, sarama.ErrFencedInstancedId:
		if isTransient(err) {
			return true, nil
		}
	}
	return false, err
}

// leave spares the others the wait for the session timeout, if the coordinator answers soon.
func (m *member) leave(ctx context.Context) {
	if m.id == "" && m.InstanceID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	err := m.client.retry(ctx, fmt.Sprintf("leaving group %q", m.Group), func() error {
		return m.client.coordinate(ctx, groupKey(m.Group), 0, viaSarama(kmsg.LeaveGroup, func(b broker) (*sarama.LeaveGroupResponse, error) {
			return b.LeaveGroup(&sarama.LeaveGroupRequest{
				Version: b.version, GroupId: m.Group, Members: []sarama.MemberIdentity{{MemberId: m.id, GroupInstanceId: optional(m.InstanceID)}},
			})
		}), func(response *sarama.LeaveGroupResponse) error {
			if response.Err == sarama.ErrUnknownMemberId {
				return nil
			}
			return access{group: m.Group}.check(response.Err)
		})
	})
	if err != nil {
		m.client.log.Debug("the group will notice by the session timeout", "error", err)
	}
}
