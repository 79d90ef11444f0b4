package window

import (
	"fmt"
	"time"
)

// Key is the key of a windowed result: the underlying key and its window.
// End is exclusive, except for sliding and session windows. Keys that Freshet
// makes hold UTC times, so they compare with == wherever K does.
type Key[K any] struct {
	Key        K
	Start, End time.Time
}

// String formats the key as key@start/end.
func (k Key[K]) String() string {
	return fmt.Sprintf("%v@%s/%s", k.Key, k.Start.Format(time.RFC3339Nano), k.End.Format(time.RFC3339Nano))
}
