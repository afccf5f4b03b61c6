import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import org.apache.kafka.common.utils.internals.Exit;
import org.apache.kafka.tools.consumer.ConsoleConsumer;
import org.apache.kafka.tools.consumer.group.ConsumerGroupCommand;

/** Runs the lines of standard input as Kafka's scripts would, all in one JVM, and prints a prompt after each. */
public class Tools {
    public static void main(String[] args) throws Exception {
        Exit.setExitProcedure((status, message) -> {
            if (status != 0) {
                Runtime.getRuntime().halt(status);
            }
        });
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" +");
            String[] arguments = Arrays.copyOfRange(words, 1, words.length);
            switch (words[0]) {
                case "kafka-console-consumer.sh" -> ConsoleConsumer.main(arguments);
                case "kafka-consumer-groups.sh" -> ConsumerGroupCommand.main(arguments);
                default -> throw new IllegalArgumentException(line);
            }
            System.out.print("\n$ ");
        }
        System.out.flush();
    }
}
