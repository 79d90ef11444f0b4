// Package letters sorts a topic's dead letters by cause, and sends them back to be processed again.
package letters

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Cause is the letters that failed in one operator, from one topic, with errors that differ only in their particulars.
// Its JSON is what "freshet dead-letters -json" prints, so it may only gain members.
type Cause struct {
	ID string `json:"id"`
	// Topic is empty for results that an operator had held.
	Topic    string `json:"topic"`
	Operator string `json:"operator"`
	// Message, Partition and Offset are those of one letter, in the dead-letter topic.
	Message   string `json:"message"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Waiting counts those that have not been Replayed.
	Waiting  int64 `json:"waiting"`
	Replayed int64 `json:"replayed"`
	// First and Last are the least and greatest of their event times.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// particulars are quoted text, and words with a digit in them.
var particulars = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|[\pL\d_.@-]*[\d@][\pL\d_.@-]*`)

// CauseID is the same in every run, so that one can name what another has listed.
func CauseID(l *policy.Letter) string {
	const longest = 200
	message := particulars.ReplaceAllLiteralString(l.Message[:min(len(l.Message), longest)], "#")
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{l.Source.Topic, l.Operator, l.Exception, message})))
}

// Causes gathers letters. The zero value is ready.
type Causes struct {
	byID map[string]*Cause
	// Unlisted counts the waiting letters of causes beyond mostCauses.
	Unlisted int64
}

// mostCauses bounds the memory that errors take which are all worded differently.
const mostCauses = 10_000

// Add counts the letter at a partition and offset of the dead-letter topic.
func (cs *Causes) Add(l *policy.Letter, partition int32, raw *wire.Record, replayed bool) {
	id, at := CauseID(l), timing.Time(min(max(l.Original.Time, 0), timing.Latest))
	c := cs.byID[id]
	switch {
	case c != nil:
	case len(cs.byID) == mostCauses:
		if !replayed {
			cs.Unlisted++
		}
		return
	default:
		if cs.byID == nil {
			cs.byID = map[string]*Cause{}
		}
		c = &Cause{ID: id, Topic: l.Source.Topic, Operator: l.Operator, Message: l.Message, Partition: partition, Offset: raw.Offset, First: at, Last: at}
		cs.byID[id] = c
	}
	if at.Before(c.First) {
		c.First = at
	}
	if at.After(c.Last) {
		c.Last = at
	}
	if replayed {
		c.Replayed++
	} else {
		c.Waiting++
	}
}

// Sorted returns the causes with the most waiting letters first.
func (cs *Causes) Sorted() []*Cause {
	return slices.SortedFunc(maps.Values(cs.byID), func(a, b *Cause) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(b.Replayed, a.Replayed), cmp.Compare(a.ID, b.ID))
	})
}

// Identity is the same for the letters of one input record, as two applications or an at-least-once one can each write several.
type Identity [16]byte

// IdentityOf reports false for a held result, which has none.
func IdentityOf(l *policy.Letter) (id Identity, ok bool) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%v %d %q %q", l.Source, l.Original.Time, l.Original.Key, l.Original.Value))
	return Identity(sum[:]), l.Source.Topic != ""
}
