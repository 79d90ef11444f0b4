package codec

// Arena hands out byte slices cut from large blocks, so that encoding a record
// allocates nothing of its own. The garbage collector frees a block once its
// slices are gone. The zero Arena is ready.
type Arena struct {
	free      []byte
	blockSize int
}

const (
	leastSpare   = 256
	largestBlock = 64 << 10
)

// Spare returns an empty slice to append to and then pass to Keep.
func (a *Arena) Spare() []byte {
	if cap(a.free) < leastSpare {
		a.blockSize = min(max(2*a.blockSize, 2*leastSpare), largestBlock)
		a.free = make([]byte, 0, a.blockSize)
	}
	return a.free
}

// Keep makes bytes appended to Spare permanent. The result is never nil.
func (a *Arena) Keep(appended []byte) []byte {
	n := len(appended)
	switch {
	case n == 0:
		return []byte{}
	case n <= cap(a.free) && &appended[0] == &a.free[:1][0]:
		a.free = a.free[n:n]
	case n < largestBlock/4:
		// It outgrew the block. Start a new one, or every record of this size would.
		a.free = nil
	}
	return appended[:n:n]
}

// Copy returns a permanent copy of data.
func (a *Arena) Copy(data []byte) []byte { return a.Keep(append(a.Spare(), data...)) }
