import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.kstream.internals.TimeWindow;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.WindowStore;

/** The Kafka Streams side of each test, on topics whose names start with a prefix. */
final class Topologies {
    private static final Serde<String> TEXT = Serdes.String();
    private static final Serde<Long> LONG = Serdes.Long();
    private static final Duration MINUTE = Duration.ofMinutes(1);
    private static final Duration GRACE = Duration.ofSeconds(10);
    private static final Duration DAY = Duration.ofDays(1);
    private static final Serde<Windowed<String>> MINUTE_KEYS =
            WindowedSerdes.timeWindowedSerdeFrom(String.class, MINUTE.toMillis());
    private static final Serde<Windowed<String>> SESSION_KEYS = WindowedSerdes.sessionWindowedSerdeFrom(String.class);

    private final StreamsBuilder builder = new StreamsBuilder();
    private final String prefix;

    Topologies(String prefix) {
        this.prefix = prefix;
    }

    Topology build(String name) {
        switch (name) {
            case "enrich" -> enrich();
            case "metering" -> metering();
            case "unportable" -> unportable();
            default -> throw new IllegalArgumentException("no topology is named " + name);
        }
        return builder.build();
    }

    /** Joins windowed results with a table that is keyed by sensor alone. */
    private void enrich() {
        // The table's serde leaves the window out, so a lookup needs no change of key.
        Serde<Windowed<String>> sensorOnly = Serdes.serdeFrom(
                (topic, key) -> TEXT.serializer().serialize(topic, key.key()),
                (topic, data) -> new Windowed<>(TEXT.deserializer().deserialize(topic, data), new TimeWindow(0, 1)));
        builder.stream(prefix + "minutes", Consumed.with(MINUTE_KEYS, LONG))
                .leftJoin(builder.table(prefix + "sites", Consumed.with(sensorOnly, TEXT)), (sum, site) -> site + " " + sum)
                .to(prefix + "enriched", Produced.with(MINUTE_KEYS, TEXT));
    }

    /** Has a store of each kind that can be taken over, and a repartition. */
    private void metering() {
        KStream<String, Long> readings = readings();
        KGroupedStream<String, Long> bySensor = readings.groupByKey();
        bySensor.reduce(Long::sum, Materialized.as("totals")).toStream().to(prefix + "totals", Produced.with(TEXT, LONG));
        readings.foreach((sensor, value) -> Application.see(value));

        // With the default retention, a window can expire before it is emitted.
        bySensor.windowedBy(TimeWindows.ofSizeAndGrace(MINUTE, GRACE))
                .emitStrategy(EmitStrategy.onWindowClose())
                .reduce(Long::sum, Materialized.<String, Long, WindowStore<Bytes, byte[]>>as("minutes").withRetention(DAY))
                .toStream().to(prefix + "minutes", Produced.with(MINUTE_KEYS, LONG));

        SessionWindows sessions = SessionWindows.ofInactivityGapAndGrace(Duration.ofSeconds(15), GRACE);
        bySensor.windowedBy(sessions)
                .reduce(Long::sum, Materialized.<String, Long, SessionStore<Bytes, byte[]>>as("bursts").withRetention(DAY))
                .toStream().to(prefix + "bursts", Produced.with(SESSION_KEYS, LONG));
        bySensor.windowedBy(sessions)
                .emitStrategy(EmitStrategy.onWindowClose())
                .reduce(Long::sum, Materialized.<String, Long, SessionStore<Bytes, byte[]>>as("ended-bursts").withRetention(DAY))
                .toStream().to(prefix + "ended-bursts", Produced.with(SESSION_KEYS, LONG));

        KGroupedStream<String, String> bySite = readings
                .join(builder.table(prefix + "sites", Consumed.with(TEXT, TEXT), Materialized.as("sites")), (value, site) -> site)
                .groupBy((sensor, site) -> site, Grouped.with("by-site", TEXT, TEXT));
        bySite.count(Materialized.as("site-counts")).toStream().to(prefix + "site-counts", Produced.with(TEXT, LONG));
        bySite.windowedBy(TimeWindows.ofSizeAndGrace(MINUTE, DAY))
                .count(Materialized.as("site-minutes"))
                .toStream().to(prefix + "site-minutes", Produced.with(MINUTE_KEYS, LONG));
    }

    /** Has stores that cannot be taken over. */
    private void unportable() {
        KStream<String, Long> readings = readings();
        readings.groupByKey().reduce(Long::sum, Materialized.as("totals"))
                .suppress(Suppressed.untilTimeLimit(DAY, Suppressed.BufferConfig.unbounded()).withName("held"))
                .toStream().to(prefix + "totals", Produced.with(TEXT, LONG));
        readings.join(builder.stream(prefix + "alarms", Consumed.with(TEXT, LONG)), Long::sum,
                        JoinWindows.ofTimeDifferenceWithNoGrace(MINUTE), StreamJoined.with(TEXT, LONG, LONG).withStoreName("pairs"))
                .to(prefix + "totals", Produced.with(TEXT, LONG));
        readings.groupByKey().windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(GRACE, GRACE)).count(Materialized.as("recent"));
    }

    private KStream<String, Long> readings() {
        return builder.stream(prefix + "readings", Consumed.with(TEXT, LONG));
    }
}
