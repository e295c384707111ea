import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * A member of a consumer group, which commits automatically and leaves on SIGTERM.
 *
 * <p>Arguments: the broker's address, the topic, the group, its protocol, the client id, and a
 * file that gets each record's value as a line.
 */
public class Member {
    public static void main(String[] args) throws IOException {
        var stopping = new AtomicBoolean();
        var main = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stopping.set(true);
            try {
                main.join();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }));

        Map<String, Object> settings = Map.of(
            "bootstrap.servers", args[0],
            "group.id", args[2],
            "group.protocol", args[3],
            "client.id", args[4],
            "auto.offset.reset", "earliest",
            "auto.commit.interval.ms", 500);
        try (var out = new PrintStream(new FileOutputStream(args[5]), true);
             var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[1]));
            while (!stopping.get()) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> out.println(record.value()));
            }
        }
    }
}
