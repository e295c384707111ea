import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Commits, aborts and fences transactions on the two partitions of the topic "ledger", and prints
 * what consumers see.
 *
 * <p>Argument: the broker's address.
 */
public class Transactions {
    private static final List<TopicPartition> PARTITIONS =
        List.of(new TopicPartition("ledger", 0), new TopicPartition("ledger", 1));

    private static String broker;

    public static void main(String[] args) {
        broker = args[0];
        try (var committed = consumer("read_committed");
             var uncommitted = consumer("read_uncommitted");
             var first = producer();
             var second = producer()) {
            first.initTransactions();
            begin(first, committed, "kept", 10);
            first.commitTransaction();
            begin(first, committed, "aborted", 20);
            first.abortTransaction();
            System.out.println("offset after the abort: " + groupOffset(committed));

            begin(first, committed, "fenced", 30);
            System.out.println("read_committed while one is open: " + readAll(committed));
            second.initTransactions();
            try {
                first.commitTransaction();
            } catch (KafkaException e) {
                System.out.println("the old producer: " + e.getClass().getSimpleName());
            }

            begin(second, committed, "last", 40);
            second.commitTransaction();
            // A commit is answered before its markers are written, and this waits for them.
            try (var third = producer()) {
                third.initTransactions();
            }
            System.out.println("offset at the end: " + groupOffset(committed));
            System.out.println("read_committed: " + readAll(committed));
            System.out.println("read_uncommitted: " + readAll(uncommitted));
        }
    }

    /** Opens a transaction that holds value in each partition, and an offset of the reader's group. */
    private static void begin(
            KafkaProducer<String, String> producer, KafkaConsumer<?, ?> reader, String value, long offset) {
        producer.beginTransaction();
        for (var partition : PARTITIONS) {
            producer.send(new ProducerRecord<>(partition.topic(), partition.partition(), null, value));
        }
        producer.flush();
        producer.sendOffsetsToTransaction(
            Map.of(PARTITIONS.get(0), new OffsetAndMetadata(offset)), reader.groupMetadata());
    }

    private static long groupOffset(KafkaConsumer<?, ?> consumer) {
        var partition = PARTITIONS.get(0);
        return consumer.committed(Set.of(partition)).get(partition).offset();
    }

    private static List<String> readAll(KafkaConsumer<String, String> consumer) {
        var ends = consumer.endOffsets(PARTITIONS);
        consumer.assign(PARTITIONS);
        consumer.seekToBeginning(PARTITIONS);
        var records = new ArrayList<ConsumerRecord<String, String>>();
        while (PARTITIONS.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
            consumer.poll(Duration.ofMillis(100)).forEach(records::add);
        }
        records.sort(Comparator.comparing(ConsumerRecord::partition));
        return records.stream().map(record -> record.partition() + ":" + record.value()).toList();
    }

    private static KafkaProducer<String, String> producer() {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "transactional.id", "clerk");
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    private static KafkaConsumer<String, String> consumer(String isolation) {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", broker,
            "group.id", "audit",
            "enable.auto.commit", false,
            "isolation.level", isolation);
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }
}
