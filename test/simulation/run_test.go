//go:build !quick

package simulation

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/internal/kafka/kafkatest"
	"github.com/freshet-go/freshet/serde"
)

// simulatedStart is where a synctest bubble's clock starts.
var simulatedStart = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

const outputPartitions = 2

// run is one plan being carried out.
type run struct {
	plan        plan
	composition composition
	codec       codec
	dice        dice
	dir         string
	log         *slog.Logger
	logged      kafkatest.Buffer

	cluster  *cluster
	network  *network
	fleet    *fleet
	checkers []*checker
	lastRead time.Time

	// turn keeps the layout of partitions as it is while the run's own requests use it.
	turn chan struct{}
	// partitions is the inputs' present count.
	partitions int32
	written    atomic.Bool

	// disturbed is set by the first thing that may cost a transaction, and troubled lasts until every fault has passed.
	disturbed bool
	troubled  spell
	// occurred has what the run has met.
	occurred  map[string]bool
	objection atomic.Pointer[error]
}

// codec turns the model's numbers into a topic's values, and back.
type codec struct {
	encode func(int64) []byte
	decode func([]byte) (int64, error)
}

func codecOf[V any](t valueType[V]) codec {
	return codec{
		encode: func(n int64) []byte { return must(t.serde.Append(serde.Context{}, nil, t.of(n))) },
		decode: func(data []byte) (int64, error) {
			value, err := t.serde.Decode(serde.Context{}, data)
			if err != nil {
				return 0, err
			}
			return t.number(value), nil
		},
	}
}

func codecFor(s settings) codec {
	switch s.Values {
	case flatValues:
		return codecOf(flatType.padded(s.Padding))
	case mapValues:
		return codecOf(mapType.padded(s.Padding))
	}
	return codecOf(pointerType.padded(s.Padding))
}

func newRun(p plan, dir string) *run {
	r := &run{
		plan: p, composition: compose(p, rehearsal()), codec: codecFor(p.Settings), dice: newDice(p.Seed + 1), dir: dir,
		cluster: startCluster(p.Settings.Brokers, p.Settings.Nodes), turn: make(chan struct{}, 1), partitions: p.Input.Partitions, occurred: map[string]bool{},
	}
	r.log = slog.New(slog.NewTextHandler(&r.logged, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: sinceStart}))
	r.network = newNetwork(r.cluster, p.Settings.Latency, p.Seed+2)
	r.network.watch = r.watch
	r.fleet = &fleet{run: r}
	for topic := range r.composition.sources {
		must(0, r.cluster.CreateTopic(topic, r.partitions, nil))
	}
	for _, want := range r.composition.sinks {
		r.checkers = append(r.checkers, newChecker(want, r.codec.decode))
		for _, topic := range want.topics {
			must(0, r.cluster.CreateTopic(topic, outputPartitions, nil))
		}
	}
	return r
}

func sinceStart(_ []string, a slog.Attr) slog.Attr {
	switch a.Key {
	case slog.TimeKey:
		return slog.Duration("at", a.Value.Time().Sub(simulatedStart).Round(time.Millisecond))
	case "application":
		return slog.Attr{}
	}
	return a
}

// object fails the run. The first objection is its verdict.
func (r *run) object(err error) {
	if err != nil && r.objection.CompareAndSwap(nil, &err) {
		r.log.Error(err.Error())
	}
}

func (r *run) failure() error {
	if err := r.objection.Load(); err != nil {
		return *err
	}
	return nil
}

func (r *run) watch(l *link, request frame) {
	l.uncommitted.onRequest(request)
	r.object(l.bounds.check(r.cluster, request))
}

func (r *run) exclusively(do func()) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	do()
}

// play carries the plan out, and leaves nothing running.
func (r *run) play() {
	var writer sync.WaitGroup
	defer r.close(&writer)
	if r.composition.err != nil {
		r.object(fmt.Errorf("%w: the topology is refused: %w", errProgress, r.composition.err))
		return
	}
	unwritten := r.writeDue(inWritingOrder(r.composition.inputs), -1)
	writer.Go(func() { r.feed(unwritten) })
	for range r.plan.Settings.Instances {
		r.fleet.add()
	}
	for _, f := range r.plan.History {
		r.pause(time.Until(simulatedStart.Add(f.At)))
		if r.failure() != nil {
			return
		}
		r.log.Info(f.String())
		if r.inject(f) {
			r.occurred[string(f.Kind)] = true
		}
	}
	r.pause(r.troubled.left())
	r.finish()
}

// finish waits for all results, stops the application, and makes sure that no more have come.
func (r *run) finish() {
	r.await("all input to be committed", func() bool { return r.written.Load() && r.unread() == "" })
	r.settle()
	// A table may have passed through its final rows by chance while a processor waits for the wall clock, which a bounded run does not.
	uses := func(operator string) bool { return slices.Contains(r.composition.used, operator) }
	for range r.plan.Steps {
		if r.outstanding() != "" && (uses("wall-time timers") || uses("wall-time punctuation")) {
			r.fleet.resume()
			r.settle()
		}
	}
	if missing := r.outstanding(); missing != "" {
		r.object(fmt.Errorf("%w: after the end, %s", errSafety, missing))
	}
}

