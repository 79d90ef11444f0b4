package recorder;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.TreeSet;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.test.TestRecord;
import recorder.Recording.Header;
import recorder.Recording.Input;
import recorder.Recording.Output;
import recorder.Recording.Step;

/** Runs one topology in Kafka Streams' test driver, a step at a time, with the cache off. */
final class Driver implements AutoCloseable {
    private final Entry entry;
    private final Path stateDir = Files.createTempDirectory("recorder");
    private final TopologyTestDriver driver;

    Driver(Entry entry) throws IOException {
        this.entry = entry;
        Properties config = new Properties();
        config.put(StreamsConfig.APPLICATION_ID_CONFIG, "recorder");
        config.put(StreamsConfig.STATE_DIR_CONFIG, stateDir.toString());
        config.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        config.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        config.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        StreamsBuilder builder = new StreamsBuilder();
        entry.topology.accept(builder);
        driver = new TopologyTestDriver(builder.build(), config, Instant.EPOCH);
    }

    /** Returns the script with the outputs that Kafka Streams gives. */
    static Recording record(Catalogue catalogue, Recording script) throws IOException {
        Header header = script.header();
        try (Driver driver = new Driver(catalogue.get(header.topology()))) {
            return new Recording(Header.of(header.topology(), header.seed()), script.steps().stream().map(driver::run).toList());
        }
    }

    /** Returns the step with the outputs that Kafka Streams gives. */
    Step run(Step step) {
        Input in = step.in();
        if (in == null) {
            driver.advanceWallClockTime(Duration.ofMillis(step.advance()));
        } else {
            driver.createInputTopic(in.topic(), new StringSerializer(), new StringSerializer())
                    .pipeInput(in.key(), in.value(), in.ts());
        }
        List<Output> out = new ArrayList<>();
        for (String topic : new TreeSet<>(entry.sinks)) {
            driver.createOutputTopic(topic, new ByteArrayDeserializer(), new StringDeserializer())
                    .readRecordsToList()
                    .forEach(record -> out.add(decode(topic, record)));
        }
        return new Step(in, step.advance(), out);
    }

    private Output decode(String topic, TestRecord<byte[], String> record) {
        if (entry.windowedKeys == null) {
            String key = record.key() == null ? null : new String(record.key(), UTF_8);
            return new Output(topic, key, null, null, record.value(), record.timestamp());
        }
        var key = entry.windowedKeys.deserializer().deserialize(topic, record.key());
        return new Output(topic, key.key(), key.window().start(), key.window().end(), record.value(), record.timestamp());
    }

    @Override
    public void close() throws IOException {
        driver.close();
        Utils.delete(stateDir.toFile());
    }
}
