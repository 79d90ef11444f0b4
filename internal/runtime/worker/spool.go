package worker

import (
	"encoding/binary"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// largestSpool is far more than a transaction can send in its timeout. It keeps a loop without end from filling the disk.
const largestSpool = 8 << 30

// usualChunk is a little more than an outbox holds when it overflows.
const usualChunk = 5 << 20

var errSpoolFull = fmt.Errorf("its output has passed %d GiB, and must fit in one transaction: make less from each record", largestSpool>>30)

// spool keeps, in a file, the output of a step that is too large for memory. It cannot
// go to Kafka yet, as the step may still fail. The file does not outlive the process.
type spool struct {
	file *os.File
	// partitions numbers those that the records are for.
	partitions []wire.TopicPartition
	numbers    map[wire.TopicPartition]int64
	chunks     []chunk
	records    int64
	buffer     []byte
}

// chunk is a stretch of the file. A rollback can leave it with more records than count.
type chunk struct {
	start, length, count int64
}

func newSpool(dir string) (*spool, error) {
	file, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // where an open file cannot be removed, close does it
	return &spool{file: file, numbers: map[wire.TopicPartition]int64{}, buffer: make([]byte, 0, usualChunk)}, nil
}

func (s *spool) close() {
	_ = s.file.Close() // nothing in it is needed any more
	_ = os.Remove(s.file.Name())
}

// truncate keeps the first records.
func (s *spool) truncate(records int64) {
	for s.records > records {
		last := &s.chunks[len(s.chunks)-1]
		dropped := min(last.count, s.records-records)
		last.count -= dropped
		s.records -= dropped
		if last.count == 0 {
			s.chunks = s.chunks[:len(s.chunks)-1]
		}
	}
}

// add appends records as one chunk.
func (s *spool) add(records iter.Seq2[wire.TopicPartition, *wire.Record]) error {
	var added chunk
	if len(s.chunks) > 0 {
		last := s.chunks[len(s.chunks)-1]
		added.start = last.start + last.length
	}
	s.buffer = s.buffer[:0]
	for tp, rec := range records {
		s.buffer = appendRecord(binary.AppendVarint(s.buffer, s.numberOf(tp)), rec)
		added.count++
	}
	added.length = int64(len(s.buffer))
	if added.start+added.length > largestSpool {
		return errSpoolFull
	}
	s.chunks = append(s.chunks, added)
	s.records += added.count
	_, err := s.file.WriteAt(s.buffer, added.start)
	return err
}

func (s *spool) numberOf(tp wire.TopicPartition) int64 {
	number, known := s.numbers[tp]
	if !known {
		number = int64(len(s.partitions))
		s.numbers[tp] = number
		s.partitions = append(s.partitions, tp)
	}
	return number
}

// drain calls send with each chunk's batches, which are valid until it returns.
func (s *spool) drain(send func([]wire.Batch) error) error {
	batches := make([]wire.Batch, len(s.partitions))
	for _, c := range s.chunks {
		for i, tp := range s.partitions {
			batches[i] = wire.Batch{TopicPartition: tp, Records: batches[i].Records[:0]}
		}
		s.buffer = slices.Grow(s.buffer[:0], int(c.length))[:c.length]
		if _, err := s.file.ReadAt(s.buffer, c.start); err != nil {
			return fmt.Errorf("reading spilled output: %w", err)
		}
		unread := spooled(s.buffer)
		for range c.count {
			batch := &batches[unread.number()]
			batch.Records = append(batch.Records, unread.record())
		}
		if err := send(batches); err != nil {
			return err
		}
	}
	return nil
}

func appendRecord(dst []byte, rec *wire.Record) []byte {
	dst = binary.AppendVarint(dst, rec.Time)
	dst = appendBytes(appendBytes(dst, rec.Key), rec.Value)
	dst = binary.AppendVarint(dst, int64(len(rec.Headers)))
	for _, h := range rec.Headers {
		dst = appendBytes(appendBytes(dst, []byte(h.Key)), h.Value)
	}
	return dst
}

func appendBytes(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// spooled is what is left to read of a chunk.
type spooled []byte

func (s *spooled) number() int64 {
	number, length := binary.Varint(*s)
	*s = (*s)[length:]
	return number
}

func (s *spooled) bytes() []byte {
	length := s.number()
	if length < 0 {
		return nil
	}
	data := (*s)[:length:length]
	*s = (*s)[length:]
	return data
}

func (s *spooled) record() wire.Record {
	rec := wire.Record{Time: s.number(), Key: s.bytes(), Value: s.bytes()}
	for range s.number() {
		rec.Headers = append(rec.Headers, record.Header{Key: string(s.bytes()), Value: s.bytes()})
	}
	return rec
}
