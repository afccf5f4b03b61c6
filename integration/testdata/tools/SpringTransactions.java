import java.util.Map;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.*;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * SERVER: an application starts twice, the second time with more partitions. Each time it runs four
 * transactions of 100 numbers over two topics, of which the second and the third throw.
 */
public class SpringTransactions {
    static class Failure extends RuntimeException {}

    public static void main(String[] args) {
        run(args[0], 0, 3);
        run(args[0], 400, 5);
    }

    static void run(String server, int first, int partitions) {
        Map<String, Object> settings = Map.of("bootstrap.servers", server);
        var admin = new KafkaAdmin(settings);
        admin.setFatalIfBrokerNotAvailable(true);
        var producers = new DefaultKafkaProducerFactory<>(settings, new StringSerializer(), new StringSerializer());
        producers.setTransactionIdPrefix("spring-");

        try (var context = new GenericApplicationContext()) {
            context.registerBean(KafkaAdmin.class, () -> admin);
            context.registerBean("orders", NewTopic.class, () -> TopicBuilder.name("orders").partitions(partitions).replicas(1).build());
            context.registerBean("audit", NewTopic.class, () -> TopicBuilder.name("audit").build());
            context.registerBean(ProducerFactory.class, () -> producers);
            context.refresh();
            var template = new KafkaTemplate<>(producers);
            var managed = new TransactionTemplate(new KafkaTransactionManager<>(producers));

            for (int i = 0; i < 4; i++) {
                int from = first + 100 * i;
                boolean fails = i == 1 || i == 2;
                Runnable work = () -> {
                    for (int n = from; n < from + 100; n++) {
                        template.send("orders", n % partitions, null, "{\"n\":" + n + "}");
                        // Waiting makes sure that the server has what is rolled back.
                        template.send("audit", "{\"n\":" + n + "}").join();
                    }
                    template.flush();
                    if (fails) throw new Failure();
                };
                try {
                    if (i % 2 == 0) {
                        managed.executeWithoutResult(status -> work.run());
                    } else {
                        template.executeInTransaction(operations -> {
                            work.run();
                            return null;
                        });
                    }
                } catch (Failure expected) {
                    System.out.println("rolled back " + from);
                }
            }
        }
    }
}
