package task

import (
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/ledger"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// wire makes the task's instance of each operator.
func (t *Task) wire(wholeFrom map[*graph.Node]int64) error {
	plan := t.config.Plan
	t.ops = map[*graph.Node]*operator.Op{}
	inputsOf := map[*graph.Node][]*input{}
	ahead := graph.RunAhead(plan.Nodes(t.config.ID.Sub))
	if len(ahead) > 0 {
		t.env.LookAhead(t.config.Caller)
	}
	for _, node := range plan.Nodes(t.config.ID.Sub) {
		op := t.newOp(node, inputsOf)
		if ahead[node] {
			op.RunAhead()
		}
		op.WholeFrom = wholeFrom[node]
		op.OnlyLate = node.Sink != nil && node.OnlyLate()
		t.ops[node] = op
		t.nodes = append(t.nodes, node)
		t.env.Turn.Answer() // each set-up has CallbackTimeout to itself
		if err := policy.Protect(func() error { return node.Wire(op) }); err != nil {
			return fmt.Errorf("%s: %w", node.Label(), err)
		}
		if node.Source != nil {
			inputsOf[node] = t.newInputs(node, op)
			t.inputs = append(t.inputs, inputsOf[node]...)
			t.wirePattern(node, inputsOf[node])
		}
		if op.Timing != nil {
			t.timed = append(t.timed, node)
		}
		wirePrefetch(node, t.ops, inputsOf)
		if op.Publisher != nil && len(op.Upstream.Inputs) > 0 {
			t.pace(op.Publisher, node)
			t.publishers = append(t.publishers, op)
		}
	}
	for store, readers := range t.env.Readers {
		*readers = t.upstreamOf(plan.Graph.BeforeReaders(store), inputsOf)
		// An input that has nothing to do with the store may run ahead, and stream time with it.
		readers.InStep = readers.InStep && plan.Graph.MeetsAllSources(store, t.config.ID.Sub)
	}
	slices.SortStableFunc(t.inputs, func(a, b *input) int { return a.rank() - b.rank() })
	return nil
}

// pace says how often a sink's markers are written.
func (t *Task) pace(publisher *watermark.Publisher, sink *graph.Node) {
	plan, reader := t.config.Plan, sink.Sink.Reader
	var writers int32
	if reader != nil {
		writers = plan.Writers(reader)
		publisher.Limited = plan.Limited(reader)
	} else {
		reader = sink.Parents[0].Source.Forwards
		writers = plan.Route(reader).Forwarders
		if plan.Graph.SharesTask(reader) {
			publisher.Heartbeat = forwardedHeartbeat
		}
	}
	publisher.Wide = watermark.IsWide(writers, plan.Partitions(reader))
	if !t.config.Unspaced {
		publisher.Spacing = watermark.Spacing(writers, plan.Partitions(reader))
	}
}

func (t *Task) newOp(node *graph.Node, inputsOf map[*graph.Node][]*input) *operator.Op {
	var feeders []*operator.Op
	for _, feeder := range slices.Concat(node.Parents, node.Lookups) {
		feeders = append(feeders, t.ops[feeder])
	}
	origin := node.StrictestOrigin()
	op := t.env.NewOp(node.Label(), origin.Policy, t.upstreamOf(node.Upstream(), inputsOf), feeders)
	op.PolicyOf = origin.Topic
	return op
}

func (t *Task) upstreamOf(nodes []*graph.Node, inputsOf map[*graph.Node][]*input) watermark.Upstream {
	upstream := watermark.Upstream{Direct: true, InStep: true}
	for _, earlier := range nodes {
		if op := t.ops[earlier]; op.Buffered != nil {
			onStall := func() { t.config.Reporter.held(op.PolicyOf, op.Label) }
			upstream.Buffers = append(upstream.Buffers, watermark.Buffer{Operator: op.Index(), Oldest: op.Buffered, Clock: op.ReleasedBy(), OnStall: onStall})
		}
		if earlier.HoldsBack || earlier.Restamps {
			upstream.InStep = false
		}
		if earlier.Source != nil && t.config.Plan.Limited(earlier) {
			upstream.Limited = true
		} else {
			upstream.Direct = false
		}
		for _, in := range inputsOf[earlier] {
			upstream.Inputs = append(upstream.Inputs, &in.watermark)
		}
	}
	return upstream
}

// newInputs returns the partitions from which a source gets its records, and those of its retry topics.
func (t *Task) newInputs(node *graph.Node, op *operator.Op) (inputs []*input) {
	plan, source := t.config.Plan, node.Source
	if source.Forwards != nil {
		t.routed = true
		for _, tp := range plan.Task(t.config.ID).Inputs {
			inputs = append(inputs, t.newInput(node, op, tp))
		}
		return inputs
	}
	if t.config.ID.Partition >= plan.Partitions(node) {
		return nil
	}
	inputs = t.newOwnInputs(node, op)
	failing := inputs
	for retries := 1; retries <= source.Retries(); retries++ {
		in := t.newInput(node, op, t.partitionOf(source.RetryTopicIn(plan.Application, retries)))
		in.retries = retries
		for _, earlier := range failing {
			earlier.retryIn = in
		}
		failing = []*input{in}
		inputs = append(inputs, in)
	}
	return inputs
}

// newOwnInputs returns a source's partition, or that of its forwarded topic, or both.
func (t *Task) newOwnInputs(node *graph.Node, op *operator.Op) (inputs []*input) {
	plan, source := t.config.Plan, node.Source
	route := plan.Route(node)
	var forwarded *input
	if route.Forwarders > 0 || route.Leftover {
		t.routed = true
		forwarded = t.newInput(node, op, t.partitionOf(source.ForwardedTopicIn(plan.Application)))
		forwarded.forwarded = true
		forwarded.forms = t.newFormSampler(node)
		inputs = append(inputs, forwarded)
	}
	if route.Forwarders > 0 {
		forwarded.followWriters(t.writersOf(forwarded, route.Forwarders))
		return inputs
	}
	own := t.newInput(node, op, t.partitionOf(source.TopicIn(plan.Application)))
	own.leftover = forwarded
	own.forms = t.newFormSampler(node)
	if source.Writer != nil {
		own.followWriters(t.writersOf(own, plan.Writers(node)))
	}
	if source.Guarded {
		own.guard = t.config.Reporter.guard(source, plan.Partitions(node))
	}
	return append(inputs, own)
}

func (t *Task) writersOf(in *input, writers int32) watermark.Writers {
	partitions := t.config.Plan.Partitions(in.node)
	if watermark.IsWide(writers, partitions) {
		return watermark.NewRelay(t.config.Boards[wire.TopicPartition{Topic: in.Topic, Partition: partitions - 1}])
	}
	return watermark.NewTracker(writers, t.config.Plan.Limited(in.node), in.end)
}

func (t *Task) partitionOf(topic string) wire.TopicPartition {
	return wire.TopicPartition{Topic: topic, Partition: t.config.ID.Partition}
}

func (t *Task) newInput(node *graph.Node, op *operator.Op, tp wire.TopicPartition) *input {
	offset := t.config.Offsets[tp]
	meta, _ := ledger.DecodeMetadata(offset.Metadata)
	in := &input{
		TopicPartition: tp, node: node, op: op, reader: op.NewReader(node.Source.TopicIn(t.config.Plan.Application)),
		fetch: wire.Fetched{Next: offset.Next, Epoch: offset.Epoch}, committed: offset.Next, end: timing.Never,
		time: meta.Time, watermark: watermark.Unlimited(), origin: &node.Source.Origins[0], marked: len(node.Source.Origins) > 1,
	}
	if t.config.Bound != nil {
		in.end = t.config.Bound.Ends[tp]
	}
	return in
}
