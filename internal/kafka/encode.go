package kafka

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshet-go/freshet/internal/wire"
)

// latestTime is the last timestamp that sarama, which counts nanoseconds, can encode.
const latestTime = math.MaxInt64/int64(time.Millisecond) - 1

// sealedBatch is a record batch that stays the same through retries.
type sealedBatch struct {
	sarama.RecordBatch
	size    int
	records []sarama.Record
}

var sealedBatches = sync.Pool{New: func() any { return new(sealedBatch) }}

// sealBatch takes records from the front of runs: at least one, and up to limit bytes.
func sealBatch(runs *[][]wire.Record, limit int) (*sealedBatch, error) {
	b := sealedBatches.Get().(*sealedBatch)
	first := max((*runs)[0][0].Time, 0)
	latest, records := first, b.records
	for full := false; !full && len(*runs) > 0; {
		run := (*runs)[0]
		for ; len(run) > 0; run = run[1:] {
			in := &run[0]
			size := in.Size()
			if full = len(records) > 0 && b.size+size > limit; full {
				break
			}
			if in.Time < -1 || in.Time > latestTime {
				return nil, fmt.Errorf("timestamp %d is not between the years 1970 and 2262", in.Time)
			}
			b.size, latest = b.size+size, max(latest, in.Time)
			records = append(records, sarama.Record{
				Key: in.Key, Value: in.Value, Headers: encodeHeaders(in),
				OffsetDelta: int64(len(records)), TimestampDelta: time.Duration(in.Time-first) * time.Millisecond,
			})
		}
		if (*runs)[0] = run; !full {
			(*runs)[0] = nil
			*runs = (*runs)[1:]
		}
	}
	b.records = records
	for i := range records {
		b.Records = append(b.Records, &records[i])
	}
	b.Version, b.PartitionLeaderEpoch, b.LastOffsetDelta = 2, -1, int32(len(records)-1)
	b.FirstTimestamp, b.MaxTimestamp = time.UnixMilli(first), time.UnixMilli(latest)
	return b, nil
}

func encodeHeaders(in *wire.Record) []*sarama.RecordHeader {
	if len(in.Headers) == 0 {
		return nil
	}
	headers := make([]*sarama.RecordHeader, len(in.Headers))
	for i, h := range in.Headers {
		headers[i] = &sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value}
	}
	return headers
}

func (b *sealedBatch) release() {
	clear(b.records)
	*b = sealedBatch{RecordBatch: sarama.RecordBatch{Records: b.Records[:0]}, records: b.records[:0]}
	sealedBatches.Put(b)
}
