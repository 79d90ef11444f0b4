package stream

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/option"
	"github.com/freshet-go/freshet/internal/sealed"
	"github.com/freshet-go/freshet/internal/slot"
)

// StreamMatching reads every topic whose name the pattern matches as one stream. A topic
// that appears later is read from its start within seconds, and one that is deleted is let go.
// As in package regexp, a pattern matches any part of a name unless it has ^ and $.
//
// It never reads a topic that the topology names as an input, an output or for
// dead letters, nor the application's internal topics, nor those that start with "__".
//
// The topics can have any partition counts and placements. Their partitions are dealt
// out to a fixed number of tasks, and groupings and joins repartition the stream,
// to as many partitions by default. A processor with a store needs a Repartition first.
// The name is that of the empty internal topic <application>-<name>-pattern.
//
// Event time waits for each new topic to be read, but does not go back: its
// records are late for windows that had closed before the topic was created.
func (b *Builder) StreamMatching[K, V any](name string, pattern *regexp.Regexp, tasks int32, options consumed.Consumed[K, V]) Stream[K, V] {
	return Stream[K, V]{def: b.streamMatching(name, pattern, tasks, sealed.Unwrap(options), slot.TypeOf[K](), slot.TypeOf[V]())}
}

//go:noinline
func (b *Builder) streamMatching(name string, pattern *regexp.Regexp, tasks int32, options *option.Source, keys, values *slot.Type) *streamDef {
	c, from := b.at("StreamMatching"), options.Clone()
	c.needName(name)
	if pattern == nil {
		c.fail(errors.New("its pattern is nil: pass one from regexp.MustCompile"))
		pattern = new(regexp.Regexp)
	}
	if tasks < 1 {
		c.fail(fmt.Errorf("it cannot have %d tasks: give at least 1", tasks))
	}
	if from.Start != nil {
		c.fail(errors.New("it reads each topic from its start, so it takes no starting point: use App.ResetTo to start at a time"))
	}
	if from.Placement != nil {
		c.fail(errors.New("its records are repartitioned whatever their placement: leave WithPlacement out"))
	}
	matching := &graph.Pattern{Name: name, Regexp: pattern}
	s := c.source(matching.Anchor(), from, keys, values)
	s.node.Source.Pattern, s.node.Source.Partitions = matching, tasks
	s.node.Detail = pattern.String()
	s.placed = placed{moved: true}
	return s
}

// checkWritable returns the check of the topics that an application's records name. The topology must be built.
func (b *Builder) checkWritable(application string) func(topic string) error {
	return b.graph.Matcher(application).CheckWritable
}
