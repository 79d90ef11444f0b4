package processor

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/sealed"
	"github.com/freshet-go/freshet/internal/storage"
	"github.com/freshet-go/freshet/internal/timing"
)

type (
	declaration = sealed.Box[*operator.StoreDef]
	declared    = sealed.Holder[*operator.StoreDef]
)

// Store is the declaration of a store: a KeyValueStore, WindowStore, SessionStore,
// VersionedStore or TimerStore. Processors given the same one share it, but a TimerStore is for one processor.
//
// Stores copy what they are given and what they return, and their iterators
// allow changes inside the loop. In a range of times, a zero time sets no bound.
type Store interface{ declared }

// Order is the direction of a scan.
type Order uint8

// The orders. Keys are ordered by their bytes.
const (
	Ascending Order = iota
	Descending
)

func declare(def *operator.StoreDef, problems ...error) declaration {
	if !def.Known() {
		problems = append(problems, fmt.Errorf("store %q needs a key serde and a value serde", def.Name))
	}
	def.Queryable = true
	def.Err = errors.Join(problems...)
	return sealed.Seal(def)
}

//go:noinline
func declareKeyValues(name string, key, value *codec.Serde) declaration {
	return declare(&operator.StoreDef{Spec: storage.Spec{Name: name, Layout: storage.KeyValue}, Serdes: codec.Serdes{Key: key, Value: value}})
}

//go:noinline
func declareWindows(name string, key, value *codec.Serde, windowKeys *codec.WindowKeys, size, keep time.Duration) declaration {
	sizeMillis, sizeErr := timing.Millis("the window size", size, time.Millisecond)
	retention, retentionErr := timing.Millis("the retention", keep, time.Millisecond)
	return declare(&operator.StoreDef{
		Spec: storage.Spec{Name: name, Layout: storage.KeyedWindow}, Serdes: codec.Serdes{Key: key, Value: value},
		Windows: &timing.Windows{Kind: timing.Hopping, Size: sizeMillis, Advance: 1}, WindowKeys: windowKeys, Retention: retention,
	}, sizeErr, retentionErr)
}

//go:noinline
func declareSessions(name string, key, value *codec.Serde, windowKeys *codec.WindowKeys, keep time.Duration) declaration {
	retention, err := timing.Millis("the retention", keep, time.Millisecond)
	return declare(&operator.StoreDef{
		Spec: storage.Spec{Name: name, Layout: storage.Session}, Serdes: codec.Serdes{Key: key, Value: value},
		Windows: &timing.Windows{Kind: timing.Session}, WindowKeys: windowKeys, Retention: retention,
	}, err)
}

//go:noinline
func declareVersions(name string, key, value *codec.Serde, history time.Duration) declaration {
	retention, err := timing.Millis("the history", history, 0)
	return declare(&operator.StoreDef{
		Spec: storage.Spec{Name: name, Layout: storage.KeyedWindow, Private: true}, Serdes: codec.Serdes{Key: key, Value: value},
		Versioned: true, Retention: retention,
	}, err)
}

//go:noinline
func inMemory(d declaration) declaration {
	if definitionOf(d) == nil {
		return d
	}
	changed := *definitionOf(d)
	changed.InMemory = true
	return sealed.Seal(&changed)
}

//go:noinline
func expireAfter(d declaration, age time.Duration) declaration {
	if definitionOf(d) == nil {
		return d
	}
	changed := *definitionOf(d)
	changed.Err = errors.Join(changed.Err, changed.ExpireAfter(age))
	return sealed.Seal(&changed)
}

//go:noinline
func definitionOf(d declaration) *operator.StoreDef { return sealed.Open(d) }
