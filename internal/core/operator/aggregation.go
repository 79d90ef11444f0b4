package operator

import (
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/cache"
	"github.com/freshet-go/freshet/internal/slot"
	"github.com/freshet-go/freshet/record"
)

// Step adds a value to the aggregate in a slot, or subtracts it. It reports false to delete the aggregate.
type Step func(key, aggregate, value any) (keep bool)

// Aggregation is what every kind of aggregation is made of. A cogroup is one with several inputs.
type Aggregation struct {
	Inputs []*Input
	// Init gives a key's first aggregate. If nil, that is the zero value.
	Init func(key, aggregate any)
	// Merge adds one session's aggregate, as its value, to another's.
	Merge Step
	// Reduces is whether an aggregate starts as the first value, or the first session merged, with no Step.
	Reduces bool
	Store   *StoreDef
	Table   *Table
}

// Input is one stream into an aggregation.
type Input struct {
	In *Stream
	// Values is the type of the values that the steps are given.
	Values *slot.Type
	Add    Step
	// Subtract is set for a grouped table, whose records are changes.
	Subtract Step
	// UsesKey is whether the steps read the key. If not, they may be given nil.
	UsesKey bool
	// Serde is needed for sliding windows only.
	Serde *codec.Serde
	// Late, if not nil, gets the records that no window took.
	Late *Stream
}

// aggregator works out a task's new aggregates, one at a time, in a draft.
//
// An aggregate belongs to its store and is changed in place, as a copy would cost
// its whole size at each record. So a step's input is copied, as far as the
// aggregate could keep it, and a redoLog repairs what a failed record has left.
type aggregator struct {
	*Aggregation
	op    *Op
	store *cache.Cache
	// keepsOld is whether each update needs the aggregate before it, which must then be left unchanged.
	keepsOld bool
	// redo is nil unless aggregates can be changed in place and the task goes on after failures.
	redo   *redoLog
	inputs []*input
	key    *argument
	draft  draft
	// old and part are slots: for an update's old value, and for a session that is being merged.
	old, part any
	// timeOf, if set, gives each record its time.
	timeOf func() int64
}

// oldIsHeld is the History of an aggregate whose only reader, an EmitLatest, already has the old value that it will emit.
const oldIsHeld = -1

// draft is the aggregate being worked on.
type draft struct {
	value any
	// begun is whether there is an aggregate. If not, value is what Init gave, or nothing to go by.
	begun bool
	// history is the last of the redo log's steps that lead to it, or 0.
	history int32
}

// input is an Input in a task.
type input struct {
	*Input
	number int
	value  *argument
	late   *streamOutlet
}

// argument gives user code values of one type that it may keep in an aggregate, and change there.
type argument struct {
	of *slot.Type
	// copier is nil if an aggregate can keep no changeable part of such a value.
	copier *slot.Copier
	copied any
}

func newArgument(of *slot.Type, keepable slot.Reach) *argument {
	return &argument{of: of, copier: slot.NewCopier(of, keepable), copied: of.New()}
}

// own returns value, or else a copy that is valid until the next call.
func (a *argument) own(value any) any {
	if a.copier == nil {
		return value
	}
	return a.copy(value)
}

func (a *argument) copy(value any) any {
	a.of.Assign(a.copied, value)
	a.copier.Detach(a.copied)
	return a.copied
}

// newAggregator works on an open store. keyOf gives the key, in the table, of one of its entries.
func newAggregator(op *Op, def *Aggregation, store *cache.Cache, keepsOld bool, keyOf func(*cache.Entry) (any, error)) *aggregator {
	keepable := slot.ReachOf(store.Type)
	a := &aggregator{
		Aggregation: def, op: op, store: store, keepsOld: keepsOld,
		key: newArgument(def.Store.Key.Type, keepable), draft: draft{value: store.New()}, old: store.New(), part: store.New(),
	}
	for number, in := range def.Inputs {
		a.inputs = append(a.inputs, &input{Input: in, number: number, value: newArgument(in.Values, keepable)})
		if in.Late != nil {
			a.inputs[number].late = op.stream(in.Late)
		}
	}
	if !store.Flat && !keepsOld {
		if op.Recovers {
			a.redo = newRedoLog(a, keyOf)
		}
		op.unstable = op.unstable.Union(keepable)
	}
	return a
}

