//go:build !quick

package simulation

import (
	"fmt"
	"strings"
	"time"

	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/test/simulation/model"
)

// The error policies.
const (
	failPolicy       = "Fail"
	skipPolicy       = "Skip"
	deadLetterPolicy = "DeadLetter"
	retryPolicy      = "Retry"
)

const deadLetters = "dead-letters"

var retryDelays = processor.FixedDelays(2, 200*time.Millisecond)

// mostEvents keeps a chain of joins and fan-outs from making a run slow.
const mostEvents = 2500

// flow is a stream, with the events that the model expects in it and what is certain about their arrival.
// An operator is added only where that leaves one right result, however the run is timed.
type flow[V any] struct {
	stream.Stream[string, V]
	events []model.Event
	facts
}

type facts struct {
	// ordered is whether each key's events come in the model's order, and direct whether each partition's do.
	ordered, direct bool
	// lag is how far an event can be behind an operator's clock, and keyLag how far behind its own key's events.
	lag, keyLag int64
	// untimed events can be any distance behind.
	untimed bool
	// rekeyed ones are not on their key's partition, and odd ones are on another number of partitions than the inputs have.
	rekeyed, odd bool
	// early is whether a concurrent mapping may follow, and fresh whether no buffer or repartition has been passed.
	early, fresh bool
	// released events have been held back in their task.
	released bool
	// sorted events have been put in order of time, which holds only until they move or meet others.
	sorted bool
	// reads has a bit for each step whose input topic the events' task reads them from.
	reads uint64
	// ofTable events are a table's updates, which are never retried.
	ofTable bool
	// fanOut is the most events that one step of a task can lead to.
	fanOut int
}

// table is a table, with the rows that it must end with. Its updates on the way can depend on timing.
type table[V any] struct {
	stream.Table[string, V]
	rows model.Rows
	odd  bool
}

// node is what a step has made: a flow, a table, or both if the table's updates are certain.
type node[V any] struct {
	flow  *flow[V]
	table *table[V]
}

// composition is a plan's topology, with all that must go in and come out.
type composition struct {
	topology *stream.Topology
	err      error
	inputs   []input
	// sources has each input topic. Those that may be given more partitions are true.
	sources map[string]bool
	sinks   []*expectation
	// story describes each step that was taken, and used names its operators.
	story, used []string
	// taken has the ids of those steps.
	taken []int
	// work is the time that slow callbacks and forced commits take, and longestStep the most of the callbacks' in one step.
	work, longestStep time.Duration
	// workAhead is what they may take on later records while one waits for its concurrent calls: a step for each call after its first.
	workAhead time.Duration
	// fanOut is the greatest of any flow's.
	fanOut int
	// refusable is whether the edit may be refused.
	refusable bool
	// addsRepartition is whether the edit adds one.
	addsRepartition bool
}

// composer builds a topology and its model side by side.
type composer[V any] struct {
	composition
	valueType[V]
	plan    plan
	host    *host
	builder *stream.Builder
	nodes   map[int]node[V]
	// last is run once all steps are in.
	last []func()
	// releasedWork is what slow callbacks take on released events, and rejoins whether any such meet another branch of their input.
	releasedWork time.Duration
	rejoins      bool

	// The rest is of the present step.
	dice
	step  step
	notes []string
}

// compose builds the topology for one process.
func compose(p plan, h *host) composition {
	switch p.Settings.Values {
	case flatValues:
		return composeOf(p, h, flatType)
	case mapValues:
		return composeOf(p, h, mapType)
	}
	return composeOf(p, h, pointerType)
}

func composeOf[V any](p plan, h *host, values valueType[V]) composition {
	c := &composer[V]{valueType: values, plan: p, host: h, builder: stream.NewBuilder(), nodes: map[int]node[V]{}}
	c.serde = hostedSerde(h, values.padded(p.Settings.Padding).serde)
	c.sources = map[string]bool{}
	c.setPolicy()
	for _, s := range p.Steps {
		c.take(s)
	}
	if c.rejoins { // all that one record releases is then part of its step
		c.longestStep += c.releasedWork
	}
	c.addSinks()
	for _, add := range c.last {
		add()
	}
	c.topology, c.err = c.builder.Build()
	return c.composition
}

