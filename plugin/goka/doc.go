// Package gokabridge lets Freshet and [goka] programs use each other's codecs and topics.
//
// Its name differs from its directory's, so that one file can import both:
//
//	import (
//		gokabridge "github.com/freshet-go/freshet/plugin/goka"
//		"github.com/lovoo/goka"
//	)
//
// In a topology, [Consumed] and [Produced] read and write goka's topics. In a
// goka program, [Options] reads and writes Freshet's. [Serde] and [Codec] convert
// between the two ways to encode a value.
//
// [goka]: https://github.com/lovoo/goka
package gokabridge