func (r *run) settle() {
	if r.plan.Settings.ClosesWhenIdle {
		r.await("all results", func() bool { return r.outstanding() == "" })
	}
	r.stopAll()
	// A table may have passed through its final rows by chance, and a bounded run takes in whatever is still on its way.
	r.await("a bounded run to end", r.runToEnd())
	r.await("open transactions to end", func() bool { return !r.hasOpenTransaction() })
	r.readOutput()
}

// runToEnd returns a function that starts bounded runs until one succeeds.
func (r *run) runToEnd() func() bool {
	s := r.fleet.seats[0]
	var p *process
	return func() bool {
		switch {
		case p == nil:
			p = r.fleet.launch(s, func(ctx context.Context, app *engine.App) error {
				return app.RunToEnd(ctx, engine.End{CloseWindows: !r.plan.Settings.ClosesWhenIdle})
			})
			r.fleet.bounded = p
		case !p.hasEnded():
		case p.err == nil:
			return true
		default:
			r.judge(p)
			p = nil
		}
		return false
	}
}

func (r *run) stopAll() {
	r.fleet.paused = true
	for _, s := range r.fleet.seats {
		r.fleet.stop(s, 0)
	}
	r.await("the instances to stop", r.fleet.isEmpty)
	r.network.deliverAll()
}

func (r *run) close(writer *sync.WaitGroup) {
	for _, s := range r.fleet.seats {
		if s.process != nil {
			r.fleet.crash(s, 0, false)
		}
	}
	if p := r.fleet.bounded; p != nil {
		p.cancel()
	}
	writer.Wait()
	r.cluster.Close()
}

// tick is how often the run looks at the application.
const tick = 100 * time.Millisecond

// pause lets time pass, with the fleet tended and the output checked.
func (r *run) pause(length time.Duration) {
	for end := time.Now().Add(length); r.failure() == nil; time.Sleep(min(tick, time.Until(end))) {
		r.cluster.group.expire()
		r.fleet.tend()
		for _, s := range r.fleet.running() {
			r.judgeRunning(s.process)
		}
		if p := r.fleet.bounded; p != nil {
			r.judgeRunning(p)
		}
		if time.Since(r.lastRead) >= 5*tick {
			r.readOutput()
		}
		if !time.Now().Before(end) {
			return
		}
	}
}

// await objects if something does not happen within the time that the work can take, once the faults have passed.
func (r *run) await(what string, done func() bool) {
	const recovery = time.Minute
	waits := r.plan.idleTimeout() * time.Duration(len(r.plan.Steps))
	bound := r.troubled.left() + recovery + waits + 4*r.composition.work
	for deadline := time.Now().Add(bound); r.failure() == nil && !done(); r.pause(tick) {
		if time.Now().After(deadline) {
			r.object(fmt.Errorf("%w: waited %v for %s: %s %s", errProgress, bound, what, r.unread(), r.outstanding()))
		}
	}
}

func (r *run) readOutput() {
	r.lastRead = time.Now()
	r.exclusively(func() {
		// Dead letters come last, as a wrong one is mostly the effect of a wrong result.
		for _, c := range slices.Backward(r.checkers) {
			r.object(c.read(r.cluster))
		}
	})
}

func (r *run) outstanding() string {
	for _, c := range r.checkers {
		if missing := c.outstanding(); missing != "" {
			return missing
		}
	}
	return ""
}

// unread names an input whose records have not all been committed, or is "".
func (r *run) unread() string {
	for _, topic := range slices.Sorted(maps.Keys(r.composition.sources)) {
		if count := r.cluster.unread(application, topic); count > 0 && r.composition.sources[topic] {
			return fmt.Sprintf("%s has %d records unread.", topic, count)
		}
	}
	return ""
}

func (r *run) hasOpenTransaction() bool {
	for _, c := range r.checkers {
		for _, topic := range c.topics {
			for _, p := range r.cluster.PartitionInfos(topic) {
				if p.LastStableOffset < p.HighWatermark {
					return true
				}
			}
		}
	}
	return false
}

func (r *run) feed(inputs []input) {
	for len(inputs) > 0 {
		time.Sleep(time.Until(simulatedStart.Add(inputs[0].at)))
		r.exclusively(func() { inputs = r.writeDue(inputs, inputs[0].at) })
	}
	r.written.Store(true)
}

// writeDue writes the records of one moment, and returns the rest.
func (r *run) writeDue(inputs []input, at time.Duration) []input {
	batches := map[partitionID][]kmsg.Record{}
	for ; len(inputs) > 0 && inputs[0].at == at; inputs = inputs[1:] {
		in := inputs[0]
		if r.cluster.TopicInfo(in.topic) == nil {
			must(0, r.cluster.CreateTopic(in.topic, r.partitions, nil))
		}
		rec := kmsg.Record{
			Key: []byte(in.Key), Value: r.codec.encode(in.Value), TimestampDelta64: in.Time,
			Headers: []kmsg.Header{{Key: timeHeader, Value: strconv.AppendInt(nil, in.Time, 10)}},
		}
		if in.tombstone {
			rec.Value = nil
		} else if in.undecodable {
			rec.Value = bytes.Repeat([]byte{0xff}, 3)
		}
		id := partitionID{in.topic, place(in.Key, r.cluster.partitions(in.topic))}
		batches[id] = append(batches[id], rec)
	}
	const mostInBatch = 25
	for id, records := range batches {
		for batch := range slices.Chunk(records, mostInBatch) {
			r.cluster.produce(id.topic, id.partition, batch)
		}
	}
	return inputs
}
