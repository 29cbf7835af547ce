import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Follows the contract in ../peers/clients.ts. The "exact" commands carry whole records, as a
 * timestamp, a key, a value and the name and value of each header: in hex, with "-" for null.
 */
public class JavaClient {
  public static void main(String[] args) {
    switch (args[0]) {
      case "produce" -> produce(args[1], args[3], fields -> plainRecord(args[2], fields));
      case "produce-exact" -> produce(args[1], args[3], fields -> exactRecord(args[2], fields));
      case "consume" -> consume(args[1], args[2], JavaClient::plainFields);
      case "consume-exact" -> consume(args[1], args[2], JavaClient::exactFields);
      case "join" -> join(args[1], args[2], args[3], args[4]);
      default -> throw new IllegalArgumentException(args[0]);
    }
  }

  static void produce(
      String bootstrap, String codec, Function<String[], ProducerRecord<byte[], byte[]>> parse) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", bootstrap, "compression.type", codec, "enable.idempotence", true);
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
      new BufferedReader(new InputStreamReader(System.in, UTF_8))
          .lines()
          .map(line -> parse.apply(line.split("\t", -1)))
          .forEach(record -> producer.send(record, (metadata, error) -> haltOn(error)));
    }
  }

  static void haltOn(Exception error) {
    if (error == null) return;
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  static void consume(
      String bootstrap, String topic, Function<ConsumerRecord<byte[], byte[]>, String> format) {
    Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "auto.offset.reset", "none");
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      var partitions =
          consumer.partitionsFor(topic).stream()
              .map(info -> new TopicPartition(topic, info.partition()))
              .toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      while (true) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          System.out.println(record.partition() + "\t" + record.offset() + "\t" + format.apply(record));
        }
      }
    }
  }

  static void join(String bootstrap, String topic, String group, String protocol) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", bootstrap,
            "group.id", group,
            "group.protocol", protocol,
            "auto.offset.reset", "earliest",
            "auto.commit.interval.ms", 200);
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    var ended = CompletableFuture.runAsync(() -> input.lines().forEach(line -> {}));
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      consumer.subscribe(List.of(topic));
      while (!ended.isDone()) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          System.out.println(record.partition() + "\t" + record.offset() + "\t" + plainFields(record));
        }
      }
    }
  }

  static ProducerRecord<byte[], byte[]> plainRecord(String topic, String[] fields) {
    return new ProducerRecord<>(topic, fields[0].getBytes(UTF_8), fields[1].getBytes(UTF_8));
  }

  static String plainFields(ConsumerRecord<byte[], byte[]> record) {
    return new String(record.key(), UTF_8) + "\t" + new String(record.value(), UTF_8);
  }

  static ProducerRecord<byte[], byte[]> exactRecord(String topic, String[] fields) {
    var record =
        new ProducerRecord<>(topic, null, Long.valueOf(fields[0]), bytes(fields[1]), bytes(fields[2]));
    for (int at = 3; at < fields.length; at += 2) {
      record.headers().add(new String(bytes(fields[at]), UTF_8), bytes(fields[at + 1]));
    }
    return record;
  }

  static String exactFields(ConsumerRecord<byte[], byte[]> record) {
    var line = record.timestamp() + "\t" + hex(record.key()) + "\t" + hex(record.value());
    for (var header : record.headers()) {
      line += "\t" + hex(header.key().getBytes(UTF_8)) + "\t" + hex(header.value());
    }
    return line;
  }

  static byte[] bytes(String hex) {
    return hex.equals("-") ? null : HexFormat.of().parseHex(hex);
  }

  static String hex(byte[] bytes) {
    return bytes == null ? "-" : HexFormat.of().formatHex(bytes);
  }
}
