//go:build kafka

package interop

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/window"
)

const (
	sensors = 24
	grace   = 10 * time.Second
)

type reading = record.Record[string, int64]

var (
	text, long  = serde.String(), serde.Int64()
	minute      = window.Tumbling(time.Minute).Grace(grace)
	minuteKeys  = serde.TimeWindowed(text, minute)
	sessionKeys = serde.SessionWindowed(text)

	// origin is recent, since the broker expires Kafka Streams' window changelogs by event time.
	origin = time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
)

func sum(a, b int64) int64 { return a + b }

func sensor(n int) string { return fmt.Sprint("capteur-é-", n) }
func site(n int) string   { return fmt.Sprint("site-", n%5) }

// readings returns two a second between two offsets from the origin, out of order
// within the grace. Times are whole seconds, so that many fall on a boundary.
func readings(from, to time.Duration) (records []reading) {
	random := rand.New(rand.NewPCG(uint64(from), uint64(to)))
	for at := from; at < to; at += time.Second / 2 {
		delay := time.Duration(random.Int64N(int64(grace)))
		records = append(records, reading{
			Key: sensor(random.IntN(sensors)), Value: random.Int64N(1000), Time: origin.Add(at - delay).Truncate(time.Second),
		})
	}
	return records
}

func (r *rig) writeReadings(records []reading) {
	r.Helper()
	r.check(r.client.Topic(r.prefix+"readings", text, long).Write(r.ctx, records...))
}

// writeSites gives each sensor its site, earlier than any reading.
func (r *rig) writeSites() {
	r.Helper()
	var rows []record.Record[string, string]
	for n := range sensors {
		rows = append(rows, record.Record[string, string]{Key: sensor(n), Value: site(n), Time: origin.Add(-time.Hour)})
	}
	r.check(r.client.Topic(r.prefix+"sites", text, text).Write(r.ctx, rows...))
}
