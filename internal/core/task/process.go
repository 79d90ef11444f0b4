package task

import (
	"errors"

	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/policy"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/internal/wire"
)

// Process does what is due at wall time now, until its turn is over: up to limit
// records in timestamp order, punctuation, and the closing of windows. It returns
// 0 if there is nothing to do until a fetch, a commit or NextWake.
//
// An error leaves the task Paused, or is ErrReplay, a *processor.RecordError, a
// *PlacementError, or a failure of the backend, of a serde's service or of the context.
func (t *Task) Process(now int64, limit int) (steps int, err error) {
	if !t.env.MayPause {
		return t.processAt(now, limit)
	}
	err = t.run(func() (err error) {
		t.processed, err = t.processAt(now, limit)
		return err
	})
	if t.Paused() {
		return 0, err
	}
	return t.processed, err
}

func (t *Task) processAt(now int64, limit int) (steps int, err error) {
	t.env.BeginCall(now)
	steps, err = t.process(limit)
	if err != nil {
		// Until the task is called again it is not finished, and then what was due comes first.
		t.env.Clocks.Interrupt()
	}
	return steps, err
}

func (t *Task) process(limit int) (steps int, err error) {
	if err := t.checkPlacement(guardWait); err != nil {
		return 0, err
	}
	if t.env.Clocks.Unfinished() {
		if t.mustYield() {
			return 0, nil
		}
		if steps, err = t.tick(); err != nil {
			return steps, err
		}
		if steps > 0 && t.env.Over() {
			return steps, nil
		}
	}
	ticked := steps
	for steps < limit {
		err := t.takeRecords(&steps, limit)
		if err == nil {
			break
		}
		if t.current == nil {
			return steps, err
		}
		if err := t.onRecordError(err); err != nil {
			return steps, err
		}
		steps++
	}
	if t.env.Clocks.Unfinished() {
		return max(steps, 1), nil
	}
	if steps > 0 && (t.mustYield() || t.env.Overdue()) {
		// The next call starts with whichever has not had its turn, so that neither starves the other.
		if steps > ticked {
			t.env.Clocks.Interrupt()
		}
		return steps, nil
	}
	ticked, err = t.tick()
	return steps + ticked, err
}

// mustYield reports whether the driver must send or commit before the task goes on.
func (t *Task) mustYield() bool {
	return t.env.Outbox.Full() || t.env.Budget.Full() || t.replay.commitIsDue
}

// takeRecords takes records in turn until one fails or there is no more to do. It
// recovers once for all of them, as doing so for each would cost a tenth of the time.
func (t *Task) takeRecords(steps *int, limit int) (err error) {
	defer policy.Recover(&err)
	if t.env.Lookahead != nil {
		return t.takeQueued(steps, limit)
	}
	for ; *steps < limit && !t.mustYield() && !t.env.Clocks.Unfinished(); *steps++ {
		if *steps > 0 && t.env.Over() {
			return nil
		}
		in, err := t.next()
		if err != nil || in == nil {
			return err
		}
		if !in.loaded {
			continue // it was a marker
		}
		if t.routed && t.couldOvertake(in) {
			return nil
		}
		if t.env.Clocks.NeedsWatching() && t.timersComeFirst(&in.head) {
			if _, err := t.betweenRecords(t.env.Clocks.Advance); err != nil {
				return err
			}
			continue
		}
		if err := t.deliver(in); err != nil {
			return err
		}
	}
	return nil
}

// timersComeFirst moves stream time on to a loaded record if that makes timers due. The
// record then waits where it is, so that any number of them can fire, across commits.
func (t *Task) timersComeFirst(head *operator.Head) bool {
	if head.Timeless || head.Time <= t.env.StreamTime || !t.env.Clocks.DueBefore(head.Time) {
		return false
	}
	t.env.StreamTime = head.Time
	return true
}

