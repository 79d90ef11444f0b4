package flow

// Local is a place in a topology that holds one T for each task.
type Local[T any] struct{ _ byte } // not empty, so that each has its own address

// In returns op's task's T.
func (l *Local[T]) In(op *Op) *T {
	value, ok := op.locals[l].(*T)
	if !ok {
		value = new(T)
		op.locals[l] = value
	}
	return value
}

// Port is an operator's output in a topology. Types are erased here, when a
// task is wired, and nowhere on a record's way.
type Port[M any] struct{ outlets Local[Outlet[M]] }

// Outlet is a Port in one task.
type Outlet[M any] struct {
	// Send calls the operators downstream, in the order they were attached.
	Send     func(M) error
	attached bool
}

// In returns the port's outlet in op's task.
func (p *Port[M]) In(op *Op) *Outlet[M] {
	out := p.outlets.In(op)
	if out.Send == nil {
		out.Send = func(M) error { return nil }
	}
	return out
}

// Attached reports whether anything receives what is sent.
func (o *Outlet[M]) Attached() bool { return o.attached }

// Attach has receive called with everything sent to the port in op's task.
func (p *Port[M]) Attach(op *Op, receive func(M) error) {
	out := p.In(op)
	if !out.attached {
		out.Send, out.attached = receive, true
		return
	}
	first := out.Send
	out.Send = func(m M) error {
		if err := first(m); err != nil {
			return err
		}
		return receive(m)
	}
}
