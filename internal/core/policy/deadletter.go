package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
)

// deadLetter writes a failed record with the headers of KIP-1034.
func (h *Handler) deadLetter(topic string, outcome Outcome, letter wire.Record) error {
	to, err := h.Outbox.Topic(topic)
	if err != nil {
		return err
	}
	failure := outcome.Failure
	trace := failure.Error()
	if p, ok := errors.AsType[*PanicError](failure.Err); ok {
		trace += "\n" + p.Stack
	}
	letter.Headers = LetterHeaders(letter.Headers, failure.Err, trace, outcome.Source)
	to.Preserve(&letter)
	placer := codec.KeyPlacer{Placement: partitioner.ByMurmur2(), Spread: uint32(h.Partition)}
	partition, err := placer.Place(letter.Key, to.Partitions)
	if err != nil {
		return err
	}
	return to.Send(partition, &letter)
}

const letterPrefix = "__streams.errors."

// LetterHeaders adds those of KIP-1034 to a failed record's own. trace begins with the operator and the error.
func LetterHeaders(headers record.Headers, err error, trace string, at Source) record.Headers {
	for _, header := range [][2]string{
		{"exception", fmt.Sprintf("%T", innermost(err))},
		{"message", err.Error()},
		{"stacktrace", trace},
		{"topic", at.Topic},
		{"partition", strconv.Itoa(int(at.Partition))},
		{"offset", strconv.FormatInt(at.Offset, 10)},
	} {
		// Cut short, so that the headers do not make the letter too large to send.
		const longest = 4 << 10
		text := strings.ToValidUTF8(header[1][:min(len(header[1]), longest)], "")
		headers = headers.With(letterPrefix+header[0], []byte(text))
	}
	return headers
}

// Letter is a dead letter, taken apart.
type Letter struct {
	// Original is the record as its task read it.
	Original wire.Record
	// Source has no Topic for a result that was held.
	Source                       Source
	Operator, Exception, Message string
}

// OpenLetter reports false for a record that is no dead letter.
func OpenLetter(raw wire.Record) (Letter, bool) {
	text := func(name string) string {
		value, _ := raw.Headers.Last(letterPrefix + name)
		return string(value)
	}
	partition, partitionErr := strconv.ParseInt(text("partition"), 10, 32)
	offset, offsetErr := strconv.ParseInt(text("offset"), 10, 64)
	if partitionErr != nil || offsetErr != nil {
		return Letter{}, false
	}
	letter := Letter{Source: Source{text("topic"), int32(partition), offset}, Exception: text("exception"), Message: text("message")}
	// The trace is cut at the same length as the message, and so may lack its end.
	const enough = 32
	if operator, _, found := strings.Cut(text("stacktrace"), ": "+letter.Message[:min(len(letter.Message), enough)]); found {
		letter.Operator = operator
	}
	// A TimeHeader that comes before the letter's own headers is the original's.
	if last := raw.Headers[len(raw.Headers)-1]; last.Key == wire.TimeHeader {
		if own, err := strconv.ParseInt(string(last.Value), 10, 64); err == nil {
			raw.Time, raw.Headers = own, raw.Headers[:len(raw.Headers)-1]
		}
	}
	raw.Headers = before(raw.Headers, letterPrefix+"exception")
	if FirstSource(Source{}, raw.Headers) == letter.Source && letter.Source.Topic != "" { // otherwise such headers are the record's own
		unwrapped, _ := Unwrap(&raw)
		raw.Time, raw.Headers = unwrapped.Time, before(raw.Headers, topicHeader)
	}
	letter.Original = raw
	return letter, true
}

// before returns the headers that precede the last one with a key, or all if there is none.
func before(headers record.Headers, key string) record.Headers {
	for i, header := range slices.Backward(headers) {
		if header.Key == key {
			return headers[:i]
		}
	}
	return headers
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
