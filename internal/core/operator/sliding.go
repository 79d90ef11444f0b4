package operator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/serde"
)

// slider aggregates over sliding windows. It keeps the records as well as the
// windows, so that a window which a late record brings into being is exact.
type slider struct {
	*windowed
	// records holds each record's arrival number, the number of its input, and its value.
	records  *cache.Timeline
	arrivals *int64
	// contexts and values have one for each input, as a schema registry allows a topic one type of value.
	contexts []serde.Context
	values   []any
	// encoded is the slot of a record on its way into records.
	encoded string
	// The rest is memory that each record uses again.
	nearby          []savedRecord
	defined, starts []int64
	scratch         []byte
}

const savedHeader = 8 + 8

type savedRecord struct {
	time int64
	data string
}

func (r savedRecord) arrival() int64 { return storage.ReadTime(r.data) }
func (r savedRecord) input() int64   { return storage.ReadTime(r.data[8:]) }

func (w *windowed) slide() error {
	records, err := w.op.openTimeline(w.Records, rawBytes())
	if err != nil {
		return err
	}
	s := &slider{windowed: w, records: records, arrivals: w.op.counter(w.Store.Name+"/arrivals", 0)}
	if *s.arrivals == 0 && w.store.Earliest() != timing.Never && records.Earliest() == timing.Never {
		return fmt.Errorf("store %q has sliding windows without their records: %w", w.Store.Name, storage.ErrForeign)
	}
	for number, in := range w.Inputs {
		topic := ChangelogTopic(w.op.Application, w.Records.Name)
		if number > 0 {
			topic += "-" + strconv.Itoa(number)
		}
		s.contexts = append(s.contexts, serde.Context{Topic: topic})
		s.values = append(s.values, in.Values.New())
	}
	w.op.Prefetcher = &cache.Rosters{w.store, records}
	w.aggregator.onRecord(s.add)
	return nil
}

func (s *slider) add(in *input, rec *codec.Record) error {
	key, err := s.observe(rec)
	if err != nil {
		return err
	}
	size, closed := s.windows.Size, s.closedFor(key)
	if rec.Time+size <= closed {
		return s.finish(in, rec, false)
	}
	nearby, err := s.neighbours(key, rec.Time)
	if err != nil {
		return err
	}
	starts, existing := s.changedStarts(nearby, rec.Time)
	saved, err := s.save(in, key, rec)
	if err != nil {
		return err
	}
	nearby = append(nearby, saved)
	s.nearby = nearby
	slices.SortFunc(nearby, func(a, b savedRecord) int { return cmp.Compare(a.arrival(), b.arrival()) })
	taken := false
	for i, start := range starts {
		if err := s.nextWindow(); err != nil {
			return err
		}
		switch {
		case start+size <= closed || s.isPartial(start):
			continue
		case i < existing:
			err = s.addTo(in, rec, start, start+size)
		default:
			err = s.create(rec, key, start, nearby)
		}
		if err != nil {
			return err
		}
		taken = taken || start <= rec.Time
	}
	// An open window starts after closed-size, and the record before it defines it.
	if err := s.records.Expire(s.closed()-size, size/4); err != nil {
		return err
	}
	if !taken && s.isPartial(max(0, rec.Time-size)) {
		return s.finishPartial()
	}
	return s.finish(in, rec, taken)
}

// neighbours returns, in time order, the records that can share or define a window with one at time.
func (s *slider) neighbours(key []byte, time int64) (found []savedRecord, err error) {
	found = s.nearby[:0]
	for e, err := range s.records.OfKey(key, time-s.windows.Size-1, time+s.windows.Size+1, false) {
		if err != nil {
			return nil, err
		}
		saved := savedRecord{e.Time, bytesIn(e)}
		if len(saved.data) < savedHeader || uint64(saved.input()) >= uint64(len(s.Inputs)) {
			return nil, &storage.UnreadableError{Store: s.Records.Name, Err: errors.New("a record is of an input that the aggregation no longer has")}
		}
		found = append(found, saved)
	}
	return found, nil
}

func (s *slider) save(in *input, key []byte, rec *codec.Record) (savedRecord, error) {
	s.op.Journal.Set(s.arrivals, *s.arrivals+1)
	header := storage.AppendTime(storage.AppendTime(s.scratch[:0], *s.arrivals), int64(in.number))
	s.op.Turn.Answer()
	data, err := in.Serde.Append(&s.contexts[in.number], header, rec.Value)
	if err != nil {
		return savedRecord{}, fmt.Errorf("encoding the value: %w", err)
	}
	s.scratch, s.encoded = data, string(data)
	return savedRecord{rec.Time, s.encoded}, s.records.Append(key, rec.Time, &s.encoded)
}

// create makes a new window from those of some records that are inside it, in the order they came.
func (s *slider) create(rec *codec.Record, key []byte, start int64, records []savedRecord) error {
	a, end := s.aggregator, start+s.windows.Size
	a.draft.begun = false
	newest := int64(0)
	for _, saved := range records {
		if saved.time < start || saved.time > end {
			continue
		}
		if err := s.nextWindow(); err != nil {
			return err
		}
		if !a.draft.begun {
			a.start(rec.Key)
			newest = 0
		}
		in := a.inputs[saved.input()]
		ctx, value := &s.contexts[in.number], s.values[in.number]
		s.op.Turn.Answer()
		if err := in.Serde.Decode(ctx, []byte(saved.data[savedHeader:]), value); err != nil {
			return &storage.UnreadableError{Store: ctx.Topic, Err: err}
		}
		a.add(in, rec.Key, value)
		newest = max(newest, saved.time)
	}
	e, err := s.store.Find(key, start, 0)
	if err != nil {
		return err
	}
	return s.replace(rec, start, end, e, a.result(), resultTime(e, newest))
}

// changedStarts returns the starts of the windows that a record at t changes, in the order that
// Kafka Streams emits them: so many that exist, newest first, and then those that it adds.
//
// Each record defines the window that ends at it and, once another record falls
// inside that, the window that starts just after it.
func (s *slider) changedStarts(neighbours []savedRecord, t int64) (starts []int64, existing int) {
	span, defined := s.windows.Size, s.defined[:0]
	previous, following := int64(timing.Unknown), int64(timing.Never)
	for i, r := range neighbours {
		defined = append(defined, max(0, r.time-span))
		if i+1 < len(neighbours) && neighbours[i+1].time != r.time && neighbours[i+1].time <= r.time+1+span {
			defined = append(defined, r.time+1)
		}
		if r.time < t {
			previous = r.time
		} else if r.time > t {
			following = min(following, r.time)
		}
	}
	slices.Sort(defined)
	defined, starts = slices.Compact(defined), s.starts[:0]
	for _, start := range slices.Backward(defined) {
		if start <= t && t <= start+span {
			starts = append(starts, start)
		}
	}
	existing = len(starts)

	add := func(start int64, wanted bool) {
		if _, exists := slices.BinarySearch(defined, start); wanted && !exists && !slices.Contains(starts[existing:], start) {
			starts = append(starts, start)
		}
	}
	add(previous+1, previous != timing.Unknown)
	add(t-span, t >= span)
	add(t+1, following <= t+1+span)
	add(0, t < span)
	s.defined, s.starts = defined, starts
	return starts, existing
}
