package recorder;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** The processor of the topology "processor": a store, and a punctuator on each clock. */
final class Punctuating implements Processor<String, String, String, String> {
    static final String STORE = "seen";

    private ProcessorContext<String, String> context;
    private KeyValueStore<String, String> store;

    @Override
    public void init(ProcessorContext<String, String> context) {
        this.context = context;
        store = context.getStateStore(STORE);
        context.schedule(Duration.ofMillis(20), PunctuationType.STREAM_TIME, now -> forwardAll("stream:", now));
        context.schedule(Duration.ofMillis(100), PunctuationType.WALL_CLOCK_TIME, now -> {
            forwardAll("wall:", now);
            entries().forEach(entry -> store.delete(entry.key));
        });
    }

    @Override
    public void process(Record<String, String> record) {
        store.put(record.key(), Functions.add(Objects.requireNonNullElse(store.get(record.key()), ""), record.value()));
        context.forward(record.withValue(record.value() + "@" + context.currentStreamTimeMs()));
    }

    private void forwardAll(String prefix, long now) {
        entries().forEach(entry -> context.forward(new Record<>(entry.key, prefix + entry.value, now)));
    }

    private List<KeyValue<String, String>> entries() {
        List<KeyValue<String, String>> entries = new ArrayList<>();
        try (var all = store.all()) {
            all.forEachRemaining(entries::add);
        }
        return entries;
    }
}
