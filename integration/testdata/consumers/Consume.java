import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Consume ADDRESS: follows steps with kafka-clients. See consumers_drivers_test.go. */
public class Consume {
    static class Step {
        String topic;
        List<Integer> labels;
        long offset, millis, end;
        int count, waitMillis;
        boolean committed;
    }

    static final Gson gson = new Gson();

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Step step = gson.fromJson(line, Step.class);
            Map<String, Object> settings = Map.of(
                    "bootstrap.servers", args[0], "auto.offset.reset", "earliest", "fetch.max.wait.ms", step.waitMillis,
                    "isolation.level", step.committed ? "read_committed" : "read_uncommitted");
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                follow(consumer, step);
                say(Map.of("done", true));
            } catch (KafkaException e) {
                say(Map.of("done", true, "error", e.toString()));
            }
        }
    }

    static void follow(KafkaConsumer<String, String> consumer, Step step) {
        var partitions = step.labels.stream().map(label -> new TopicPartition(step.topic, label)).toList();
        consumer.assign(partitions);
        for (var p : partitions) {
            if (step.millis != 0) {
                consumer.seek(p, consumer.offsetsForTimes(Map.of(p, step.millis)).get(p).offset());
            } else if (step.offset >= 0) {
                consumer.seek(p, step.offset);
            }
        }
        for (int count = 0; count < step.count || partitions.stream().anyMatch(p -> consumer.position(p) < step.end); ) {
            for (var r : consumer.poll(Duration.ofMillis(50))) {
                say(Map.of("label", r.partition(), "offset", r.offset(), "millis", r.timestamp(), "value", Objects.toString(r.value())));
                count++;
            }
        }
    }

    static void say(Map<String, Object> line) {
        System.out.println(gson.toJson(line));
    }
}
