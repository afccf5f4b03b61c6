import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Refused ADDRESS TOPIC: prints what two kinds of consumer and a transactional producer throw. */
public class Refused {
    static final Duration PATIENCE = Duration.ofSeconds(40);

    public static void main(String[] args) {
        attempt("assign", () -> {
            var consumer = consumer(Map.of("bootstrap.servers", args[0], "auto.offset.reset", "earliest"));
            consumer.assign(List.of(new TopicPartition(args[1], 0)));
            consumer.poll(PATIENCE);
        });
        attempt("subscribe", () -> {
            var consumer = consumer(Map.of("bootstrap.servers", args[0], "group.id", "group"));
            consumer.subscribe(List.of(args[1]));
            consumer.poll(PATIENCE);
        });
        attempt("transact", () -> {
            Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "transactional.id", "id");
            new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer()).initTransactions();
        });
        System.exit(0);
    }

    static KafkaConsumer<String, String> consumer(Map<String, Object> settings) {
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    static void attempt(String name, Runnable steps) {
        try {
            steps.run();
            System.out.println("java " + name + ": no error");
        } catch (RuntimeException error) {
            System.out.println("java " + name + ": " + error);
        }
    }
}