func (c *composer[V]) setPolicy() {
	policy := c.plan.Settings.Policy
	if policy == failPolicy && c.host.release.skips {
		policy = skipPolicy
	}
	c.builder.SetErrorPolicy(map[string]processor.ErrorPolicy{
		failPolicy:       processor.Fail(),
		skipPolicy:       processor.Skip(),
		deadLetterPolicy: processor.DeadLetter(deadLetters),
		retryPolicy:      processor.Retry(retryDelays, processor.DeadLetter(deadLetters)),
	}[policy])
	c.sinks = append(c.sinks, &expectation{topics: []string{deadLetters}, kind: lettersSink})
}

// fails notes that a record is left to the error policy for good.
func (c *composer[V]) fails(e model.Event) {
	if policy := c.plan.Settings.Policy; policy == deadLetterPolicy || policy == retryPolicy {
		c.sinks[0].events = append(c.sinks[0].events, model.Event{Key: e.Key, Time: e.Time})
	}
}

// take adds a step, unless its operator does not fit there. Later steps then get its input in its place.
func (c *composer[V]) take(s step) {
	c.step, c.dice, c.notes = s, newDice(s.Seed), nil
	in, other := c.nodes[s.In], c.nodes[s.Other]
	used := len(c.used)
	out := c.apply(in, other)
	if out == (node[V]{}) {
		c.nodes[s.ID], c.used = in, c.used[:used]
		return
	}
	if out.flow != nil {
		out.flow.Stream = out.flow.WithKeySerde(serde.String()).WithValueSerde(c.serde)
		c.fanOut = max(c.fanOut, out.flow.fanOut)
		c.work += c.plan.Settings.committingAlone() * time.Duration(len(out.flow.events))
	}
	if out.table != nil {
		out.table.Table = out.table.WithValueSerde(c.serde)
	}
	c.nodes[s.ID] = out
	c.taken = append(c.taken, s.ID)
	c.story = append(c.story, fmt.Sprintf("%d: %s", s.ID, strings.Join(c.notes, " ")))
}

func (c *composer[V]) apply(in, other node[V]) node[V] {
	name := c.step.Operator
	if add, found := c.sourceOperators()[name]; found {
		return add()
	}
	c.note("from %d", c.step.In)
	if add, found := c.flowOperators()[name]; found && in.flow != nil {
		return add(*in.flow)
	}
	if add, found := c.tableOperators()[name]; found && in.table != nil {
		return add(*in.table)
	}
	c.note("and %d", c.step.Other)
	if add, found := c.flowPairOperators()[name]; found && in.flow != nil && other.flow != nil {
		return add(*in.flow, *other.flow)
	}
	if add, found := c.tablePairOperators()[name]; found && in.table != nil && other.table != nil {
		return add(*in.table, *other.table)
	}
	return node[V]{}
}

func (c *composer[V]) sourceOperators() map[string]func() node[V] {
	return map[string]func() node[V]{"stream": c.streamSource, "pattern": c.patternSource, "table": c.tableSource}
}

func (c *composer[V]) flowOperators() map[string]func(flow[V]) node[V] {
	return map[string]func(flow[V]) node[V]{
		"filter": c.filter, "map values": c.mapValues, "fan out": c.flatMapValues, "rekey": c.rekey, "split": c.split,
		"repartition": c.repartition, "edit": c.editedRepartition, "restamp": c.restamp,
		"slow": c.slowCallback, "failing": c.failingCallback, "concurrent": c.concurrentCalls,
		"distinct": c.distinct, "reorder": c.reorder, "to table": c.toTable, "aggregate": c.aggregate, "expiry": c.expiringAggregate,
		"windows": c.timeWindows, "late": c.lateRecords, "roll up": c.rollUp, "sessions": c.sessions,
		"count windows": c.countWindows, "wall clock": c.wallClockWindows,
		"join table": c.joinTable, "join global": c.joinGlobal,
		"stores": c.processorStores, "timers": c.timers, "punctuation": c.punctuation,
	}
}

