import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Driver ADDRESS: follows a plan with kafka-clients 2.x to 4.x. See matrix_driver_test.go. */
public class Driver {
    static class Header {
        String key, value;
    }

    static class Message {
        String key, value;
        List<Header> headers;
        Integer partition;
    }

    static class Step {
        String topic, end;
        Map<String, String> settings;
        List<Message> records;
    }

    public static void main(String[] args) throws Exception {
        var json = new Gson();
        var release = new Properties();
        release.load(KafkaProducer.class.getResourceAsStream("/kafka/kafka-version.properties"));
        System.out.println(json.toJson(release.getProperty("version")));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        KafkaProducer<byte[], byte[]> producer = null;
        String topic = null;
        for (String line; (line = input.readLine()) != null; ) {
            Step step = json.fromJson(line, Step.class);
            if (!step.topic.equals(topic)) {
                if (producer != null) producer.close();
                producer = open(args[0], step);
                topic = step.topic;
            }
            System.out.println(json.toJson(send(producer, step)));
        }
        if (producer != null) producer.close();
    }

    static KafkaProducer<byte[], byte[]> open(String address, Step step) {
        var settings = new Properties();
        settings.put("bootstrap.servers", address);
        settings.putAll(step.settings);
        var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
        if (!step.end.isEmpty()) producer.initTransactions();
        return producer;
    }

    static List<String> send(KafkaProducer<byte[], byte[]> producer, Step step) throws InterruptedException {
        if (!step.end.isEmpty()) producer.beginTransaction();
        var futures = new ArrayList<Future<?>>();
        for (Message message : step.records) {
            var record = new ProducerRecord<>(step.topic, message.partition, bytes(message.key), bytes(message.value));
            for (Header header : message.headers) record.headers().add(header.key, bytes(header.value));
            futures.add(producer.send(record));
        }
        var failures = new ArrayList<String>();
        for (Future<?> future : futures) {
            try {
                future.get();
                failures.add("");
            } catch (ExecutionException e) {
                failures.add(e.getCause().toString());
            }
        }
        if (step.end.equals("commit")) producer.commitTransaction();
        if (step.end.equals("abort")) producer.abortTransaction();
        return failures;
    }

    static byte[] bytes(String text) {
        return text == null ? null : Base64.getDecoder().decode(text);
    }
}
