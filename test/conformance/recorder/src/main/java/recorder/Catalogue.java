package recorder;

import static java.time.Duration.ofMillis;
import static org.apache.kafka.streams.KeyValue.pair;
import static recorder.Entry.Source.stream;
import static recorder.Entry.Source.table;
import static recorder.Functions.keep;
import static recorder.Functions.tag;
import static recorder.Functions.upper;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.kstream.Suppressed.BufferConfig;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;
import recorder.Entry.Source;

/** The topologies that recordings name. Keys and values are strings, by the default serdes. */
final class Catalogue {
    enum Emit { UPDATES, FINAL, SUPPRESS }

    private static final Initializer<String> EMPTY = () -> "";
    private static final Aggregator<String, String, String> ADD = (k, v, state) -> Functions.add(state, v);
    private static final Aggregator<String, String, String> SUB = (k, v, state) -> Functions.sub(state, v);
    private static final Merger<String, String> MERGE = (k, a, b) -> Functions.merge(a, b);
    private static final ValueJoiner<String, String, String> PAIR = Functions::pair;
    private static final Serde<Windowed<String>> SESSION_KEYS = WindowedSerdes.sessionWindowedSerdeFrom(String.class);

    private static final int SIZE = 10;
    private static final int ADVANCE = 4;
    private static final int DIFFERENCE = 8;
    private static final int GAP = 6;
    private static final int GRACE = 5;

    private final Map<String, Entry> entries = new TreeMap<>();

    Catalogue() {
        streams();
        for (Emit emit : Emit.values()) {
            windows(emit, 0);
            windows(emit, GRACE);
        }
        tables();
        streamJoins();
        lookups();
        tableJoins();
        cogroups();
        chains();
    }

    Set<String> names() {
        return entries.keySet();
    }

    Entry get(String name) {
        if (!entries.containsKey(name)) {
            throw new IllegalArgumentException("no topology is named " + name + "; the catalogue has " + names());
        }
        return entries.get(name);
    }

    private void streams() {
        add("stateless", List.of(stream("in")), b -> in(b, "in")
                .filter((k, v) -> keep(v))
                .flatMapValues(v -> List.of(v, upper(v)))
                .map((k, v) -> pair(k + k, k + ":" + v))
                .filterNot((k, v) -> v.endsWith("0"))
                .flatMap((k, v) -> List.of(pair(k, v), pair(v, k)))
                .to("out"));

        add("split-merge", List.of(stream("left").withNullKeys(), stream("right").withNullKeys()), b -> {
            var branches = in(b, "left").split(Named.as("branch-"))
                    .branch((k, v) -> tag(v).equals("a"), Branched.as("first"))
                    .branch((k, v) -> tag(v).startsWith("a") || tag(v).equals("b"), Branched.as("second"))
                    .defaultBranch(Branched.withConsumer(rest -> rest.to("rest")));
            branches.get("branch-first").mapValues(Functions::upper)
                    .merge(branches.get("branch-second"))
                    .merge(in(b, "right"))
                    .to("out");
        }).sinks("out", "rest");

        add("aggregations", List.of(stream("in").withNullKeys()), b -> {
            var grouped = in(b, "in").groupByKey();
            grouped.aggregate(EMPTY, ADD).toStream().to("aggregate");
            grouped.count().toStream().mapValues(n -> n.toString()).to("count");
            grouped.reduce(Functions::add).toStream().to("reduce");
        }).sinks("aggregate", "count", "reduce");

        add("rekey-aggregate", List.of(stream("in")),
                b -> in(b, "in").groupBy((k, v) -> tag(v)).aggregate(EMPTY, ADD).toStream().to("out"));

        add("processor", List.of(stream("in")), b -> {
            b.addStateStore(Stores.keyValueStoreBuilder(
                    Stores.persistentKeyValueStore(Punctuating.STORE), Serdes.String(), Serdes.String()));
            in(b, "in").process(Punctuating::new, Punctuating.STORE).to("out");
        }).usesWallClock();
    }

    private void windows(Emit emit, int grace) {
        String suffix = "-" + emit.name().toLowerCase(Locale.ROOT) + (grace > 0 ? "-grace" : "");
        var sources = List.of(stream("in").withNullKeys());
        var tumbling = tumbling(SIZE, grace);

        addWindowed("tumbling" + suffix, sources, timeKeys(SIZE),
                b -> aggregate(in(b, "in").groupByKey().windowedBy(tumbling), emit));
        addWindowed("hopping" + suffix, sources, timeKeys(SIZE),
                b -> aggregate(in(b, "in").groupByKey().windowedBy(tumbling.advanceBy(ofMillis(ADVANCE))), emit));
        addWindowed("session" + suffix, sources, SESSION_KEYS, b -> {
            var windowed = in(b, "in").groupByKey().windowedBy(sessions(grace));
            return suppress(windowed.emitStrategy(strategy(emit)).aggregate(EMPTY, ADD, MERGE, store("windows", emit)), emit);
        }).avoiding(new SessionCases(GAP, grace, emit));

        // Without grace, suppress releases every sliding window a millisecond early.
        if (emit != Emit.SUPPRESS || grace > 0) {
            var sliding = SlidingWindows.ofTimeDifferenceAndGrace(ofMillis(DIFFERENCE), ofMillis(grace));
            addWindowed("sliding" + suffix, sources, timeKeys(DIFFERENCE),
                    b -> aggregate(in(b, "in").groupByKey().windowedBy(sliding), emit))
                    .avoiding(new SlidingCases(DIFFERENCE, grace, emit));
        }
    }

