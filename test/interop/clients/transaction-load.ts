/** Follows the contract in bench/rows/transactions.ts, with KafkaJS or with Keelson's own client. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const [library, bootstrap, producerCount, partitionCount, value] = process.argv.slice(2);
const partitions = Array.from({ length: Number(partitionCount) }, (_, partition) => partition);

/** Each gives a function that starts a producer, which gives one that commits a transaction. */
const libraries = {
  /** It runs in the folder that has KafkaJS. */
  kafkajs() {
    const require = createRequire(join(process.cwd(), 'package.json'));
    const { Kafka, logLevel, Partitioners } = require('kafkajs');
    return async (transactionalId) => {
      const kafka = new Kafka({ brokers: bootstrap.split(','), logLevel: logLevel.NOTHING });
      const producer = kafka.producer({
        transactionalId,
        idempotent: true,
        maxInFlightRequests: 1,
        createPartitioner: Partitioners.DefaultPartitioner,
      });
      await producer.connect();
      return async (topic) => {
        const transaction = await producer.transaction();
        await transaction.send({
          topic,
          messages: partitions.map((partition) => ({ partition, value })),
        });
        await transaction.commit();
      };
    };
  },

  async keelson() {
    const { Client } = await import('../../../src/client/index.ts');
    const client = new Client({ bootstrap });
    return async (transactionalId) => {
      const producer = await client.producer({ transactionalId });
      return (topic) =>
        producer.transaction((transaction) => {
          for (const partition of partitions) transaction.write({ topic, partition, value });
        });
    };
  },
};

const start = await libraries[library]();
const producers = [];
while (producers.length < Number(producerCount)) {
  producers.push(await start(`${library}-${producers.length}`));
}
for await (const line of createInterface(process.stdin)) {
  const [topic, durationMs] = line.split(' ');
  const endMs = performance.now() + Number(durationMs);
  let commits = 0;
  const loop = async (commit) => {
    do {
      await commit(topic);
      commits++;
    } while (performance.now() < endMs);
  };
  await Promise.all(producers.map(loop));
  console.log(commits);
}
process.exit(0);
