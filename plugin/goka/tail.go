package gokabridge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/IBM/sarama"
)

// fetchFunc reads one partition from an offset, as a read_committed consumer does.
type fetchFunc func(offset int64) (*sarama.FetchResponseBlock, error)

// committedEnd returns the offset after the last committed record, or oldest if
// there is none. It searches back from the stable offset in spans that double, so
// its cost follows the length of the aborted tail and not that of the log.
func committedEnd(oldest, stable int64, fetch fetchFunc) (int64, error) {
	for to, span := stable, int64(2); to > oldest; to, span = to-span, span*2 {
		last := int64(-1)
		for offset := max(to-span, oldest); offset < to; {
			block, err := fetch(offset)
			if err != nil {
				return 0, err
			}
			if block.LastStableOffset <= offset {
				return 0, fmt.Errorf("the stable offset fell from %d to %d", stable, block.LastStableOffset)
			}
			committed, next := scan(block)
			last = max(last, committed)
			// sarama drops the empty batches that compaction leaves, and does not
			// tell where they end. Only a step of one is sure to skip nothing.
			offset = max(next, offset+1)
		}
		if last >= 0 {
			return last + 1, nil
		}
	}
	return oldest, nil
}

// scan returns the offset of a response's last committed record, and the offset
// after its last whole batch. Each is -1 if there is none.
func scan(block *sarama.FetchResponseBlock) (committed, next int64) {
	committed, next = -1, -1
	ahead := slices.SortedFunc(slices.Values(block.AbortedTransactions), func(a, b *sarama.AbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for _, records := range block.RecordsSet {
		// The message format before Kafka 0.11 has no transactions.
		if old := records.MsgSet; old != nil && len(old.Messages) > 0 {
			committed = old.Messages[len(old.Messages)-1].Offset
			next = committed + 1
		}
		batch := records.RecordBatch
		if batch == nil || batch.PartialTrailingRecord || len(batch.Records) == 0 {
			continue
		}
		next = batch.LastOffset() + 1
		for ; len(ahead) > 0 && ahead[0].FirstOffset < next; ahead = ahead[1:] {
			aborting[ahead[0].ProducerID] = true
		}
		switch {
		case batch.Control:
			delete(aborting, batch.ProducerID)
		case !batch.IsTransactional || !aborting[batch.ProducerID]:
			// Compaction may have removed the record at the batch's last offset.
			committed = batch.FirstOffset + batch.Records[len(batch.Records)-1].OffsetDelta
		}
	}
	return committed, next
}
