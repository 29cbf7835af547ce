/**
 * Your own code on the simulator: two ways to retry a payment, while replies are lost and the leader
 * loses power. A seed that breaks one breaks it in the same way every time.
 *
 *     node dist/examples/verify/own-code.js
 */
import { Client, KeelsonError } from 'keelson';
import { SimulatedCluster } from 'keelson/verify';

const PAYMENTS = 20;

type Pay = (client: Client, number: number) => Promise<unknown>;

const payBlindly: Pay = (client, number) =>
  client.append('payments', 0, [{ value: `payment ${number}` }]);

/** As the only writer, it knows where each payment belongs. A refusal means that it is there. */
const payOnce: Pay = (client, number) =>
  client
    .append('payments', 0, [{ value: `payment ${number}` }], { expectedOffset: number })
    .catch((error: KeelsonError) => {
      if (error.code !== 'UNEXPECTED_OFFSET') throw error;
    });

function countPayments(seed: number, pay: Pay): Promise<number> {
  const cluster = new SimulatedCluster({ seed, voters: 3 });
  // Within `run`, wait only for the client and the cluster: real timers and I/O are out of its time.
  return cluster.run(async () => {
    await cluster.start();
    const host = cluster.clientHost();
    const client = new Client(host);
    await client.createTopic('payments', { partitions: 1 });

    host.transport.lossChance = 0.1;
    void cluster
      .sleep(cluster.random.integer(0, 100))
      .then(() => cluster.leaderOf('payments')?.losePower());
    for (let number = 0; number < PAYMENTS;) {
      try {
        await pay(client, number);
        number++;
      } catch (error) {
        if (!(error instanceof KeelsonError)) throw error;
      }
    }
    host.transport.lossChance = 0;
    return client.findOffset('payments', 0, 'end');
  });
}

for (const pay of [payBlindly, payOnce]) {
  const counts = [];
  for (const seed of [1, 2, 3]) counts.push(await countPayments(seed, pay));
  const isRight = counts.every((count) => count === PAYMENTS);
  console.log(
    `${pay.name} is ${isRight ? 'right' : 'wrong'}: it made ${counts.join(', ')} of ${PAYMENTS} payments.`,
  );
}
