import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Follows the contract in bench/rows/transactions.ts. */
public class TransactionLoad {
  public static void main(String[] args) throws Exception {
    // The pool's threads would keep a failed program alive.
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    int partitions = Integer.parseInt(args[2]);
    var producers = new ArrayList<KafkaProducer<String, String>>();
    for (int index = 0; index < Integer.parseInt(args[1]); index++) {
      // With its default of 100 ms, the client would mostly sleep whenever a broker says to retry.
      Map<String, Object> settings = Map.of(
          "bootstrap.servers", args[0], "transactional.id", "java-" + index, "retry.backoff.ms", 1);
      var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
      producer.initTransactions();
      producers.add(producer);
    }
    var threads = Executors.newFixedThreadPool(producers.size());
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      var fields = line.split(" ");
      long endNs = System.nanoTime() + Long.parseLong(fields[1]) * 1_000_000;
      var loops = producers.stream().<Callable<Integer>>map(producer -> () -> {
        int commits = 0;
        do {
          producer.beginTransaction();
          for (int partition = 0; partition < partitions; partition++) {
            producer.send(new ProducerRecord<>(fields[0], partition, null, args[3]));
          }
          producer.commitTransaction();
          commits++;
        } while (System.nanoTime() < endNs);
        return commits;
      });
      int total = 0;
      for (var loop : threads.invokeAll(loops.toList())) total += loop.get();
      System.out.println(total);
    }
    System.exit(0);
  }
}
