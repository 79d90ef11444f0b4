package operator

import "github.com/freshet-go/freshet/record"

// DropKey says where records were dropped, and why.
type DropKey struct {
	Op     *Op
	Reason record.DropReason
	// Topic and Partition are the input record's. Topic is empty in work that no record caused.
	Topic     string
	Partition int32
	// Kept is whether they went on to a stream of the user's, as through Late.
	Kept bool
}

// Drops counts those of one DropKey since the last commit.
type Drops struct {
	DropKey
	Records int64
	// Offset is that of the input record of the last one.
	Offset int64
}

// Drop counts a record that goes no further. It returns nil, for operators to pass on.
func (op *Op) Drop(reason record.DropReason) error { return op.drop(reason, false) }

// drop is Drop for a record that may be kept in a stream of its own.
func (op *Op) drop(reason record.DropReason, kept bool) error {
	if op.recording != nil {
		op.recording.add(func() error { return op.drop(reason, kept) }, 0)
		return nil
	}
	from := &op.Origin
	op.countDrop(DropKey{op, reason, from.Topic, from.Partition, kept}, from.Offset)
	return nil
}

func (op *Op) countDrop(key DropKey, offset int64) {
	drops := op.lastDrops // a join that misses most rows would spend its time in the map
	if drops == nil || drops.DropKey != key {
		if op.Dropped[key] == nil {
			op.Dropped[key] = &Drops{DropKey: key}
		}
		drops = op.Dropped[key]
		op.lastDrops = drops
	}
	op.Journal.Set(&drops.Records, drops.Records+1)
	op.Journal.Set(&drops.Offset, offset)
}

// ForgetDrops follows the commit that has reported them.
func (e *Env) ForgetDrops() {
	for key := range e.Dropped {
		key.Op.lastDrops = nil
	}
	clear(e.Dropped)
}
