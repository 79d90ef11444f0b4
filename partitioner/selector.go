package partitioner

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/freshet-go/freshet/record"
)

// OverrideHeader names the header by which a record bypasses a Selector. Its
// value is the partition, in decimal digits.
const OverrideHeader = "scst_partitionOverride"

// ErrNoPartitionKey marks a record in which a Selector found no partition key.
var ErrNoPartitionKey = errors.New("neither the selector's Key nor its KeyExpression gave a partition key")

// Selector is a StreamPartitioner in two steps, like Spring Cloud Stream's: it
// takes a partition key of type P from the record, and a partition from that key.
// A record for which either step fails goes to the error policy.
type Selector[K, V any, P JavaKey] struct {
	// Key returns the partition key, or false to leave that to KeyExpression.
	Key           func(record.Record[K, V]) (P, bool)
	KeyExpression KeyExpression[K, V, P]
	// Partition selects the partition. Without it PartitionExpression does, and
	// without that the key's JavaHashCode. A result out of range wraps: it is taken
	// modulo the number of partitions, and loses its sign.
	Partition           func(key P, numPartitions int32) int32
	PartitionExpression PartitionExpression[P]
}

// KeyExpression is what expression.Key compiles.
type KeyExpression[K, V any, P JavaKey] func(record.Record[K, V]) (key P, found bool, err error)

// PartitionExpression is what expression.Partition compiles.
type PartitionExpression[P JavaKey] func(key P) (int64, error)

// Partitions implements StreamPartitioner.
func (s Selector[K, V, P]) Partitions(_ string, rec record.Record[K, V], numPartitions int32) Choice {
	if text, overridden := rec.Headers.Last(OverrideHeader); overridden {
		partition, err := strconv.ParseUint(string(text), 10, 31)
		if err != nil {
			return Failed(fmt.Errorf("header %s must hold a partition in decimal digits", OverrideHeader))
		}
		return One(int32(partition))
	}
	if numPartitions <= 0 {
		return Failed(fmt.Errorf("cannot select among %d partitions", numPartitions))
	}
	key, err := s.partitionKey(rec)
	if err != nil {
		return Failed(err)
	}
	selected, err := s.selectFor(key, numPartitions)
	if err != nil {
		return Failed(err)
	}
	remainder := int32(selected % int64(numPartitions))
	return One(max(remainder, -remainder))
}

func (s Selector[K, V, P]) partitionKey(rec record.Record[K, V]) (key P, err error) {
	var found bool
	if s.Key != nil {
		key, found = s.Key(rec)
	}
	if !found && s.KeyExpression != nil {
		key, found, err = s.KeyExpression(rec)
	}
	if !found && err == nil {
		err = ErrNoPartitionKey
	}
	return key, err
}

func (s Selector[K, V, P]) selectFor(key P, numPartitions int32) (int64, error) {
	switch {
	case s.Partition != nil:
		return int64(s.Partition(key, numPartitions)), nil
	case s.PartitionExpression != nil:
		return s.PartitionExpression(key)
	}
	return int64(selectByHashCode(key, numPartitions)), nil
}
