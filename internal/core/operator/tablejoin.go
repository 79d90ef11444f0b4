package operator

// TableJoin joins the rows of two tables that have the same key.
type TableJoin struct {
	*Joiner
	Left, Right *Table
	// Related is whether one record can change both sides, which then never see each other's old row.
	Related bool
	// LeftVersioned and RightVersioned are whether a side keeps versions, of which a join has only the current.
	LeftVersioned, RightVersioned bool
	Out                           *Table
}

// JoinTables runs a TableJoin. It keeps nothing: a lookup joins again.
func JoinTables(j *TableJoin) Wire {
	return func(op *Op) error {
		left, right, lookedUp := op.table(j.Left), op.table(j.Right), j.Result.New()
		op.LooksUpInputs = true
		op.table(j.Out).lookup = func(key any, asOf int64) (row, error) {
			l, err := left.lookup(key, currentAt(asOf, j.LeftVersioned))
			if err != nil {
				return row{}, err
			}
			r, err := right.lookup(key, currentAt(asOf, j.RightVersioned))
			if err != nil || !j.matches(l.value != nil, r.value != nil) {
				return row{}, err
			}
			j.Join(l.value, r.value, lookedUp)
			return row{lookedUp, max(l.time, r.time)}, nil
		}
		j.joinUpdates(op, j.Left, right, j.Joiner)
		j.joinUpdates(op, j.Right, left, j.swapped())
		return nil
	}
}

// currentAt returns the time for which a side gives its current row, unless that has expired by asOf.
func currentAt(asOf int64, versioned bool) int64 {
	if versioned {
		return latest
	}
	return asOf
}

// joinUpdates joins one side's updates with the other side's rows. To joiner, the side that changes is the left.
func (j *TableJoin) joinUpdates(op *Op, own *Table, others *tablePorts, joiner *Joiner) {
	out, joined := op.table(j.Out), new(Update)
	value, old := j.Result.New(), j.Result.New()
	op.onUpdate(own, func(u *Update) error {
		op.Enter()
		if u.Stale {
			return nil
		}
		other, err := others.lookup(u.Key, latest)
		if err != nil {
			return err
		}
		hasOther := other.value != nil
		if !hasOther && !joiner.LeftOuter && !j.Related {
			return nil
		}
		*joined = Update{Record: u.Record, HasOld: joiner.matches(u.HasOld, hasOther)}
		joined.Value = nil
		joined.Time = max(u.Time, other.time)
		if joiner.matches(u.Value != nil, hasOther) {
			joiner.Join(u.Value, other.value, value)
			joined.Value = value
		}
		if joined.Value == nil && !hasOther && !u.HasOld {
			return nil
		}
		if joined.HasOld && j.Out.NeedOld {
			joiner.Join(u.Old, other.value, old)
			joined.Old = old
		}
		return out.send(joined)
	})
}
