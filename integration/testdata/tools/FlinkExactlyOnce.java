import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.*;
import org.apache.flink.runtime.state.*;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.*;

/**
 * SERVER FOLDER COUNT TOPIC=STRATEGY...: for each topic, a job sends COUNT numbers through the
 * exactly-once sink, and fails once. Before it fails, it prints "holding TOPIC" and waits for a line of input.
 */
public class FlinkExactlyOnce {
    static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));
    static final AtomicBoolean FAILED = new AtomicBoolean();

    public static void main(String[] args) throws Exception {
        for (String run : Arrays.copyOfRange(args, 3, args.length)) {
            String topic = run.split("=")[0];
            Path checkpoints = Path.of(args[1], topic);
            var settings = new HashMap<String, String>();
            for (String address : List.of("rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")) {
                settings.put(address, "127.0.0.1");
            }
            settings.put("execution.checkpointing.interval", "200 ms");
            settings.put("execution.checkpointing.dir", checkpoints.toUri().toString());
            settings.put("execution.checkpointing.create-subdir", "false");
            settings.put("restart-strategy.type", "fixed-delay");
            // A second failure would be the server's doing, and ends the job.
            settings.put("restart-strategy.fixed-delay.attempts", "1");
            settings.put("restart-strategy.fixed-delay.delay", "0 s");

            FAILED.set(false);
            var flink = StreamExecutionEnvironment.createLocalEnvironment(2, Configuration.fromMap(settings));
            flink.fromSequence(0, Long.parseLong(args[2]) - 1)
                .flatMap(new FailOnce(topic, checkpoints.toString()))
                .sinkTo(KafkaSink.<String>builder()
                    .setBootstrapServers(args[0])
                    .setRecordSerializer(KafkaRecordSerializationSchema.builder().setTopic(topic).setValueSerializationSchema(new SimpleStringSchema()).build())
                    .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                    .setTransactionalIdPrefix(topic)
                    .setTransactionNamingStrategy(TransactionNamingStrategy.valueOf(run.split("=")[1]))
                    .setProperty("interceptor.classes", Acknowledgements.class.getName())
                    .build());
            flink.execute(topic);
            System.out.println("finished " + topic);
        }
    }

    /**
     * Fails at the worst moment: a checkpoint is complete, its transaction is not committed yet,
     * and the next transaction has a record on the server. The sink shares this function's thread,
     * so it cannot hear of the checkpoint while the function holds on.
     */
    static class FailOnce extends RichFlatMapFunction<Long, String> implements CheckpointedFunction, CheckpointListener {
        final String topic, checkpoints;
        long pending = -1;
        int commits, sinceSnapshot;

        FailOnce(String topic, String checkpoints) {
            this.topic = topic;
            this.checkpoints = checkpoints;
        }

        @Override
        public void flatMap(Long n, Collector<String> out) throws Exception {
            out.collect("{\"n\":" + n + "}");
            sinceSnapshot++;
            if (pending >= 0 && commits > 0 && FAILED.compareAndSet(false, true)) {
                Acknowledgements.awaitAll();
                while (!Files.exists(Path.of(checkpoints, "chk-" + pending, "_metadata"))) Thread.sleep(5);
                System.out.println("holding " + topic);
                INPUT.readLine();
                throw new IOException("failing on purpose");
            }
            // The numbers must last until the failure, and for some checkpoints after it.
            if (!FAILED.get() || commits < 3) Thread.sleep(10);
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) {
            pending = sinceSnapshot > 0 ? context.getCheckpointId() : -1;
            sinceSnapshot = 0;
        }

        @Override
        public void notifyCheckpointComplete(long checkpoint) {
            if (checkpoint == pending) {
                pending = -1;
                commits++;
            }
        }

        @Override
        public void initializeState(FunctionInitializationContext context) {
            if (context.isRestored()) System.out.println("restored " + topic);
        }
    }

    /** Lets a thread wait until the server has what the thread's producer has sent. */
    public static class Acknowledgements implements ProducerInterceptor<byte[], byte[]> {
        static final ThreadLocal<Acknowledgements> LAST = new ThreadLocal<>();
        final Semaphore acknowledged = new Semaphore(0);
        int sent;

        static void awaitAll() throws InterruptedException {
            LAST.get().acknowledged.acquire(LAST.get().sent);
        }

        @Override
        public ProducerRecord<byte[], byte[]> onSend(ProducerRecord<byte[], byte[]> record) {
            LAST.set(this);
            sent++;
            return record;
        }

        @Override
        public void onAcknowledgement(RecordMetadata metadata, Exception failure) {
            acknowledged.release();
        }

        @Override
        public void configure(Map<String, ?> settings) {}

        @Override
        public void close() {}
    }
}
