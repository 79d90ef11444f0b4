package group

import (
	"cmp"
	"encoding/json/v2"
	"slices"

	"github.com/freshet-go/freshet/internal/allocation/assign"
	"github.com/freshet-go/freshet/internal/kafka"
)

// candidate is a member that runs the leader's tasks.
type candidate struct {
	subscriptionData
	// subscription is the member's index among all subscriptions.
	subscription int
}

// Assign gives nothing to members whose tasks differ from the leader's, and
// holds back all tasks while those still own any. So no partition ever has two
// readers, nor a store two writers, even while an upgrade regroups the inputs.
func (a *assignor) Assign(subscriptions []kafka.Subscription) []kafka.Assignment {
	userData := make([]assignmentData, len(subscriptions))
	var candidates []candidate
	withheld := false
	for i, subscription := range subscriptions {
		var data subscriptionData
		if json.Unmarshal(subscription.Data, &data) == nil && data.Version == protocolVersion && a.layout.matches(data.Layout, data.Stores) {
			candidates = append(candidates, candidate{data, i})
		} else {
			withheld = withheld || len(subscription.Owned) > 0
		}
		userData[i] = assignmentData{Version: protocolVersion, Layout: a.layout.digest, Stores: a.layout.stores, Nonce: data.Nonce}
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int { return cmp.Compare(x.Process, y.Process) })

	problem := a.problem(subscriptions, candidates)
	assignments := make([]kafka.Assignment, len(subscriptions))
	var hosts []hostData
	for m, solved := range assign.Solve(problem, a.Strategy) {
		i := candidates[m].subscription
		active := solved.Active
		if withheld {
			solved.Incoming, active = append(solved.Incoming, active...), nil
		}
		hosts = append(hosts, hostData{candidates[m].Address, active, solved.Standby})
		userData[i].Tasks = slices.Concat(a.layout.describe(active, false), a.layout.describe(solved.Standby, true))
		assignments[i].Partitions = a.layout.inputs(a.layout.indexes(active))
		userData[i].Standby = solved.Standby
		userData[i].Warming = solved.Warming
		userData[i].Incoming = solved.Incoming
	}
	for i := range assignments {
		userData[i].Hosts = hosts
		assignments[i].Data = encode(userData[i])
	}
	return assignments
}

// problem lists the tasks by rank.
func (a *assignor) problem(subscriptions []kafka.Subscription, candidates []candidate) (problem assign.Problem) {
	owners := map[int]int{}  // from rank to subscription
	members := map[int]int{} // from subscription to candidate
	for m, c := range candidates {
		members[c.subscription] = m
	}
	for i, subscription := range subscriptions {
		_, isCandidate := members[i]
		for _, tp := range subscription.Owned {
			rank, known := a.layout.byInput[tp]
			if !known {
				continue
			}
			// Of two owners, the one with the older generation missed a rebalance and is about to find out (KIP-792).
			if rival, taken := owners[rank]; isCandidate && (!taken || subscription.Generation > subscriptions[rival].Generation) {
				owners[rank] = i
			}
		}
	}

	problem.Standbys = a.Standbys
	ends := make([]int64, len(a.Tasks)) // the best copy stands in for the changelogs' ends
	for rank, i := range a.layout.byRank {
		task := assign.Task{Key: a.Tasks[i].Inputs[0], Kind: a.Tasks[i].Kind, Stateful: a.Tasks[i].Stateful, Owner: assign.Nobody}
		if owner, owned := owners[rank]; owned {
			task.Owner = members[owner]
		}
		problem.Tasks = append(problem.Tasks, task)
		for _, c := range candidates {
			ends[rank] = max(ends[rank], c.Positions[rank])
		}
	}
	for _, c := range candidates {
		const mostWorkers = 1 << 16
		member := assign.Member{
			ID: c.Process, HashID: c.HashID, Backup: c.Backup,
			Capacity: min(max(c.Capacity, 1), mostWorkers),
			Lag:      make([]int64, len(ends)),
		}
		for rank, end := range ends {
			if lag := end - max(c.Positions[rank], 0); lag > a.AcceptableLag && problem.Tasks[rank].Stateful {
				member.Lag[rank] = lag
			}
		}
		// Positions are taken at different moments; a standby knows its own lag better.
		for _, rank := range c.Warm {
			if a.layout.has(rank) {
				member.Lag[rank] = 0
			}
		}
		problem.Members = append(problem.Members, member)
	}
	return problem
}