// onRecord has add called with each record of the inputs that has a key and a value.
func (a *aggregator) onRecord(add func(*input, *codec.Record) error) {
	op, restamped := a.op, new(codec.Record)
	for _, in := range a.inputs {
		op.onRecord(in.In, func(rec *codec.Record) error {
			op.Enter()
			switch {
			case rec.NoKey:
				return op.Drop(record.DropNoKey)
			case rec.Value == nil:
				return op.Drop(record.DropNoValue)
			case a.timeOf != nil:
				*restamped = *rec
				restamped.Time = a.timeOf()
				rec = restamped
			}
			return add(in, rec)
		})
	}
}

// start makes the draft a key's first aggregate.
func (a *aggregator) start(key any) {
	a.draft.begun = false
	a.draft.history = 0
	a.initialize(key, a.draft.value)
}

func (a *aggregator) initialize(key, aggregate any) {
	if a.Init == nil {
		a.store.Clear(aggregate)
	} else {
		a.Init(a.key.own(key), aggregate)
	}
}

// resume makes the draft e's aggregate, or the key's first if e is absent.
func (a *aggregator) resume(e *cache.Entry, key any) (err error) {
	if !e.Present {
		if a.redo != nil {
			a.redo.startAnew(e)
		}
		a.start(key)
		return nil
	}
	a.draft.begun = true
	a.draft.history, err = a.checkOut(e, a.draft.value)
	return err
}

// checkOut puts e's aggregate into a slot, where user code may change it in place. It returns its history.
func (a *aggregator) checkOut(e *cache.Entry, into any) (history int32, err error) {
	switch {
	case a.store.Flat:
	case a.keepsOld && e.History != oldIsHeld || a.op.CopyOnWrite:
		return 0, a.store.Clone(into, e.Value)
	case a.redo != nil:
		history, err = a.redo.checkOut(e)
	default:
		a.op.Journal.MarkIrreversible()
	}
	a.store.Assign(into, e.Value)
	return history, err
}

// add adds a record of one of the inputs to the draft.
func (a *aggregator) add(in *input, key, value any) {
	if in.Subtract == nil {
		a.apply(in, in.Add, key, value)
		return
	}
	// Subtraction needs an aggregate to subtract from, and either step can delete it.
	changed := value.(*change)
	if changed.leaving != nil && a.draft.begun {
		a.apply(in, in.Subtract, key, changed.leaving)
		if !a.draft.begun && changed.entering != nil {
			a.start(key)
		}
	}
	if changed.entering != nil {
		a.apply(in, in.Add, key, changed.entering)
	}
}

func (a *aggregator) apply(in *input, step Step, key, value any) {
	d := &a.draft
	if d.history != 0 {
		d.history = a.redo.log(d.history, in, step, key, value)
	}
	if a.Reduces && !d.begun {
		a.store.Assign(d.value, in.value.own(value))
		d.begun = true
		return
	}
	if in.UsesKey {
		key = a.key.own(key)
	}
	d.begun = step(key, d.value, in.value.own(value))
}

// mergeSessions makes the draft the merge of some sessions, oldest first.
func (a *aggregator) mergeSessions(key any, sessions []*cache.Entry) error {
	a.start(key)
	for i, session := range sessions {
		var history int32
		var err error
		if len(sessions) > 1 && a.redo != nil {
			err = a.store.Clone(a.part, session.Value) // a history has only one beginning
		} else {
			history, err = a.checkOut(session, a.part)
		}
		if err != nil {
			return err
		}
		if history != 0 {
			a.draft.history = a.redo.logMerge(history, key)
		}
		a.mergeInto(a.draft.value, i == 0, a.part)
		a.draft.begun = true
	}
	return nil
}

func (a *aggregator) mergeInto(aggregate any, first bool, session any) {
	if a.Reduces && first {
		a.store.Assign(aggregate, session)
	} else {
		a.Merge(nil, aggregate, session)
	}
}

// result returns the slot of the draft, or nil if its last step deleted it.
func (a *aggregator) result() any {
	if !a.draft.begun {
		return nil
	}
	return a.draft.value
}

// describe fills in an update that replaces e, which has not been changed yet, by value.
func (a *aggregator) describe(u *Update, e *cache.Entry, value any, time int64, headers record.Headers) {
	u.Value, u.Time, u.Headers = value, time, headers
	u.HasOld, u.Old = e.Present, nil
	if e.Present && a.keepsOld {
		a.store.Assign(a.old, e.Value)
		u.Old = a.old
	}
}

// resultTime returns the greatest timestamp that has gone into e's aggregate, with a record's.
func resultTime(e *cache.Entry, time int64) int64 {
	if e.Present {
		return max(time, e.Time)
	}
	return time
}
