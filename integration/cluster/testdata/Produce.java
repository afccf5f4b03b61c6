import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Produce ADDRESS TOPIC NAME PACE_MS: sends with the default settings, which are idempotent, until its input ends. */
public class Produce {
    public static void main(String[] args) throws Exception {
        var finishing = new AtomicBoolean();
        var watcher = new Thread(() -> {
            new java.util.Scanner(System.in).hasNext();
            finishing.set(true);
        });
        watcher.setDaemon(true);
        watcher.start();

        int n = 0;
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (; !finishing.get(); n++) {
                long sent = System.currentTimeMillis();
                String value = "{\"producer\":\"" + args[2] + "\",\"n\":" + n + "}";
                producer.send(new ProducerRecord<>(args[1], value),
                    (receipt, error) -> System.out.println(error == null ? "acknowledged " + sent : "failed " + error));
                Thread.sleep(Long.parseLong(args[3]));
            }
        }
        System.out.println("sent " + n);
    }
}
