import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringSerializer;

/** Refused KAFKA TOPIC: does what refused.py does, and then the same in transactions on TOPIC-txn. */
public class Refused {
    static String address;

    static KafkaProducer<String, String> producer(Map<String, Object> settings) {
        var all = new HashMap<>(settings);
        all.put("bootstrap.servers", address);
        return new KafkaProducer<>(all, new StringSerializer(), new StringSerializer());
    }

    static void send(KafkaProducer<String, String> producer, String topic, List<String> values) throws InterruptedException {
        var outcomes = values.stream().map(value -> producer.send(new ProducerRecord<>(topic, value))).toList();
        producer.flush();
        for (var outcome : outcomes) {
            try {
                outcome.get();
                System.out.println("stored");
            } catch (ExecutionException e) {
                System.out.println(e.getCause());
            }
        }
    }

    static List<String> numbers(int from, int to) {
        return java.util.stream.IntStream.range(from, to)
            .mapToObj(i -> i % 10 == 5 ? "{\"n\":\"x\"}" : "{\"n\":" + i + "}")
            .map(value -> value + " ".repeat(100)) // Tiny records share a batch, whatever its size.
            .toList();
    }

    public static void main(String[] args) throws Exception {
        address = args[0];
        var mixed = List.of("{\"n\":-1}", "{\"n\":\"x\"}", "{\"n\":-2}", "{\"n\":");
        try (var whole = producer(Map.of("linger.ms", 60_000)); var single = producer(Map.of("batch.size", 0))) {
            send(whole, args[1], mixed);
            send(whole, args[1], numbers(0, 4));
            send(single, args[1], numbers(4, 30));
        }
        try (var producer = producer(Map.of("linger.ms", 60_000, "transactional.id", "refused"))) {
            producer.initTransactions();
            producer.beginTransaction();
            send(producer, args[1] + "-txn", List.of("{\"n\":-3}"));
            send(producer, args[1] + "-txn", mixed);
            try {
                producer.commitTransaction();
            } catch (KafkaException e) {
                producer.abortTransaction();
            }
            producer.beginTransaction();
            send(producer, args[1] + "-txn", numbers(0, 2));
            producer.commitTransaction();
        }
    }
}
