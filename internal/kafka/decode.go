package kafka

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/internal/recordbatch"
	"github.com/freshet-go/freshet/internal/wire"
)

// decodeBlock returns a block's committed data records from an offset on. It
// leaves the batches that come after limit bytes, which compression can hide.
func decodeBlock(block *kmsg.FetchResponseTopicPartition, from int64, limit int) (wire.Fetched, error) {
	fetched := wire.Fetched{Next: from, Start: block.LogStartOffset, Stable: block.LastStableOffset, High: block.HighWatermark}
	aborts := newAborts(block.AbortedTransactions)
	var committed []recordbatch.Batch
	count := 0
	for data, size := block.RecordBatches, 0; size <= limit; {
		batch, rest, whole, err := recordbatch.Cut(data)
		if err != nil {
			return fetched, err
		}
		if data = rest; !whole {
			break
		}
		if aborts.isCommittedData(&batch) && batch.LastOffset() >= from {
			committed, count, size = append(committed, batch), count+int(batch.NumRecords), size+len(batch.Records)
		}
		fetched.Next = max(fetched.Next, batch.LastOffset()+1)
	}
	if count > 0 {
		fetched.Records, fetched.Recycle = borrowRecords(count)
	}
	for i := range committed {
		if err := committed[i].AppendTo(&fetched, from); err != nil {
			return fetched, err
		}
	}
	return fetched, nil
}

// aborts follows the aborted transactions through a block's batches.
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// within holds the producers whose aborted transaction has begun.
	within map[int64]bool
}

func newAborts(list []kmsg.FetchResponseTopicPartitionAbortedTransaction) *aborts {
	slices.SortFunc(list, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &aborts{list, map[int64]bool{}}
}

// isCommittedData must be given every batch, in order.
func (a *aborts) isCommittedData(batch *recordbatch.Batch) bool {
	for ; len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.LastOffset(); a.ahead = a.ahead[1:] {
		a.within[a.ahead[0].ProducerID] = true
	}
	if batch.Control() && batch.Aborts() {
		delete(a.within, batch.ProducerID)
	}
	return !batch.Control() && (!batch.Transactional() || !a.within[batch.ProducerID])
}

// spareRecords holds slices by the power of two of their capacity. A small
// record's bytes weigh less than its place in one.
var spareRecords [bits.UintSize]sync.Pool

func borrowRecords(count int) (records []wire.Record, recycle func()) {
	class := bits.Len(uint(count - 1))
	spare, ok := spareRecords[class].Get().(*[]wire.Record)
	if !ok {
		spare = new(make([]wire.Record, 1<<class))
	}
	return (*spare)[:0], func() {
		clear((*spare)[:count])
		spareRecords[class].Put(spare)
	}
}
