package static

import (
	"context"
	"errors"
	"slices"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/kafka"
)

// Seat is one sequence of a stored table.
type Seat struct {
	Sequence int
	// Registered is whether a process has taken it, which need not be running now.
	Registered bool
	Address    string
}

// Deployment is a stored table with its registrations.
type Deployment struct {
	Seats []Seat
	table table
}

// ReadDeployment returns nil for an application that has no table.
func ReadDeployment(ctx context.Context, client *kafka.Client, application string) (*Deployment, error) {
	live, err := logOf(client, application).read(ctx)
	if errors.Is(err, cluster.ErrUnknownTopic) || errors.Is(err, ErrForeign) {
		return nil, nil
	}
	stored := live.table().Table
	if err != nil || stored == nil {
		return nil, err
	}
	d := &Deployment{table: *stored}
	for sequence := 1; sequence <= stored.Count; sequence++ {
		seat, holder := Seat{Sequence: sequence}, live.holder(sequence)
		if i := slices.IndexFunc(live, func(e entry) bool { return e.Registration != nil && e.key == holder }); i >= 0 {
			seat.Registered, seat.Address = true, live[i].Registration.Address
		}
		d.Seats = append(d.Seats, seat)
	}
	return d, nil
}

// SequenceOf returns the sequence that runs a partition.
func (d *Deployment) SequenceOf(partition int32) int { return d.table.sequenceOf(partition) }
