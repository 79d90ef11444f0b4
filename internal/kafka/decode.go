package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// decodeBlock returns a block's committed data records from an offset on.
func decodeBlock(block *sarama.FetchResponseBlock, from int64) (wire.Fetched, error) {
	fetched := wire.Fetched{Next: from, Start: block.LogStartOffset, Stable: block.LastStableOffset, High: block.HighWaterMarkOffset}
	count := 0
	for _, set := range block.RecordsSet {
		if set.RecordBatch != nil {
			count += len(set.RecordBatch.Records)
		} else if set.MsgSet != nil && len(set.MsgSet.Messages) > 0 {
			return fetched, errors.New("the records are in the format of Kafka 0.10 or older, which is not supported")
		}
	}
	if count == 0 {
		return fetched, nil
	}
	fetched.Records = make([]wire.Record, 0, count)

	aborted := block.AbortedTransactions
	slices.SortFunc(aborted, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{} // by producer
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch == nil || batch.PartialTrailingRecord {
			break
		}
		for ; len(aborted) > 0 && aborted[0].FirstOffset <= batch.LastOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		switch {
		case batch.Control:
			if isAbortMarker(batch) {
				delete(aborting, batch.ProducerID)
			}
		case !batch.IsTransactional || !aborting[batch.ProducerID]:
			appendBatch(&fetched, batch, from)
		}
		fetched.Next = max(fetched.Next, batch.LastOffset()+1)
	}
	if len(fetched.Records) < count/2 {
		fetched.Records = append([]wire.Record(nil), fetched.Records...) // frees the room of the aborted
	}
	return fetched, nil
}

func isAbortMarker(batch *sarama.RecordBatch) bool {
	if len(batch.Records) == 0 {
		return false
	}
	key := batch.Records[0].Key // a version, then a type
	return len(key) >= 4 && sarama.ControlRecordType(binary.BigEndian.Uint16(key[2:])) == sarama.ControlRecordAbort
}

func appendBatch(fetched *wire.Fetched, batch *sarama.RecordBatch, from int64) {
	base := millis(batch.FirstTimestamp)
	if batch.LogAppendTime {
		base = millis(batch.MaxTimestamp)
	}
	records, size := fetched.Records, 0
	for _, in := range batch.Records {
		offset := batch.FirstOffset + in.OffsetDelta
		if offset < from {
			continue
		}
		records = records[:len(records)+1]
		out := &records[len(records)-1]
		// Clipped, so that appending to one cannot overwrite its neighbour in the response.
		out.Key, out.Value, out.Offset, out.Time = slices.Clip(in.Key), slices.Clip(in.Value), offset, base
		if !batch.LogAppendTime {
			out.Time += deltaMillis(in.TimestampDelta)
		}
		if len(in.Headers) > 0 {
			out.Headers = make(record.Headers, len(in.Headers))
			for i, h := range in.Headers {
				out.Headers[i] = record.Header{Key: string(h.Key), Value: slices.Clip(h.Value)}
			}
		}
		size += out.Size()
	}
	fetched.Records, fetched.Bytes = records, fetched.Bytes+size
}

// millis undoes sarama's reading of "no timestamp" as the zero time.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

// deltaMillis undoes sarama's multiplication by a million, even where that
// overflowed because one batch spans centuries, as with a producer that stamps
// some records in microseconds. A million is 15625<<6, and 15625 has an inverse
// modulo 1<<64.
func deltaMillis(d time.Duration) int64 {
	const inverse = 0x790fb65668c26139
	return int64(uint64(d)*inverse) >> 6
}

// afterEmptyBatch returns the offset after a block's last batch, or -1 if it has
// none. sarama drops the empty batches that compaction leaves and keeps this
// offset private; readable is false if it no longer has the field.
func afterEmptyBatch(block *sarama.FetchResponseBlock) (next int64, readable bool) {
	field := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*int64]() {
		return -1, false
	}
	if field.IsNil() {
		return -1, true
	}
	return field.Elem().Int(), true
}
