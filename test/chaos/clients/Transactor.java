import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.transaction.Transaction;

/**
 * Runs a Pulsar transaction for each line "commit KEY VALUE" or "abort KEY VALUE", and answers "ok" or
 * the failure on descriptor 3. Its arguments are the URL and the topic. The client has its default retries.
 */
public final class Transactor {
  private Transactor() {}

  public static void main(String[] args) throws Exception {
    try (PrintStream answers = new PrintStream("/dev/fd/3", StandardCharsets.UTF_8);
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PulsarClient client = PulsarClient.builder().serviceUrl(args[0]).enableTransaction(true).build();
        Producer<byte[]> producer = client.newProducer(Schema.BYTES).topic(args[1]).enableBatching(false).create()) {
      System.out.println("started");
      for (String line; (line = orders.readLine()) != null; answers.flush()) {
        String[] words = line.split(" ");
        try {
          // One that is left open holds back its partition's readers for this long.
          Transaction transaction = client.newTransaction().withTransactionTimeout(30, TimeUnit.SECONDS).build().get();
          producer.newMessage(transaction).key(words[1]).value(words[2].getBytes(StandardCharsets.UTF_8)).send();
          (words[0].equals("commit") ? transaction.commit() : transaction.abort()).get();
          answers.println("ok");
        } catch (Exception failure) {
          answers.println(failure.toString().replace('\n', ' '));
        }
      }
    }
  }
}
