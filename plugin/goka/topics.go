package gokabridge

import (
	"github.com/lovoo/goka"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/serde"
)

// Consumed reads a stream or group table that goka wrote with its default hasher,
// FNV-1a. A stream that is joined across hashes is repartitioned; two tables with
// different hashes are refused by Build. V is as for [Serde].
func Consumed[V any](codec goka.Codec) consumed.Consumed[string, V] {
	return consumed.With(serde.String(), Serde[V](codec)).WithPlacement(partitioner.ByFNV1a())
}

// Produced writes each key where goka's default hasher puts it. A goka program
// reads the topic through [Options] with that hasher. V is as for [Serde].
func Produced[V any](codec goka.Codec) produced.Produced[string, V] {
	return produced.With(serde.String(), Serde[V](codec)).
		WithStreamPartitioner(partitioner.Keyed[V](serde.String(), partitioner.ByFNV1a()))
}
