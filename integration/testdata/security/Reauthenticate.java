import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Keeps requests in flight until it has authenticated again five times, and prints how many records it sent. */
public class Reauthenticate {
    public static void main(String[] args) throws Exception {
        var properties = new Properties();
        properties.load(Files.newBufferedReader(Path.of(args[0])));
        // Small batches and a small buffer keep the pipeline full with few rows.
        properties.put("batch.size", "64");
        properties.put("buffer.memory", "8192");
        var failure = new AtomicReference<Exception>();
        int sent = 0;
        try (var producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer())) {
            while (failure.get() == null && metric(producer, "successful-reauthentication-total") < 5) {
                for (int i = 0; i < 100; i++) {
                    producer.send(new ProducerRecord<>("logs.load", "{\"n\":" + sent++ + "}"), (metadata, e) -> failure.compareAndSet(null, e));
                }
            }
            producer.flush();
            if (failure.get() != null || metric(producer, "failed-reauthentication-total") > 0) {
                throw new IllegalStateException("a record or an authentication failed", failure.get());
            }
        }
        System.out.println(sent);
    }

    static double metric(KafkaProducer<?, ?> producer, String name) {
        return (double) producer.metrics().values().stream().filter(m -> m.metricName().name().equals(name)).findAny().orElseThrow().metricValue();
    }
}
