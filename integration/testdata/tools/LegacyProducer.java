import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** SERVER MILLIS TOPIC=CODEC...: sends its input to each topic with kafka-clients 0.9 or 0.10. */
public class LegacyProducer {
    public static void main(String[] args) throws Exception {
        List<String> lines = new String(System.in.readAllBytes()).lines().toList();
        for (String run : Arrays.copyOfRange(args, 2, args.length)) {
            String topic = run.split("=")[0];
            Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "compression.type", run.split("=")[1]);
            try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
                List<Future<RecordMetadata>> sent = new ArrayList<>();
                for (String line : lines) {
                    String[] fields = line.split(",", -1);
                    sent.add(producer.send(record(topic, Long.parseLong(args[1]) - sent.size(), bytes(fields[0]), bytes(fields[1]))));
                }
                for (int i = 0; i < sent.size(); i++) {
                    if (sent.get(i).get().offset() != i) {
                        throw new AssertionError(topic + ": record " + i + " was acknowledged at " + sent.get(i).get().offset());
                    }
                }
            }
        }
    }

    static byte[] bytes(String field) {
        return field.equals("-") ? null : Base64.getDecoder().decode(field);
    }

    @SuppressWarnings("unchecked")
    static ProducerRecord<byte[], byte[]> record(String topic, long millis, byte[] key, byte[] value) throws Exception {
        try {
            return ProducerRecord.class
                .getConstructor(String.class, Integer.class, Long.class, Object.class, Object.class)
                .newInstance(topic, null, millis, key, value);
        } catch (NoSuchMethodException noTimestampsYet) {
            return new ProducerRecord<>(topic, key, value);
        }
    }
}
