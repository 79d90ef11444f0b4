package serde

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/freshet-go/freshet/internal/spec"
	"github.com/freshet-go/freshet/internal/timing"
	"github.com/freshet-go/freshet/window"
)

// TimeWindowed writes a windowed key as the underlying key followed by the
// window's start. The end is not written, so reading needs the definition.
//
// A sink with this serde places records by the underlying key alone.
func TimeWindowed[K any](inner Serde[K], windows window.Windows) Serde[window.Key[K]] {
	def := spec.Open(windows)
	return windowed[K]{inner: inner, windows: &def}
}

// SessionWindowed writes a session's key as the underlying key followed by the
// session's end and start.
//
// A sink with this serde places records by the underlying key alone.
func SessionWindowed[K any](inner Serde[K]) Serde[window.Key[K]] {
	return windowed[K]{inner: inner}
}

type windowed[K any] struct {
	inner   Serde[K]
	windows *timing.Windows // nil for sessions
}

// WindowSuffix is how many trailing bytes placement leaves out of the hash.
func (w windowed[K]) WindowSuffix() int {
	if w.windows == nil {
		return 16
	}
	return 8
}

// Check lets Build report a serde that could never work.
func (w windowed[K]) Check() error {
	if w.inner == nil {
		return errors.New("the windowed serde has no serde for the underlying key")
	}
	if w.windows != nil {
		return w.windows.Check()
	}
	return nil
}

func (w windowed[K]) Append(ctx Context, dst []byte, key window.Key[K]) ([]byte, error) {
	if err := w.Check(); err != nil {
		return dst, err
	}
	dst, err := w.inner.Append(ctx, dst, key.Key)
	if err != nil {
		return dst, err
	}
	if w.windows == nil {
		dst = binary.BigEndian.AppendUint64(dst, uint64(key.End.UnixMilli()))
	}
	return binary.BigEndian.AppendUint64(dst, uint64(key.Start.UnixMilli())), nil
}

func (w windowed[K]) Decode(ctx Context, data []byte) (window.Key[K], error) {
	if err := w.Check(); err != nil {
		return window.Key[K]{}, err
	}
	split := len(data) - w.WindowSuffix()
	if split < 0 {
		return window.Key[K]{}, fmt.Errorf("a windowed key has length %d or more, not %d: use the serde that wrote these bytes", w.WindowSuffix(), len(data))
	}
	start, end, err := w.bounds(data[split:])
	if err != nil {
		return window.Key[K]{}, err
	}
	key, err := w.inner.Decode(ctx, data[:split:split])
	return window.Key[K]{Key: key, Start: timing.Time(start), End: timing.Time(end)}, err
}

// bounds refuses times that no such window can have. That catches other
// layouts, such as a changelog's, which would otherwise decode to a shifted key.
func (w windowed[K]) bounds(suffix []byte) (start, end int64, err error) {
	start = int64(binary.BigEndian.Uint64(suffix[len(suffix)-8:]))
	end = int64(binary.BigEndian.Uint64(suffix))
	if start < 0 || end < start || end > timing.Latest {
		return 0, 0, fmt.Errorf("the key's last bytes, %x, are not a window's times: the topic has another key layout, as a changelog does", suffix)
	}
	if w.windows == nil {
		return start, end, nil
	}
	return start, w.windows.End(start), nil
}