// next returns the input whose first record's turn it is, if it is anyone's. A
// record that is not due holds up its own partition and no other.
func (t *Task) next() (first *input, err error) {
	waiting, emptyAsOf := false, int64(timing.Never)
	for _, in := range t.inputs {
		if in.leftover != nil && in.waitsForLeftover() {
			continue
		}
		if !in.loaded && len(in.records) > 0 && in.head.Due <= t.env.Now {
			if wasMarker, err := t.load(in); wasMarker || err != nil {
				return in, err
			}
		}
		switch {
		case in.isNewcomer:
		case len(in.records) == 0:
			waiting = waiting || in.lagging()
			emptyAsOf = min(emptyAsOf, in.emptyAsOf())
		case in.head.Due > t.env.Now:
		case first == nil || in.head.Time < first.head.Time:
			first = in
		}
	}
	if waiting || first != nil && first.outruns(emptyAsOf, t.env.Now) {
		return nil, nil
	}
	if t.patterns != nil {
		first = t.withNewcomers(first)
	}
	return first, nil
}

// load decodes an input's first record or, if that is a marker, takes it in.
func (t *Task) load(in *input) (wasMarker bool, err error) {
	if in.warmed <= 0 && in.stores != nil {
		// Whatever else goes wrong here will again when its record's turn comes.
		if failure, ok := errors.AsType[*storage.BackendError](in.readAhead()); ok {
			return false, failure
		}
	}
	raw := &in.records[0]
	if in.writers != nil && raw.Value == nil && watermark.IsMarker(raw) {
		return true, t.onMarker(in)
	}
	if in.retries > 0 {
		original, due := policy.Unwrap(raw)
		if due > t.env.Now {
			// The timestamp extractor may be what failed, so decoding too waits for the retry.
			in.head = operator.Head{Due: due}
			return false, nil
		}
		raw = original
		if in.node.Source.Pattern != nil {
			in.reader = in.op.NewReader(in.retriedFrom().Topic) // a serde may go by the topic
		}
	}
	raw = in.unwrap(raw)
	t.beginRecord(in)
	if in.head, err = in.reader.Load(raw, in.time); err != nil {
		return false, err
	}
	in.loaded = true
	t.current = nil
	return false, nil
}

func (t *Task) onMarker(in *input) error {
	if t.env.Lookahead != nil {
		t.enqueue(in, &queued{marker: true})
		return nil
	}
	if err := t.takeMarker(in, &in.records[0], in.first()); err != nil {
		return err
	}
	in.pop()
	return nil
}

func (t *Task) takeMarker(in *input, raw *wire.Record, at policy.Source) error {
	if err := in.writers.OnMarker(raw, t.env.StreamTime); err != nil {
		return recordError(&policy.OperatorError{Operator: in.op.Label, Err: err}, at)
	}
	return nil
}

// beginRecord makes an input's first record the one to blame.
func (t *Task) beginRecord(in *input) {
	t.current = in
	t.timeBefore, t.streamTimeBefore = in.time, t.env.StreamTime
	in.op.Enter()
}

// deliver sends an input's loaded record down the topology.
func (t *Task) deliver(in *input) error {
	env := t.env
	t.beginRecord(in)
	if !in.head.Timeless {
		in.time = max(in.time, in.head.Time)
		env.StreamTime = max(env.StreamTime, in.head.Time)
	}
	env.Origin, env.OriginBytes = in.first(), len(in.records[0].Value)
	env.From = in.origin.Topic
	if err := in.reader.Deliver(); err != nil {
		return err
	}
	t.current = nil
	in.pop()
	return t.endRecord(in)
}

// endRecord keeps what a record has done, and runs the timers and punctuation that it has made due.
func (t *Task) endRecord(in *input) error {
	in.delivered++
	t.endStep()
	if t.env.Clocks.NeedsWatching() {
		if _, err := t.betweenRecords(t.env.Clocks.Release); err != nil {
			return err
		}
	}
	if !t.env.HasPunctuators() {
		return nil
	}
	if t.env.Overdue() {
		t.env.Clocks.Interrupt()
		return nil
	}
	_, err := t.betweenRecords(func() error { return t.env.Punctuate(false) })
	return err
}

// tick does the work that is due for some reason other than a record.
func (t *Task) tick() (steps int, err error) {
	for _, in := range t.inputs {
		in.updateWatermark(t.env.Now, t.env.StreamTime)
		if in.writers == nil {
			continue
		}
		if writer, stalled := in.writers.StalledBy(); stalled {
			t.config.Reporter.stalled(in.Topic, writer)
		}
	}
	t.holdForPatterns(t.env.Now)
	defer t.reportClocks()
	return t.betweenRecords(func() error {
		if err := t.env.Clocks.Advance(); err != nil {
			return err
		}
		return t.env.Punctuate(true)
	})
}
