import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;

/**
 * Counts the words of the topic "lines" into the topic "counts", exactly once.
 *
 * <p>Arguments: the brokers' addresses, a replication factor and a state directory.
 */
public class WordCount {
    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.<String, String>stream("lines")
            .flatMapValues(line -> List.of(line.split(" ")))
            .groupBy((key, word) -> word, Grouped.as("words"))
            .count(Materialized.as("totals"))
            .toStream()
            .mapValues(count -> count.toString())
            .to("counts");

        var streams = new KafkaStreams(builder.build(), settings(args[0], args[1], args[2]));
        // No error may be papered over by a new thread: the test sees the exit.
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofMinutes(1))));
        streams.start();
    }

    private static Properties settings(String brokers, String replicas, String stateDir) {
        var settings = new Properties();
        settings.put("bootstrap.servers", brokers);
        settings.put("replication.factor", replicas);
        settings.put("application.id", "wordcount");
        settings.put("state.dir", stateDir);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // With no cache every word yields one count, so each can be checked.
        settings.put("statestore.cache.max.bytes", 0);
        // Transactions stay open long enough for a kill to land in one.
        settings.put("commit.interval.ms", 1000);
        // A restart does not wait for the dead instance's session to end.
        settings.put("group.instance.id", "only");
        // The changelog is compacted, and the repartition topic purged, within the test.
        settings.put("topic.segment.ms", "1000");
        settings.put("topic.min.cleanable.dirty.ratio", "0.01");
        settings.put("repartition.purge.interval.ms", 1000);
        return settings;
    }
}
