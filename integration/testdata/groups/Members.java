import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** SERVER: runs the members that standard input asks for. groups_drivers_test.go has the protocol. */
public class Members {
    static final Set<String> wanted = ConcurrentHashMap.newKeySet();

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("leave")) {
                wanted.remove(words[1]);
                continue;
            }
            wanted.add(words[1]);
            new Thread(() -> {
                try {
                    consume(args[0], words[1], words[2], words[3]);
                    System.out.println(words[1] + " left");
                } catch (RuntimeException e) {
                    System.out.println(words[1] + " failed: " + e);
                }
            }).start();
        }
        System.exit(0);
    }

    static void consume(String server, String name, String topic, String manner) {
        Map<String, Object> settings = new HashMap<>(Map.of(
            "bootstrap.servers", server, "group.id", topic, "auto.offset.reset", "earliest",
            "heartbeat.interval.ms", 200, "auto.commit.interval.ms", 200));
        switch (manner) {
            case "cooperative" -> settings.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
            case "static" -> settings.put("group.instance.id", "only");
            case "new" -> {
                settings.remove("heartbeat.interval.ms");
                settings.put("group.protocol", "consumer");
            }
            case "copy" -> settings.putAll(Map.of("enable.auto.commit", false, "isolation.level", "read_committed", "max.poll.records", 10));
            default -> {}
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
                var producer = manner.equals("copy") ? producer(server, name) : null) {
            consumer.subscribe(List.of(topic));
            while (wanted.contains(name)) {
                var records = consumer.poll(Duration.ofMillis(100));
                if (producer == null || records.isEmpty() || copy(consumer, producer, records, topic + "-out")) {
                    records.forEach(record -> System.out.println(name + " " + record.value()));
                }
            }
        }
    }

    static KafkaProducer<String, String> producer(String server, String name) {
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", server, "transactional.id", name), new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    static boolean copy(KafkaConsumer<String, String> consumer, KafkaProducer<String, String> producer, ConsumerRecords<String, String> records, String out) {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        producer.beginTransaction();
        for (var record : records) {
            producer.send(new ProducerRecord<>(out, record.value()));
            offsets.put(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1));
        }
        try {
            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
            producer.commitTransaction();
            return true;
        } catch (CommitFailedException rebalanced) {
            producer.abortTransaction();
            records.partitions().forEach(partition -> consumer.seek(partition, records.records(partition).get(0).offset()));
            return false;
        }
    }
}
