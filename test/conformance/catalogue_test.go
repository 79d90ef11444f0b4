package conformance

import (
	"strings"
	"time"

	"github.com/freshet-go/freshet/consumed"
	"github.com/freshet-go/freshet/materialized"
	"github.com/freshet-go/freshet/processor"
	"github.com/freshet-go/freshet/produced"
	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

const ms = time.Millisecond

type (
	texts    = stream.Stream[string, string]
	table    = stream.Table[string, string]
	windowed = stream.Table[window.Key[string], string]
)

var text = serde.String()

// builder builds one of the catalogue's topologies, on topics that start with a prefix.
type builder struct {
	*stream.Builder
	prefix string
	// sinks has each sink's serde of windowed keys, or nil for plain ones.
	sinks map[string]serde.Serde[window.Key[string]]
}

func (b *builder) stream(topic string) texts {
	return b.Stream(b.prefix+topic, consumed.With(text, text))
}

func (b *builder) table(topic string) table {
	return b.Table(b.prefix+topic, consumed.With(text, text), topic)
}

func (b *builder) to(topic string, s texts) {
	b.sinks[topic] = nil
	s.To(b.prefix+topic, produced.With(text, text))
}

func (b *builder) out(s texts) { b.to("out", s) }

func (b *builder) outWindows(t windowed, keys serde.Serde[window.Key[string]]) {
	b.sinks["out"] = keys
	t.ToStream().To(b.prefix + "out")
}

func store(name string) materialized.Materialized[string] { return materialized.As(name, text) }

var catalogue = map[string]func(*builder){
	"stateless": func(b *builder) {
		b.out(b.stream("in").
			Filter(keep).
			FlatMapValues(func(v string) []string { return []string{v, strings.ToUpper(v)} }).
			Map(func(k, v string) (string, string) { return k + k, k + ":" + v }).
			FilterNot(func(_, v string) bool { return strings.HasSuffix(v, "0") }).
			FlatMap(func(k, v string) []stream.Pair[string, string] {
				return []stream.Pair[string, string]{{Key: k, Value: v}, {Key: v, Value: k}}
			}))
	},
	"split-merge": func(b *builder) {
		split := b.stream("left").Split()
		first := split.Branch(func(_, v string) bool { return tag(v) == "a" })
		second := split.Branch(func(_, v string) bool { return strings.HasPrefix(tag(v), "a") || tag(v) == "b" })
		b.to("rest", split.Default())
		b.out(first.MapValues(strings.ToUpper).Merge(second, b.stream("right")))
	},
	"aggregations": func(b *builder) {
		grouped := b.stream("in").GroupByKey()
		b.to("aggregate", grouped.Aggregate(add, store("aggregate")).ToStream())
		b.to("count", grouped.Count("count").ToStream().MapValues(decimal))
		b.to("reduce", grouped.Reduce(add, "reduce").ToStream())
	},
	"rekey-aggregate": func(b *builder) { b.out(b.stream("in").GroupBy(byTag).Aggregate(add, store("tags")).ToStream()) },

	"table-map-values": func(b *builder) {
		in := b.table("in")
		b.to("source", in.ToStream())
		b.out(in.MapValues(strings.ToUpper).ToStream())
	},
	"table-filter": func(b *builder) { b.out(b.table("in").Filter(keep).ToStream()) },
	"to-table":     func(b *builder) { b.out(b.stream("in").ToTable("rows").ToStream()) },
	"table-group-by": func(b *builder) {
		grouped := b.table("in").GroupBy(tagAndValue)
		b.to("aggregate", grouped.Aggregate(add, sub, store("aggregate")).ToStream())
		b.to("count", grouped.Count("count").ToStream().MapValues(decimal))
	},
	"suppress-time-limit": func(b *builder) { b.out(b.table("in").Suppress("held", stream.UntilTimeLimit(12*ms)).ToStream()) },
	"suppress-time-limit-bounded": func(b *builder) {
		b.out(b.table("in").Suppress("held", stream.UntilTimeLimit(12*ms).MaxRecords(2)).ToStream())
	},

	"stream-join-inner":                  innerJoin(window.Around(5*ms, 5*ms)),
	"stream-join-left":                   leftJoin(window.Around(5*ms, 5*ms)),
	"stream-join-outer":                  outerJoin(window.Around(5*ms, 5*ms)),
	"stream-join-left-grace":             leftJoin(window.Around(5*ms, 5*ms).Grace(5 * ms)),
	"stream-join-inner-asymmetric-grace": innerJoin(window.Around(2*ms, 7*ms).Grace(5 * ms)),
	"stream-join-outer-asymmetric-grace": outerJoin(window.Around(2*ms, 7*ms).Grace(5 * ms)),

	"stream-table-inner":     func(b *builder) { b.out(b.stream("left").JoinTable(b.table("right"), pair)) },
	"stream-table-left":      func(b *builder) { b.out(b.stream("left").LeftJoinTable(b.table("right"), leftPair)) },
	"stream-table-versioned": func(b *builder) { b.out(b.stream("left").LeftJoinTable(b.versioned(), leftPair)) },
	"stream-table-versioned-grace": func(b *builder) {
		b.out(b.stream("left").Reorder("waiting", window.Wait(5*ms)).LeftJoinTable(b.versioned(), leftPair))
	},
	"stream-global-inner": func(b *builder) { b.out(b.stream("left").JoinGlobal(b.global(), lookUpTag, pair)) },
	"stream-global-left":  func(b *builder) { b.out(b.stream("left").LeftJoinGlobal(b.global(), lookUpTag, leftPair)) },

	"table-join-inner": func(b *builder) { b.out(b.table("left").Join(b.table("right"), pair).ToStream()) },
	"table-join-left":  func(b *builder) { b.out(b.table("left").LeftJoin(b.table("right"), leftPair).ToStream()) },
	"table-join-outer": func(b *builder) { b.out(b.table("left").OuterJoin(b.table("right"), outerPair).ToStream()) },
	"foreign-key-inner": func(b *builder) {
		b.out(b.table("left").JoinForeignKey(b.table("right"), foreignKey, pair, "join").ToStream())
	},
	"foreign-key-left": func(b *builder) {
		b.out(b.table("left").LeftJoinForeignKey(b.table("right"), foreignKey, leftPair, "join").ToStream())
	},

	"cogroup": func(b *builder) { b.out(b.cogroup().Aggregate(store("both")).ToStream()) },
	"cogroup-tumbling": func(b *builder) {
		windows := window.Tumbling(10 * ms).Grace(5 * ms)
		b.outWindows(b.cogroup().WindowedBy(windows).Aggregate(store("both")), serde.TimeWindowed(text, windows))
	},
	"cogroup-session": func(b *builder) {
		b.outWindows(b.cogroup().WindowedBySession(window.Session(6*ms).Grace(5*ms)).Aggregate(merge, store("both")), serde.SessionWindowed(text))
	},

	"processor": func(b *builder) {
		seen := processor.NewKeyValueStore("seen", text, text)
		b.out(b.stream("in").Process("punctuated", punctuated(seen), seen))
	},
	"cascade": func(b *builder) {
		wide := window.Tumbling(20 * ms)
		b.outWindows(b.stream("in").GroupByKey().
			WindowedBy(window.Tumbling(10*ms).Grace(5*ms)).EmitFinal().Aggregate(add, store("narrow")).
			ToStream().SelectKey(func(k window.Key[string], _ string) string { return k.Key }).WithKeySerde(text).GroupByKey().
			WindowedBy(wide).EmitFinal().Reduce(merge, "wide"), serde.TimeWindowed(text, wide))
	},
	"chain-enrich": func(b *builder) {
		b.aggregateWindows(b.stream("left").Filter(keep).LeftJoinTable(b.table("right"), leftPair).SelectKey(byTag), "tumbling", "suppress", 5*ms)
	},
	"chain-tables": func(b *builder) {
		b.out(b.table("left").Filter(keep).Join(b.table("right"), pair).GroupBy(tagAndValue).Aggregate(add, sub, store("tags")).ToStream())
	},
}

func init() {
	for _, kind := range []string{"tumbling", "hopping", "sliding", "session"} {
		for _, emit := range []string{"updates", "final", "suppress"} {
			catalogue[kind+"-"+emit] = func(b *builder) { b.aggregateWindows(b.stream("in"), kind, emit, 0) }
			catalogue[kind+"-"+emit+"-grace"] = func(b *builder) { b.aggregateWindows(b.stream("in"), kind, emit, 5*ms) }
		}
	}
}

func (b *builder) aggregateWindows(in texts, kind, emit string, grace time.Duration) {
	var results windowed
	keys := serde.SessionWindowed(text)
	if kind == "session" {
		sessions := in.GroupByKey().WindowedBySession(window.Session(6 * ms).Grace(grace))
		if emit == "final" {
			sessions = sessions.EmitFinal()
		}
		results = sessions.Aggregate(add, merge, store("windows"))
	} else {
		def := map[string]window.Windows{
			"tumbling": window.Tumbling(10 * ms), "hopping": window.Hopping(10*ms, 4*ms), "sliding": window.Sliding(8 * ms),
		}[kind].Grace(grace)
		windows := in.GroupByKey().WindowedBy(def)
		if emit == "final" {
			windows = windows.EmitFinal()
		}
		results, keys = windows.Aggregate(add, store("windows")), serde.TimeWindowed(text, def)
	}
	if emit == "suppress" {
		results = results.Suppress("closed", stream.UntilWindowCloses())
	}
	b.outWindows(results, keys)
}

func innerJoin(within window.Join) func(*builder) {
	return func(b *builder) { b.out(b.stream("left").Join(b.stream("right"), pair, within, "join")) }
}

func leftJoin(within window.Join) func(*builder) {
	return func(b *builder) { b.out(b.stream("left").LeftJoin(b.stream("right"), leftPair, within, "join")) }
}

func outerJoin(within window.Join) func(*builder) {
	return func(b *builder) { b.out(b.stream("left").OuterJoin(b.stream("right"), outerPair, within, "join")) }
}

func (b *builder) versioned() table {
	return b.Table(b.prefix+"right", consumed.With(text, text), store("right").Versioned(20*ms))
}

func (b *builder) global() stream.GlobalTable[string, string] {
	return b.GlobalTable(b.prefix+"right", consumed.With(text, text), "right")
}

func lookUpTag(_, v string) (string, bool) { return tag(v), true }

func (b *builder) cogroup() stream.Cogrouped[string, string] {
	return b.stream("left").GroupByKey().Cogroup(add).Cogroup(b.stream("right").GroupByKey(), sub)
}

func punctuated(seen processor.KeyValueStore[string, string]) func(*processor.Context[string, string]) (processor.Func[string, string], error) {
	return func(c *processor.Context[string, string]) (processor.Func[string, string], error) {
		values := seen.Open(c)
		report := func(label string, thenDelete bool) func(time.Time) error {
			return func(now time.Time) error {
				for entry, err := range values.All(processor.Ascending) {
					if err == nil {
						err = c.Forward(record.Record[string, string]{Key: entry.Key, Value: label + entry.Value, Time: now})
					}
					if err == nil && thenDelete {
						err = values.Delete(entry.Key)
					}
					if err != nil {
						return err
					}
				}
				return nil
			}
		}
		c.Schedule(20*ms, processor.StreamTime, report("stream:", false))
		c.Schedule(100*ms, processor.WallTime, report("wall:", true))
		return func(rec record.Record[string, string]) error {
			sofar, _, err := values.Get(rec.Key)
			if err == nil {
				err = values.Put(rec.Key, add(sofar, rec.Value))
			}
			if err != nil {
				return err
			}
			rec.Value += "@" + decimal(c.StreamTime().UnixMilli())
			return c.Forward(rec)
		}, nil
	}
}