    private void tables() {
        add("table-map-values", List.of(table("in").withNullKeys()), b -> {
            var source = rows(b, "in");
            source.toStream().to("source");
            source.mapValues(Functions::upper).toStream().to("out");
        }).sinks("out", "source");

        add("table-filter", List.of(table("in")), b -> rows(b, "in").filter((k, v) -> keep(v)).toStream().to("out"));
        add("to-table", List.of(table("in").withNullKeys()), b -> in(b, "in").toTable().toStream().to("out"));

        add("table-group-by", List.of(table("in")), b -> {
            var grouped = rows(b, "in").groupBy((k, v) -> pair(tag(v), v));
            grouped.aggregate(EMPTY, ADD, SUB).toStream().to("aggregate");
            grouped.count().toStream().mapValues(n -> n.toString()).to("count");
        }).sinks("aggregate", "count");

        Duration limit = ofMillis(12);
        add("suppress-time-limit", List.of(table("in")), b -> rows(b, "in")
                .suppress(Suppressed.untilTimeLimit(limit, BufferConfig.unbounded())).toStream().to("out"));
        add("suppress-time-limit-bounded", List.of(table("in")), b -> rows(b, "in")
                .suppress(Suppressed.untilTimeLimit(limit, BufferConfig.maxRecords(2).emitEarlyWhenFull())).toStream().to("out"));
    }

    private void streamJoins() {
        streamJoin("inner", JoinCases.Kind.INNER, 5, 5, 0);
        streamJoin("left", JoinCases.Kind.LEFT, 5, 5, 0);
        streamJoin("outer", JoinCases.Kind.OUTER, 5, 5, 0);
        streamJoin("left-grace", JoinCases.Kind.LEFT, 5, 5, GRACE);
        streamJoin("inner-asymmetric-grace", JoinCases.Kind.INNER, 2, 7, GRACE);
        streamJoin("outer-asymmetric-grace", JoinCases.Kind.OUTER, 2, 7, GRACE);
    }

    private void streamJoin(String name, JoinCases.Kind kind, int before, int after, int grace) {
        var windows = JoinWindows.ofTimeDifferenceAndGrace(ofMillis(before), ofMillis(grace)).after(ofMillis(after));
        add("stream-join-" + name, List.of(stream("left").withNullKeys(), stream("right").withNullKeys()), b -> {
            var left = in(b, "left");
            var right = in(b, "right");
            KStream<String, String> joined = switch (kind) {
                case INNER -> left.join(right, PAIR, windows);
                case LEFT -> left.leftJoin(right, PAIR, windows);
                case OUTER -> left.outerJoin(right, PAIR, windows);
            };
            joined.to("out");
        }).avoiding(new JoinCases(kind, before, after, grace));
    }

    private void lookups() {
        var sources = List.of(stream("left").withNullKeys(), table("right"));
        add("stream-table-inner", sources, b -> in(b, "left").join(rows(b, "right"), PAIR).to("out"));
        add("stream-table-left", sources, b -> in(b, "left").leftJoin(rows(b, "right"), PAIR).to("out"));
        add("stream-global-inner", sources, b -> in(b, "left").join(global(b), (k, v) -> tag(v), PAIR).to("out"));
        add("stream-global-left", sources, b -> in(b, "left").leftJoin(global(b), (k, v) -> tag(v), PAIR).to("out"));

        var keyed = List.of(stream("left"), table("right"));
        var waiting = Joined.with(Serdes.String(), Serdes.String(), Serdes.String(), "join", ofMillis(GRACE));
        add("stream-table-versioned", keyed, b -> in(b, "left").leftJoin(versioned(b), PAIR).to("out"));
        add("stream-table-versioned-grace", keyed, b -> in(b, "left").leftJoin(versioned(b), PAIR, waiting).to("out"));
    }

    private void tableJoins() {
        var sources = List.of(table("left"), table("right"));
        add("table-join-inner", sources, b -> rows(b, "left").join(rows(b, "right"), PAIR).toStream().to("out"));
        add("table-join-left", sources, b -> rows(b, "left").leftJoin(rows(b, "right"), PAIR).toStream().to("out"));
        add("table-join-outer", sources, b -> rows(b, "left").outerJoin(rows(b, "right"), PAIR).toStream().to("out"));

        Function<String, String> foreignKey = v -> tag(v).equals("z") ? null : tag(v);
        add("foreign-key-inner", sources, b -> rows(b, "left").join(rows(b, "right"), foreignKey, PAIR).toStream().to("out"));
        add("foreign-key-left", sources, b -> rows(b, "left").leftJoin(rows(b, "right"), foreignKey, PAIR).toStream().to("out"));
    }

