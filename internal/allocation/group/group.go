package group

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"log/slog"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/allocation/assign"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/stall"
)

// Group is the Allocator that assigns tasks through a Kafka consumer group.
type Group struct {
	Client *kafka.Client
	// Config needs no Topics.
	Config   kafka.GroupConfig
	Tasks    []Task
	Capacity int
	Logger   *slog.Logger
	Stalls   *stall.Monitor
	// Address is advertised to the other members.
	Address string
	// HashID and Backup are this member's, as in assign.Member.
	HashID string
	Backup bool

	// The leader's values of these apply.
	Strategy assign.Strategy
	Standbys int
	// AcceptableLag is how many changelog records behind a copy of a task's state
	// may be, for the task to move there at once.
	AcceptableLag int64
}

// Run implements Allocator.
func (g Group) Run(ctx context.Context, host Host) error {
	for _, task := range g.Tasks {
		for _, tp := range task.Inputs {
			if !slices.Contains(g.Config.Topics, tp.Topic) {
				g.Config.Topics = append(g.Config.Topics, tp.Topic)
			}
		}
	}
	a := newAssignor(g, host)
	defer a.rollout.End()
	return g.Client.RunMember(ctx, g.Config, a)
}

// assignor implements kafka.Assignor for one host.
type assignor struct {
	Group
	host   Host
	layout layout

	lease kafka.Lease
	// nonce and owned are what the last subscription carried.
	nonce string
	owned []int
	// revoked are the tasks that another member gets once this one rejoins without them.
	revoked []int
	warming []int
	// inherited is set while the assignment is the one made for this process's predecessor.
	inherited bool
	// rollout lasts while the leader runs other tasks than this member.
	rollout stall.Wait
}

func newAssignor(g Group, host Host) *assignor {
	return &assignor{Group: g, host: host, layout: newLayout(g.Tasks)}
}

func (a *assignor) Subscription() kafka.Subscription {
	a.nonce = rand.Text()
	a.owned = a.host.Held()
	data := subscriptionData{
		Version: protocolVersion, Layout: a.layout.digest, Stores: a.layout.stores, Nonce: a.nonce, Process: a.Config.InstanceID,
		HashID: a.HashID, Backup: a.Backup, Address: a.Address,
		Capacity: a.Capacity, Warm: a.layout.ranks(a.host.Warm()), Positions: map[int]int64{},
	}
	for i := range a.Tasks {
		if position := a.host.Position(i); position > 0 {
			data.Positions[a.layout.rank[i]] = position
		}
	}
	return kafka.Subscription{Owned: a.layout.inputs(a.owned), Data: encode(data)}
}

func (a *assignor) OnAssignment(lease kafka.Lease, received kafka.Assignment) error {
	var data assignmentData
	readable := json.Unmarshal(received.Data, &data) == nil && data.Version == protocolVersion
	// A process that takes its predecessor's place is handed the old assignment,
	// with no rebalance (KIP-345). It asks for one, but only once per lease, since
	// a leader that cannot read its subscription does not repeat the nonce either.
	a.inherited = data.Nonce != a.nonce && lease != a.lease
	a.lease = lease

	assignment := Assignment{Lease: lease}
	a.warming = nil
	switch {
	case a.inherited:
	case !readable || !a.layout.matches(data.Layout, data.Stores):
		const waiting = "waiting without tasks: the group's leader runs a topology with other inputs or stores, or another version of Freshet"
		a.Logger.Warn(waiting)
		a.rollout.Note(a.Stalls, stall.Rollout, time.Now(), waiting+". This ends when the instances of one version have all stopped")
	default:
		a.rollout.End()
		assignment.Active = a.layout.covered(received.Partitions)
		assignment.Standby = a.layout.indexes(data.Standby)
		assignment.Settled = len(data.Warming) == 0 && len(data.Incoming) == 0
		assignment.Owner = a.owners(data.Hosts)
		assignment.Standbys = a.standbys(data.Hosts)
		a.warming = a.layout.indexes(data.Warming)
	}
	a.revoked = slices.DeleteFunc(a.owned, func(task int) bool { return slices.Contains(assignment.Active, task) })
	a.host.Assign(assignment)
	return nil
}

func (a *assignor) owners(hosts []hostData) func(task int) (string, bool) {
	addresses := map[int]string{}
	for _, host := range hosts {
		for _, task := range a.layout.indexes(host.Active) {
			addresses[task] = host.Address
		}
	}
	return func(task int) (string, bool) {
		address, known := addresses[task]
		return address, known
	}
}

func (a *assignor) standbys(hosts []hostData) func(task int) []string {
	addresses := map[int][]string{}
	for _, host := range hosts {
		for _, task := range a.layout.indexes(host.Standby) {
			addresses[task] = append(addresses[task], host.Address)
		}
	}
	return func(task int) []string { return addresses[task] }
}

func (a *assignor) WantsRebalance() bool {
	return a.inherited ||
		(len(a.revoked) > 0 && !overlap(a.revoked, a.host.Held())) ||
		(len(a.warming) > 0 && overlap(a.warming, a.host.Warm()))
}

func overlap(a, b []int) bool {
	return slices.ContainsFunc(a, func(task int) bool { return slices.Contains(b, task) })
}
