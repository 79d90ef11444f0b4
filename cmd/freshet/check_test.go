package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/topic"
	"github.com/freshet-go/freshet/window"
)

var text, long = serde.String(), serde.Int64()

func (r *rig) typed() *topic.Client {
	client, err := topic.Connect(r.ctx, topic.Config{Brokers: r.brokers})
	r.check(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) place(name string, placement partitioner.Placement, keys int) string {
	r.Helper()
	records := []record.Record[string, int64]{{NoKey: true}}
	for i := range keys {
		records = append(records, record.Record[string, int64]{Key: fmt.Sprint("sensor-", i)})
	}
	r.check(r.typed().Topic(name, text, long).WithStreamPartitioner(partitioner.Keyed[int64](text, placement)).Write(r.ctx, records...))
	return name
}

func TestCheckAnswersWithItsStatus(t *testing.T) {
	r := newRig(t)
	java, sarama := r.place(r.newTopic(3), partitioner.ByMurmur2(), 50), r.place(r.newTopic(3), partitioner.ByFNV1a(), 50)
	few, windows := r.place(r.newTopic(3), partitioner.ByMurmur2(), 2), r.newTopic(3)
	var results []record.Record[window.Key[string], int64]
	for i := range 90 {
		results = append(results, record.Record[window.Key[string], int64]{Key: window.Key[string]{Key: fmt.Sprint(i % 30), Start: time.Unix(int64(60*i), 0)}})
	}
	r.check(r.typed().Topic(windows, serde.TimeWindowed(text, window.Tumbling(time.Minute)), long).Write(r.ctx, results...))

	mentions(t, r.freshet(0, "check", java, windows), "Co-partitioned", "without its time window")
	mentions(t, r.freshet(exitNotCopartitioned, "check", java, sarama), "FNV-1a (sarama, goka)", "Fix: "+sarama+": add .WithPlacement(partitioner.ByFNV1a())")
	mentions(t, r.freshet(exitCannotTell, "check", java, few), "ambiguous: too few keys")
	mentions(t, r.freshet(exitFailed, "check", java, java+"-typo"), "does not exist")
}

func TestCheckSeesAProducerThatCameLate(t *testing.T) {
	r := newRig(t)
	name := r.place(r.newTopic(3), partitioner.ByMurmur2(), 900)
	r.place(name, partitioner.ByCRC32(), 150)
	mentions(t, r.freshet(exitNotCopartitioned, "check", name, "-sample", "80"), "mixed: ", "murmur2 fits", "CRC32 fits")
}
