/** Prints a topic as the consumers in ../peers/clients.ts do, but in a group, as KafkaJS must. */
import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const { Kafka, logLevel } = createRequire(join(process.cwd(), 'package.json'))('kafkajs');
const [bootstrap, topic] = process.argv.slice(2);

const kafka = new Kafka({ brokers: bootstrap.split(','), logLevel: logLevel.NOTHING });
const consumer = kafka.consumer({
  groupId: randomUUID(),
  maxBytesPerPartition: 100,
  maxWaitTimeInMs: 200,
});
await consumer.subscribe({ topic, fromBeginning: true });
await consumer.run({
  eachMessage: ({ partition, message: { offset, key, value } }) =>
    console.log([partition, offset, key, value].join('\t')),
});