func (c *composer[V]) flowPairOperators() map[string]func(flow[V], flow[V]) node[V] {
	return map[string]func(flow[V], flow[V]) node[V]{"merge": c.merge, "join": c.joinStreams, "cogroup": c.cogroup}
}

func (c *composer[V]) tableOperators() map[string]func(table[V]) node[V] {
	return map[string]func(table[V]) node[V]{"view": c.tableView, "conflate": c.conflate, "regroup": c.regroup}
}

func (c *composer[V]) tablePairOperators() map[string]func(table[V], table[V]) node[V] {
	return map[string]func(table[V], table[V]) node[V]{"join tables": c.joinTables, "foreign key": c.joinForeignKey}
}

// use counts operators as having occurred.
func (c *composer[V]) use(operators ...string) {
	c.used = append(c.used, operators...)
	c.notes = append(c.notes, operators...)
}

// choose picks one of several operators.
func (c *composer[V]) choose(operators ...string) string {
	chosen := c.pick(operators...)
	c.use(chosen)
	return chosen
}

func (c *composer[V]) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// name names something of the present step's.
func (c *composer[V]) name(role string) string { return fmt.Sprintf("%s%d", role, c.step.ID) }

// stateName is name for an operator with state, which a redeployment may rename.
func (c *composer[V]) stateName(role string) string {
	name := c.name(role)
	if !c.oneIn(3) || !c.plan.has(redeploy) {
		return name
	}
	c.use("RenameStore")
	if !c.host.release.renamed {
		return name
	}
	c.builder.RenameStore(name, "renamed-"+name)
	return "renamed-" + name
}

func (c *composer[V]) store[S any](role string, values serde.Serde[S]) materialized.Materialized[S] {
	store := materialized.As(c.stateName(role), values)
	if c.oneIn(5) {
		c.use("InMemory")
		return store.InMemory()
	}
	return store
}

// ticks returns one of several multiples of the input's tick.
func (c *composer[V]) ticks(multiples ...int64) int64 {
	return c.pick(multiples...) * c.plan.Input.Tick
}

// graceFor returns a grace under which nothing is late, and mostly the least such. An edit may lengthen it.
func (c *composer[V]) graceFor(lag int64) time.Duration {
	grace := lag + c.ticks(0, 0, 0, 5)
	if longer := c.ticks(0, 0, 10); c.host.release.edited {
		grace += longer
	}
	return millis(max(grace, c.leastGrace()))
}

// leastGrace is what Build asks for behind retries.
func (c *composer[V]) leastGrace() int64 {
	if c.plan.Settings.Policy != retryPolicy {
		return 0
	}
	return int64(len(retryDelays)) * retryDelays[0].Milliseconds()
}

// idleTimeout is longer than any pause in the input.
func (p plan) idleTimeout() time.Duration { return p.Input.Duration + 500*time.Millisecond }

// closing gives a definition its idle timeout, if the run is to end by those.
func (c *composer[V]) closing[D interface{ CloseWhenIdle(time.Duration) D }](definition D) D {
	if !c.plan.Settings.ClosesWhenIdle {
		return definition
	}
	c.used = append(c.used, "CloseWhenIdle")
	return definition.CloseWhenIdle(c.plan.idleTimeout())
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (f flow[V]) node() node[V]  { return node[V]{flow: &f} }
func (t table[V]) node() node[V] { return node[V]{table: &t} }

// stateful returns the facts behind an operator that has state, and so has put each key on its partition.
func (f facts) stateful() facts {
	f.direct = f.direct && !f.rekeyed
	f.fresh = f.fresh && !f.rekeyed
	if f.rekeyed {
		f.reads = 0
	}
	f.rekeyed, f.early = false, false
	return f
}

// held returns the facts behind an operator that holds its results back.
func (f facts) held() facts {
	f = f.stateful()
	f.direct, f.fresh, f.sorted, f.keyLag = false, false, false, f.lag
	f.released = true
	return f
}

// mixed returns the facts once a key's events can overtake each other.
func (f facts) mixed() facts {
	f.ordered, f.direct, f.sorted, f.keyLag = false, false, false, f.lag
	return f
}
