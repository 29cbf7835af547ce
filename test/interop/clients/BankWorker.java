import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Follows the contract in ../bank.interop.ts. */
public class BankWorker {
  public static void main(String[] args) throws Exception {
    Map<String, Object> consuming = Map.of(
        "bootstrap.servers", args[0],
        "group.id", "bank",
        "isolation.level", "read_committed",
        "auto.offset.reset", "earliest",
        "enable.auto.commit", false,
        "max.poll.records", 20,
        "session.timeout.ms", 3000,
        "heartbeat.interval.ms", 300);
    Map<String, Object> producing = Map.of(
        "bootstrap.servers", args[0],
        "transactional.id", args[1],
        "transaction.timeout.ms", 6000,
        "request.timeout.ms", 3000);
    var consumer = new KafkaConsumer<>(consuming, new StringDeserializer(), new StringDeserializer());
    var producer = new KafkaProducer<>(producing, new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    consumer.subscribe(List.of("transfers"));
    while (true) {
      var transfers = consumer.poll(Duration.ofMillis(100));
      if (transfers.isEmpty()) continue;
      try {
        apply(transfers, consumer, producer);
      } catch (KafkaException error) {
        error.printStackTrace();
        // If the error was fatal, this throws too, and the program ends.
        producer.abortTransaction();
        for (var partition : transfers.partitions()) {
          consumer.seek(partition, transfers.records(partition).get(0).offset());
        }
      }
    }
  }

  static void apply(
      ConsumerRecords<String, String> transfers,
      KafkaConsumer<String, String> consumer,
      KafkaProducer<String, String> producer) throws InterruptedException {
    var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
    producer.beginTransaction();
    for (var transfer : transfers) {
      var fields = transfer.value().split(" ");
      producer.send(new ProducerRecord<>("entries", fields[1], fields[0] + " -" + fields[3]));
      producer.send(new ProducerRecord<>("entries", fields[2], fields[0] + " " + fields[3]));
      var partition = new TopicPartition(transfer.topic(), transfer.partition());
      offsets.put(partition, new OffsetAndMetadata(transfer.offset() + 1));
    }
    producer.flush();
    System.out.println("open");
    Thread.sleep(100);
    producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
    producer.commitTransaction();
    System.out.println("committed");
  }
}
