package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type coordinatorKey struct {
	kind sarama.CoordinatorType
	name string
}

func groupKey(group string) coordinatorKey { return coordinatorKey{sarama.CoordinatorGroup, group} }

// atCoordinator makes one attempt on a group's or transaction's coordinator.
func (c *Client) atCoordinator(ctx context.Context, key coordinatorKey, attempt func(addr string) error) error {
	c.mu.Lock()
	addr, known := c.coordinators[key]
	c.mu.Unlock()
	if !known {
		found, err := c.lookup(ctx, c.addresses()[0], viaSarama(kmsg.FindCoordinator, func(b broker) (*sarama.FindCoordinatorResponse, error) {
			return b.FindCoordinator(&sarama.FindCoordinatorRequest{Version: b.version, CoordinatorKey: key.name, CoordinatorType: key.kind})
		}))
		if err != nil {
			return err
		}
		if err := (access{group: key.name, transactionalID: key.name}).check(found.Err); err != nil {
			return err
		}
		addr = found.Coordinator.Addr()
	}
	err := attempt(addr)
	code, answered := errors.AsType[sarama.KError](err)
	c.mu.Lock()
	defer c.mu.Unlock()
	// A former coordinator may say that the group does not exist.
	mayHaveMoved := code == sarama.ErrNotCoordinatorForConsumer || code == sarama.ErrConsumerCoordinatorNotAvailable || code == sarama.ErrGroupIDNotFound
	if err != nil && (!answered || mayHaveMoved) {
		delete(c.coordinators, key)
	} else {
		c.coordinators[key] = addr
	}
	return err
}

// coordinate makes one attempt at a request to a coordinator, which may hold it for wait.
func (c *Client) coordinate[R any](ctx context.Context, key coordinatorKey, wait time.Duration, request request[R], check func(R) error) error {
	return c.atCoordinator(ctx, key, func(addr string) error {
		response, err := c.pool.roundTrip(ctx, addr, wait, request)
		if err != nil {
			return err
		}
		return check(response)
	})
}