    private void cogroups() {
        var sources = List.of(stream("left"), stream("right"));
        add("cogroup", sources, b -> cogroup(b).aggregate(EMPTY).toStream().to("out"));
        addWindowed("cogroup-tumbling", sources, timeKeys(SIZE), b -> cogroup(b).windowedBy(tumbling(SIZE, GRACE)).aggregate(EMPTY))
                .avoiding(new TumblingCogroupCases(SIZE, GRACE));
        addWindowed("cogroup-session", sources, SESSION_KEYS, b -> cogroup(b).windowedBy(sessions(GRACE)).aggregate(EMPTY, MERGE))
                .avoiding(new SessionCases(GAP, GRACE, Emit.UPDATES));
    }

    private void chains() {
        addWindowed("cascade", List.of(stream("in")), timeKeys(2 * SIZE),
                b -> aggregate(in(b, "in").groupByKey().windowedBy(tumbling(SIZE, GRACE)), Emit.FINAL)
                        .toStream()
                        .selectKey((window, v) -> window.key())
                        .groupByKey(Grouped.with(Serdes.String(), Serdes.String()))
                        .windowedBy(tumbling(2 * SIZE, 0))
                        .emitStrategy(EmitStrategy.onWindowClose())
                        .reduce(Functions::merge, store("longer-windows", Emit.FINAL)));

        addWindowed("chain-enrich", List.of(stream("left"), table("right")), timeKeys(SIZE), b -> {
            var enriched = in(b, "left").filter((k, v) -> keep(v)).leftJoin(rows(b, "right"), PAIR);
            return aggregate(enriched.selectKey((k, v) -> tag(v)).groupByKey().windowedBy(tumbling(SIZE, GRACE)), Emit.SUPPRESS);
        });

        add("chain-tables", List.of(table("left"), table("right")), b -> rows(b, "left")
                .filter((k, v) -> keep(v))
                .join(rows(b, "right"), PAIR)
                .groupBy((k, v) -> pair(tag(v), v))
                .aggregate(EMPTY, ADD, SUB)
                .toStream()
                .to("out"));
    }

    private Entry add(String name, List<Source> sources, Consumer<StreamsBuilder> topology) {
        entries.put(name, new Entry(sources, topology));
        return entries.get(name);
    }

    private Entry addWindowed(String name, List<Source> sources, Serde<Windowed<String>> keys,
            Function<StreamsBuilder, KTable<Windowed<String>, String>> result) {
        return add(name, sources, b -> result.apply(b).toStream().to("out", Produced.keySerde(keys))).windowedKeys(keys);
    }

    private static KStream<String, String> in(StreamsBuilder b, String topic) {
        return b.stream(topic, Consumed.with(Serdes.String(), Serdes.String()));
    }

    private static KTable<String, String> rows(StreamsBuilder b, String topic) {
        return b.table(topic, Materialized.<String, String, KeyValueStore<Bytes, byte[]>>as(topic + "-rows"));
    }

    private static KTable<String, String> versioned(StreamsBuilder b) {
        return b.table("right", Materialized.<String, String>as(Stores.persistentVersionedKeyValueStore("versions", ofMillis(20))));
    }

    private static GlobalKTable<String, String> global(StreamsBuilder b) {
        return b.globalTable("right");
    }

    private static CogroupedKStream<String, String> cogroup(StreamsBuilder b) {
        return in(b, "left").groupByKey().cogroup(ADD).cogroup(in(b, "right").groupByKey(), SUB);
    }

    private static TimeWindows tumbling(int size, int grace) {
        return TimeWindows.ofSizeAndGrace(ofMillis(size), ofMillis(grace));
    }

    private static SessionWindows sessions(int grace) {
        return SessionWindows.ofInactivityGapAndGrace(ofMillis(GAP), ofMillis(grace));
    }

    private static Serde<Windowed<String>> timeKeys(int size) {
        return WindowedSerdes.timeWindowedSerdeFrom(String.class, size);
    }

    private static KTable<Windowed<String>, String> aggregate(TimeWindowedKStream<String, String> windowed, Emit emit) {
        return suppress(windowed.emitStrategy(strategy(emit)).aggregate(EMPTY, ADD, store("windows", emit)), emit);
    }

    private static EmitStrategy strategy(Emit emit) {
        return emit == Emit.FINAL ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate();
    }

    private static KTable<Windowed<String>, String> suppress(KTable<Windowed<String>, String> updates, Emit emit) {
        return emit == Emit.SUPPRESS ? updates.suppress(Suppressed.untilWindowCloses(BufferConfig.unbounded())) : updates;
    }

    /** At its default retention, Kafka Streams loses final results that expire in the step that closes them. */
    private static <S extends StateStore> Materialized<String, String, S> store(String name, Emit emit) {
        var store = Materialized.<String, String, S>as(name).withKeySerde(Serdes.String()).withValueSerde(Serdes.String());
        return emit == Emit.FINAL ? store.withRetention(Duration.ofDays(1)) : store;
    }
}
