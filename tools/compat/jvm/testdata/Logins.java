import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Produces to a topic and consumes it in a group, with each of several logins, and prints what came
 * of it. It goes on until both clients have logged in again as often as asked.
 *
 * <p>Arguments: for each login its topic, its file of properties, and that number of renewals.
 */
public class Logins {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 3) {
            var settings = new Properties();
            try (var file = Files.newBufferedReader(Path.of(args[i + 1]))) {
                settings.load(file);
            }
            System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls",
                settings.getProperty("sasl.oauthbearer.token.endpoint.url", ""));
            System.out.println(args[i] + ": " + roundTrips(args[i], settings, Integer.parseInt(args[i + 2])));
        }
    }

    private static String roundTrips(String topic, Properties settings, int renewals) throws Exception {
        // With idempotence a refusal is wrapped in one exception or another, by which request met it.
        settings.putAll(Map.of("enable.idempotence", renewals > 0 ? "true" : "false", "auto.offset.reset", "earliest", "group.id", topic));
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>(topic, "0")).get();
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(topic));
                var consumed = new ArrayList<String>();
                int sent = 1;
                while (consumed.size() < sent) {
                    consumer.poll(Duration.ofMillis(50)).forEach(record -> consumed.add(record.value()));
                    if (Math.min(renewalsIn(producer.metrics()), renewalsIn(consumer.metrics())) < renewals) {
                        producer.send(new ProducerRecord<>(topic, String.valueOf(sent++))).get();
                    }
                }
                consumer.commitSync();
                boolean same = consumed.equals(IntStream.range(0, sent).mapToObj(String::valueOf).toList());
                return same ? "consumed what was produced" : "consumed " + consumed;
            }
        } catch (ExecutionException e) {
            return e.getCause().getClass().getSimpleName();
        }
    }

    private static double renewalsIn(Map<MetricName, ? extends Metric> metrics) {
        return metrics.values().stream()
            .filter(metric -> metric.metricName().name().equals("successful-reauthentication-total"))
            .mapToDouble(metric -> (Double) metric.metricValue())
            .sum();
    }
}
