import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicCollection;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.KafkaAdmin;

/** SERVER: Spring declares a topic twice, Admin deletes it by id, and one producer outlives it. */
public class Topics {
    static final String TOPIC = "beans";

    public static void main(String[] args) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
        KafkaAdmin spring = new KafkaAdmin(settings);
        spring.setModifyTopicConfigs(true);
        try (Admin admin = Admin.create(settings);
                var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            System.out.println("at first: " + show(admin) + " " + show(admin));
            spring.createOrModifyTopics(TopicBuilder.name(TOPIC).partitions(3).replicas(3).compact().config("lakeward.format", "text").build());
            System.out.println("declared: " + show(admin));
            producer.send(new ProducerRecord<>(TOPIC, 0, null, "{\"n\":1}")).get();
            admin.deleteTopics(TopicCollection.ofTopicIds(List.of(describe(admin).topicId()))).all().get();

            spring.createOrModifyTopics(TopicBuilder.name(TOPIC).partitions(3).build());
            spring.createOrModifyTopics(TopicBuilder.name(TOPIC).partitions(5).config("lakeward.format", "json").build());
            System.out.println("declared again: " + show(admin));
            producer.send(new ProducerRecord<>(TOPIC, 0, null, "{\"n\":2}")).get();

            admin.deleteTopics(List.of(TOPIC)).all().get();
            System.out.println("deleted: " + show(admin) + " " + show(admin));
            producer.send(new ProducerRecord<>(TOPIC, 0, null, "{\"n\":3}")).get();
            System.out.println("sent to: " + show(admin));
        }
    }

    static TopicDescription describe(Admin admin) throws Exception {
        return admin.describeTopics(List.of(TOPIC)).allTopicNames().get().get(TOPIC);
    }

    static String show(Admin admin) throws Exception {
        try {
            int partitions = describe(admin).partitions().size();
            var resource = new ConfigResource(ConfigResource.Type.TOPIC, TOPIC);
            var config = admin.describeConfigs(List.of(resource)).all().get().get(resource);
            return partitions + " partitions, " + config.get("lakeward.format").value();
        } catch (ExecutionException e) {
            if (e.getCause() instanceof UnknownTopicOrPartitionException) {
                return "unknown";
            }
            throw e;
        }
    }
}
