package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/cluster"
)

// versions is a range of one request's versions.
type versions struct{ least, most int16 }

func (v versions) String() string { return fmt.Sprintf("%d to %d", v.least, v.most) }

// spoken has the versions that this client can use. A comment says what those below lack.
var spoken = map[kmsg.Key]versions{
	kmsg.ApiVersions:             {0, 4},
	kmsg.Metadata:                {4, 10}, // asking without creating the topic
	kmsg.Produce:                 {3, 11}, // record batches
	kmsg.Fetch:                   {5, 12}, // the log start offset
	kmsg.ListOffsets:             {2, 5},  // read_committed
	kmsg.OffsetForLeaderEpoch:    {3, 4},  // use by consumers
	kmsg.FindCoordinator:         {1, 3},  // transaction coordinators
	kmsg.JoinGroup:               {5, 5},  // static membership (KIP-345), as for the next four
	kmsg.SyncGroup:               {3, 3},
	kmsg.Heartbeat:               {3, 3},
	kmsg.LeaveGroup:              {3, 3},
	kmsg.OffsetCommit:            {7, 7},
	kmsg.OffsetFetch:             {2, 7}, // listing all of a group's offsets
	kmsg.DescribeGroups:          {0, 4},
	kmsg.DeleteGroups:            {0, 1},
	kmsg.InitProducerID:          {0, 4},
	kmsg.AddPartitionsToTxn:      {0, 2},
	kmsg.AddOffsetsToTxn:         {0, 2},
	kmsg.TxnOffsetCommit:         {3, 4}, // fencing by group generation (KIP-447)
	kmsg.EndTxn:                  {0, 4},
	kmsg.CreateTopics:            {4, 4}, // the brokers' default counts
	kmsg.CreatePartitions:        {0, 1},
	kmsg.DeleteTopics:            {1, 6},
	kmsg.DeleteRecords:           {0, 1},
	kmsg.DescribeConfigs:         {1, 2}, // where a setting comes from
	kmsg.IncrementalAlterConfigs: {0, 0},
	kmsg.DescribeClientQuotas:    {0, 0},
	kmsg.DescribeLogDirs:         {1, 4},
}

// The first versions that have something which the client uses where it can.
const (
	metadataWithEpochs  = 7
	produceWithZstd     = 7
	fetchWithRedirects  = 11
	offsetsWithEpochs   = 5
	stableOffsets       = 7
	initWithFormerEpoch = 3
	deleteByID          = 6
)

// secondProtocol has the versions of KIP-890's transactions. By using them, a producer has its
// partitions added to a transaction as it writes them, and its epoch raised at each transaction's end.
var secondProtocol = map[kmsg.Key]versions{kmsg.Produce: {12, 12}, kmsg.TxnOffsetCommit: {5, 5}, kmsg.EndTxn: {5, 5}}

// offer is what a broker said of itself as a connection opened.
type offer struct {
	versions map[kmsg.Key]versions
	// transactionVersion is the cluster's level of the feature transaction.version.
	transactionVersion int16
}

func newOffer(response *kmsg.ApiVersionsResponse) *offer {
	o := &offer{versions: map[kmsg.Key]versions{}}
	for _, api := range response.ApiKeys {
		o.versions[kmsg.Key(api.ApiKey)] = versions{api.MinVersion, api.MaxVersion}
	}
	for _, feature := range response.FinalizedFeatures {
		if feature.Name == "transaction.version" {
			o.transactionVersion = feature.MaxVersionLevel
		}
	}
	return o
}

// choose returns the highest of the wanted versions that the broker has.
func (o *offer) choose(key kmsg.Key, wanted versions) (int16, error) {
	offered, found := o.versions[key]
	if !found {
		return 0, fmt.Errorf("%w: it has no %s request", cluster.ErrUnsupported, key.Name())
	}
	version := min(offered.most, wanted.most)
	if version < max(offered.least, wanted.least) {
		return 0, fmt.Errorf("%w: it has %s in versions %v, and Freshet needs one of %v", cluster.ErrUnsupported, key.Name(), offered, wanted)
	}
	return version, nil
}

func (o *offer) hasSecondProtocol() bool {
	for key, wanted := range secondProtocol {
		if _, err := o.choose(key, wanted); err != nil {
			return false
		}
	}
	return o.transactionVersion >= 2
}

// Feature is a use of Kafka that takes several kinds of request.
type Feature struct {
	name string
	keys []kmsg.Key
	// least raises the lowest version of some.
	least map[kmsg.Key]int16
}

// The features that an application can need.
var (
	Processing = Feature{name: "processing records", keys: []kmsg.Key{
		kmsg.Fetch, kmsg.Produce, kmsg.InitProducerID, kmsg.ListOffsets, kmsg.DescribeConfigs,
		kmsg.FindCoordinator, kmsg.OffsetFetch, kmsg.OffsetCommit,
	}}
	Membership   = Feature{name: "sharing tasks in a group", keys: []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat}}
	Transactions = Feature{
		name:  "ExactlyOnce",
		keys:  []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.OffsetFetch},
		least: map[kmsg.Key]int16{kmsg.InitProducerID: initWithFormerEpoch, kmsg.OffsetFetch: stableOffsets},
	}
	zstd = Feature{name: "Zstd compression", keys: []kmsg.Key{kmsg.Produce}, least: map[kmsg.Key]int16{kmsg.Produce: produceWithZstd}}
)

// Require names all that a broker lacks for the features, in an error that matches cluster.ErrUnsupported.
// Each request is checked as it is made too, since the brokers of a cluster can differ.
func (c *Client) Require(ctx context.Context, features ...Feature) error {
	ask := viaSarama(kmsg.ApiVersions, func(b broker) (*offer, error) { return b.offer, nil })
	var offered *offer
	var addr string
	err := c.retry(ctx, "asking what the brokers support", func() (err error) {
		addr = c.addresses()[0]
		offered, err = c.lookup(ctx, addr, ask)
		return err
	})
	if err != nil {
		return err
	}
	var missing []error
	for _, feature := range features {
		for _, key := range feature.keys {
			wanted := spoken[key]
			wanted.least = max(wanted.least, feature.least[key])
			if _, err := offered.choose(key, wanted); err != nil {
				missing = append(missing, fmt.Errorf("for %s, broker %s: %w", feature.name, addr, err))
			}
		}
	}
	return errors.Join(missing...)
}
