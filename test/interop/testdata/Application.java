import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.internals.DefaultKafkaClientSupplier;

/**
 * Runs one of {@link Topologies} until standard input ends. Each argument is name=value: a setting
 * of Kafka Streams, or one of these.
 *
 * <ul>
 *   <li>test.topology and test.prefix choose the topology and its topics.
 *   <li>test.leave leaves the group on closing, which by default a member does not.
 *   <li>test.backlog leaves repartition topics unread, as a slow instance would.
 *   <li>test.freeze stops for good at the reading of that value, with its output sent but not committed.
 * </ul>
 */
public final class Application {
    private static final Properties settings = new Properties();
    private static Producer<byte[], byte[]> producer;

    public static void main(String[] args) throws Exception {
        for (String arg : args) {
            String[] setting = arg.split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        Topology topology = new Topologies(settings.getProperty("test.prefix")).build(settings.getProperty("test.topology"));
        System.out.println(topology.describe());

        KafkaStreams streams = settings.containsKey("test.backlog") || settings.containsKey("test.freeze")
                ? new KafkaStreams(topology, settings, new Clients())
                : new KafkaStreams(topology, settings);
        streams.setStateListener((state, before) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
        System.in.readAllBytes();
        if (settings.containsKey("test.leave")) {
            streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
        } else {
            streams.close();
        }
    }

    static void see(Long value) {
        if (value.toString().equals(settings.get("test.freeze"))) {
            producer.flush();
            System.out.println("frozen");
            new Semaphore(0).acquireUninterruptibly();
        }
    }

    private static final class Clients extends DefaultKafkaClientSupplier {
        @Override
        public Producer<byte[], byte[]> getProducer(Map<String, Object> config) {
            producer = super.getProducer(config);
            return producer;
        }

        @Override
        @SuppressWarnings("unchecked")
        public Consumer<byte[], byte[]> getConsumer(Map<String, Object> config) {
            Consumer<byte[], byte[]> consumer = super.getConsumer(config);
            return (Consumer<byte[], byte[]>) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Consumer.class},
                    (proxy, method, args) -> {
                        if (method.getName().equals("poll") && settings.containsKey("test.backlog")) {
                            consumer.pause(consumer.assignment().stream().filter(p -> p.topic().endsWith("-repartition")).toList());
                        }
                        try {
                            return method.invoke(consumer, args);
                        } catch (InvocationTargetException e) {
                            throw e.getCause();
                        }
                    });
        }
    }
}
