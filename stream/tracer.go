package stream

import (
	"errors"

	"github.com/freshet-go/freshet/processor"
)

// SetTracer has each input record's trace continued into the callbacks that take
// a context, and into the records that it leads to. Package plugin/otel has a tracer.
func (b *Builder) SetTracer(tracer processor.Tracer) {
	if tracer == nil {
		b.at("SetTracer").fail(errors.New("the tracer is nil: pass one, such as freshetotel.NewTracer of a provider that is not nil"))
	}
	b.finally = append(b.finally, func() {
		for _, node := range b.nodes {
			node.Tracer = tracer
		}
	})
}
