package operator

import (
	"context"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/wire"
)

// Script is what came of running one input record through the operators that run ahead. It has
// changed nothing in the task. Played in the record's turn, it does what the record would have done.
type Script struct {
	origin policy.Source
	input  wire.Record
	traced context.Context
	// endSpan is nil unless the record has a span that is still open.
	endSpan func(error)

	acts []act
	// calls are all that it has led to. unsettled counts those that Play cannot yet act on.
	calls     []*Call
	unsettled int
	// failed is the last of them to have failed, if any.
	failed *Call
	memory memory
}

// memory is what scripts take. Each part has a share of its own, so that none starves the work that would free it.
type memory struct {
	// input is taken by records and all that they have led to, but for the results of calls.
	input, results int64
	// sent is the part of input that came of running results on to the next mapping.
	sent int64
}

func (m *memory) add(more memory) {
	m.input += more.input
	m.results += more.results
	m.sent += more.sent
}

func (m *memory) negated() memory { return memory{input: -m.input, results: -m.results, sent: -m.sent} }

// act is one thing that a record did: it reached an operator that waits for its turn, was dropped, or failed.
type act func() error

// actBytes is about what an act or a call takes, beside its key and value.
const actBytes = 256

// recording collects what operators do while they run ahead.
type recording struct {
	script *Script
	acts   []act
	calls  []*Call
	bytes  int64
}

func (r *recording) add(do act, bytes int64) {
	r.acts = append(r.acts, do)
	r.bytes += actBytes + bytes
}

// Ready reports whether all its calls have returned, so that it can be played.
func (s *Script) Ready() bool { return s.unsettled == 0 }

// Play does a record's work. If that is rolled back, it can be played again.
func (e *Env) Play(s *Script) error {
	e.enterScript(s)
	err := policy.Protect(func() error { return e.play(s.acts) })
	if err != nil && e.isBlameless(err) {
		return err // the span stays open for the next time
	}
	if endErr := s.end(err); err == nil {
		return endErr
	}
	return err
}

func (e *Env) play(acts []act) error {
	for i, do := range acts {
		if i > 0 {
			if err := e.pauseIfDue(); err != nil {
				return err
			}
		}
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

func (e *Env) enterScript(s *Script) {
	e.Origin, e.OriginBytes = s.origin, len(s.input.Value)
	e.input, e.traced = &s.input, s.traced
}

// end ends the record's span. Its error is the tracer's panic.
func (s *Script) end(outcome error) (err error) {
	defer policy.Recover(&err)
	if end := s.endSpan; end != nil {
		s.endSpan = nil
		end(outcome)
	}
	return nil
}

// record runs work ahead. A failure that is the record's becomes the last act, and any other is returned.
func (e *Env) record(s *Script, work func() error) (*recording, error) {
	e.enterScript(s)
	made := &recording{script: s}
	e.recording = made
	err := policy.Protect(work)
	e.recording = nil
	if err == nil {
		return made, nil
	}
	if e.isBlameless(err) {
		return nil, err
	}
	made.add(e.failing(err), 0)
	return made, nil
}

func (e *Env) isBlameless(err error) bool {
	_, blameless := policy.Classify(e.Context, e.Blamed(), err)
	return blameless != nil
}

// failing returns an act that fails as the operator which entered last has.
func (e *Env) failing(err error) act {
	blamed := e.ops[e.current]
	return func() error {
		blamed.Enter()
		return err
	}
}

// RunAhead says that op gets its records before their turn. It comes before op is wired.
func (op *Op) RunAhead() {
	op.ahead = true
	for _, input := range op.inputs {
		input.feedsAhead = true
	}
}

// followsAhead reports whether op waits for a record's turn, but is fed by one that does not.
func (op *Op) followsAhead() bool {
	return !op.ahead && slices.ContainsFunc(op.inputs, func(input *Op) bool { return input.ahead })
}

// deferred puts off receive until the record's turn, if that has yet to come.
func (op *Op) deferred(receive func(*codec.Record) error) func(*codec.Record) error {
	var copier recordCopier
	return func(rec *codec.Record) error {
		if op.recording == nil {
			return receive(rec)
		}
		kept, bytes := copier.copy(rec)
		op.recording.add(func() error { return receive(kept) }, bytes)
		return nil
	}
}
