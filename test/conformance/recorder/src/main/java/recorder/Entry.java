package recorder;

import java.util.List;
import java.util.function.Consumer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Windowed;

/** A topology of the catalogue, with what it takes to read its output and to write scripts for it. */
final class Entry {
    /** An input topic, and whether generated scripts leave out some of its keys and values. */
    record Source(String topic, boolean nullKeys, boolean nullValues) {
        static Source stream(String topic) {
            return new Source(topic, false, false);
        }

        static Source table(String topic) {
            return new Source(topic, false, true);
        }

        Source withNullKeys() {
            return new Source(topic, true, nullValues);
        }
    }

    final List<Source> sources;
    final Consumer<StreamsBuilder> topology;
    List<String> sinks = List.of("out");
    /** The serde of the output's keys, or null if they are plain strings. */
    Serde<Windowed<String>> windowedKeys;
    OpenCases openCases = OpenCases.NONE;
    boolean usesWallClock;

    Entry(List<Source> sources, Consumer<StreamsBuilder> topology) {
        this.sources = sources;
        this.topology = topology;
    }

    Entry sinks(String... topics) {
        sinks = List.of(topics);
        return this;
    }

    Entry windowedKeys(Serde<Windowed<String>> serde) {
        windowedKeys = serde;
        return this;
    }

    Entry avoiding(OpenCases cases) {
        openCases = cases;
        return this;
    }

    Entry usesWallClock() {
        usesWallClock = true;
        return this;
    }
}
