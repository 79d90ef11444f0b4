// Package record defines the typed record that topologies read and write.
package record

import "time"

// Record is one event or table update.
//
// Absence is a flag, never a zero value: 0, false and "" are real keys and
// values.
type Record[K, V any] struct {
	Key   K
	Value V
	// Time is the event time. Kafka keeps milliseconds; finer parts are cut.
	Time    time.Time
	Headers Headers
	// NoKey marks a keyless record. Key is then the zero value.
	NoKey bool
	// NoValue marks a tombstone. Value is then the zero value.
	NoValue bool
}

// Located is a record with its place in a topic.
type Located[K, V any] struct {
	Record[K, V]
	Partition int32
	Offset    int64
}
