import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Follows the contract in ../drivers.ts. */
public class Driver {
  public record Job(
      String task, String bootstrap, String topic, int partitions, double seconds,
      Map<String, String> settings, String valuesFile, int recordBytes, long count, int clients,
      int records, boolean abortsHalf, String[] command) {}

  public record Answer(long count, double seconds, long totalCount, String output) {}

  /** One client's step. It is told how many it has taken. */
  interface Step {
    void take(long number) throws Exception;
  }

  static final double LEAD_IN_SECONDS = 0.5;
  static final byte COMMITTED = 'c';
  static final byte ABORTED = 'a';
  static final ExecutorService threads = Executors.newCachedThreadPool();
  static final Callback mustSucceed = (metadata, error) -> {
    if (error != null) fail(error);
  };

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
    var json = new ObjectMapper();
    var answers = System.out;
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      var job = json.readValue(line, Job.class);
      answers.println(json.writeValueAsString(switch (job.task) {
        case "produce" -> produce(job);
        case "consume" -> consume(job);
        case "transact" -> transact(job);
        case "consume-committed" -> consumeCommitted(job);
        case "commit" -> commit(job);
        case "tool" -> runTool(job.command);
        default -> throw new IllegalArgumentException(job.task);
      }));
    }
    System.exit(0);
  }

  static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  static double secondsSince(long startNs) {
    return (System.nanoTime() - startNs) / 1e9;
  }

  static Map<String, Object> settingsOf(Job job, Map<String, Object> own) {
    var all = new HashMap<String, Object>(own);
    // With its default of 100 ms, the client would mostly sleep whenever a broker says to retry.
    all.putAll(Map.of("bootstrap.servers", job.bootstrap, "retry.backoff.ms", 1));
    all.putAll(job.settings);
    return all;
  }

  static KafkaProducer<byte[], byte[]> producer(Job job, Map<String, Object> own) {
    return new KafkaProducer<>(settingsOf(job, own), new ByteArraySerializer(), new ByteArraySerializer());
  }

  static KafkaConsumer<byte[], byte[]> consumer(Job job, Map<String, Object> own) {
    var settings = settingsOf(job, own);
    // A fetch that waits at the end of some partitions holds up the rest, and the closing.
    settings.putAll(Map.of("fetch.max.wait.ms", 10, "enable.auto.commit", false, "auto.offset.reset", "earliest"));
    var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    consumer.assign(IntStream.range(0, job.partitions).mapToObj(each -> new TopicPartition(job.topic, each)).toList());
    return consumer;
  }

  static byte[][] valuesOf(Job job) throws Exception {
    var bytes = Files.readAllBytes(Path.of(job.valuesFile));
    return IntStream.range(0, bytes.length / job.recordBytes)
        .mapToObj(index -> Arrays.copyOfRange(bytes, index * job.recordBytes, (index + 1) * job.recordBytes))
        .toArray(byte[][]::new);
  }

  static Answer produce(Job job) throws Exception {
    var values = valuesOf(job);
    try (var producer = producer(job, Map.of())) {
      Step send = number -> producer.send(
          new ProducerRecord<>(job.topic, (int) (number % job.partitions), null, values[(int) (number % values.length)]),
          mustSucceed);
      long total = 0;
      while (total < job.partitions) send.take(total++);
      producer.flush();
      long startNs = System.nanoTime();
      while (secondsSince(startNs) < job.seconds) send.take(total++);
      producer.flush();
      return new Answer(total - job.partitions, secondsSince(startNs), total, null);
    }
  }

  static Answer consume(Job job) throws Exception {
    var values = valuesOf(job);
    long startNs = System.nanoTime();
    try (var consumer = consumer(job, Map.of())) {
      long count = 0;
      while (count < job.count) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          var expected = values[(int) ((record.offset() * job.partitions + record.partition()) % values.length)];
          if (!Arrays.equals(record.value(), expected)) throw new AssertionError("Wrong value: " + record);
          count++;
        }
      }
      return new Answer(count, secondsSince(startNs), count, null);
    }
  }

  /** Reads the whole topic again and again. */
  static Answer consumeCommitted(Job job) throws Exception {
    try (var consumer = consumer(job, Map.of("isolation.level", "read_committed"))) {
      var ends = consumer.endOffsets(consumer.assignment());
      long count = 0;
      long startNs = System.nanoTime();
      do {
        for (var partition : ends.keySet()) consumer.seek(partition, 0);
        long goal = count + job.count;
        while (count < goal) {
          for (var record : consumer.poll(Duration.ofMillis(100))) {
            if (record.value()[0] != COMMITTED) throw new AssertionError("Aborted: " + record);
            count++;
          }
        }
        if (count != goal) throw new AssertionError((count - goal) + " records too many.");
      } while (secondsSince(startNs) < job.seconds);
      return new Answer(count, secondsSince(startNs), count, null);
    }
  }

  /** Runs all clients at once: for `job.count` steps each if that is set, or else after a lead-in. */
  static Answer backToBack(Job job, List<Step> clients) throws Exception {
    var taken = new long[clients.size()];
    Answer answer = null;
    for (double seconds : job.count > 0 ? new double[] {0} : new double[] {LEAD_IN_SECONDS, job.seconds}) {
      long before = Arrays.stream(taken).sum();
      long startNs = System.nanoTime();
      var loops = IntStream.range(0, taken.length).<Callable<Void>>mapToObj(client -> () -> {
        do clients.get(client).take(taken[client]++);
        while (taken[client] < job.count || secondsSince(startNs) < seconds);
        return null;
      });
      for (var loop : threads.invokeAll(loops.toList())) loop.get();
      long total = Arrays.stream(taken).sum();
      answer = new Answer(total - before, secondsSince(startNs), total, null);
    }
    return answer;
  }

  static Answer transact(Job job) throws Exception {
    var producers = new ArrayList<KafkaProducer<byte[], byte[]>>();
    while (producers.size() < job.clients) {
      producers.add(producer(job, Map.of("transactional.id", job.topic + "-" + producers.size())));
    }
    for (var producer : producers) producer.initTransactions();
    var answer = backToBack(job, producers.stream().<Step>map(producer -> number -> {
      boolean aborts = job.abortsHalf && number % 2 == 0;
      var value = new byte[job.recordBytes];
      Arrays.fill(value, aborts ? ABORTED : COMMITTED);
      producer.beginTransaction();
      for (int index = 0; index < job.partitions * job.records; index++) {
        producer.send(new ProducerRecord<>(job.topic, index % job.partitions, null, value));
      }
      if (aborts) {
        producer.flush();
        producer.abortTransaction();
      } else {
        producer.commitTransaction();
      }
    }).toList());
    producers.forEach(KafkaProducer::close);
    return answer;
  }

  static Answer commit(Job job) throws Exception {
    var consumers = IntStream.range(0, job.clients)
        .mapToObj(index -> consumer(job, Map.of("group.id", job.topic + "-" + index)))
        .toList();
    var answer = backToBack(job, consumers.stream().<Step>map(consumer -> number -> {
      var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
      for (var partition : consumer.assignment()) offsets.put(partition, new OffsetAndMetadata(number + 1));
      consumer.commitSync(offsets);
    }).toList());
    long stored = 0;
    for (var consumer : consumers) {
      for (var found : consumer.committed(consumer.assignment()).values()) stored += found.offset();
      consumer.close();
    }
    if (stored != answer.totalCount * job.partitions) throw new AssertionError("A commit is missing.");
    return answer;
  }

  static Answer runTool(String[] command) throws Exception {
    var output = new ByteArrayOutputStream();
    System.setOut(new PrintStream(output, true));
    long startNs = System.nanoTime();
    Object args = Arrays.copyOfRange(command, 1, command.length);
    Class.forName(command[0]).getMethod("main", String[].class).invoke(null, args);
    return new Answer(0, secondsSince(startNs), 0, output.toString());
  }
}
