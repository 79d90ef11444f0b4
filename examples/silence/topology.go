package main

import (
	"errors"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
)

// patience is how long a sensor may say nothing. Its alarm comes within twice that.
const patience = time.Second

// Status is what is known of a sensor. It goes out whenever Silent changes.
type Status struct {
	Heard  time.Time `json:"heard"`
	Silent bool      `json:"silent"`
}

var statuses = processor.NewKeyValueStore("statuses", serde.String(), serde.JSON[Status]())

func newTopology(prefix string) (*stream.Topology, error) {
	b := stream.NewBuilder()
	b.Stream(prefix+"readings", consumed.With(serde.String(), serde.Float64())).
		Process("watch", watch, statuses).
		To(prefix+"alarms", produced.With(serde.String(), serde.JSON[Status]()))
	return b.Build()
}

// watch follows the wall clock, as stream time stops when a partition's last sensor does.
func watch(c *processor.Context[string, Status]) (processor.Func[string, float64], error) {
	store := statuses.Open(c)
	announce := func(sensor string, s Status) error {
		return errors.Join(store.Put(sensor, s), c.Forward(record.Record[string, Status]{Key: sensor, Value: s}))
	}

	// The first call comes one interval after the task opens, which gives a
	// restarted task that long to read what the sensors sent meanwhile.
	c.Schedule(patience, processor.WallTime, func(now time.Time) error {
		for entry, err := range store.All(processor.Ascending) {
			if err == nil && !entry.Value.Silent && now.Sub(entry.Value.Heard) >= patience {
				err = announce(entry.Key, Status{Heard: entry.Value.Heard, Silent: true})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})

	return func(r record.Record[string, float64]) error {
		if r.NoKey {
			return nil
		}
		if r.NoValue { // The sensor was taken out of service.
			return store.Delete(r.Key)
		}
		before, _, err := store.Get(r.Key)
		if err != nil {
			return err
		}
		if before.Silent {
			return announce(r.Key, Status{Heard: c.WallTime()})
		}
		return store.Put(r.Key, Status{Heard: c.WallTime()})
	}, nil
}
