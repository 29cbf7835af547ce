/** Follows the contract in ../peers/clients.ts. */
import { randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import kafkaJs from 'kafkajs';

const { CompressionTypes, Kafka, logLevel, Partitioners } = kafkaJs;

const [command, bootstrap, ...rest] = process.argv.slice(2);
const kafka = new Kafka({
  brokers: bootstrap.split(','),
  logLevel: logLevel.WARN,
  // It would log to standard output.
  logCreator:
    () =>
    ({ log }) =>
      console.error(JSON.stringify(log)),
});

async function produce(topic, codec) {
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec];
  const producer = kafka.producer({
    idempotent: true,
    maxInFlightRequests: 1,
    createPartitioner: Partitioners.DefaultPartitioner,
  });
  await producer.connect();

  // KafkaJS remembers which brokers have answered a send, not which partitions. If a leader moves in
  // the middle of a send to several partitions, it repeats or drops some. So each send has one key.
  let unfinished = '';
  for await (const piece of process.stdin.setEncoding('utf8')) {
    const lines = (unfinished + piece).split('\n');
    unfinished = lines.pop();
    const all = lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value }));
    for (const key of new Set(all.map((message) => message.key))) {
      const messages = all.filter((message) => message.key === key);
      await producer.send({ topic, compression, messages });
    }
  }
  await producer.disconnect();
}

/**
 * KafkaJS can only read in a group, so a lone consumer gets one of its own. It keeps its own
 * positions too, since a member that loses its coordinator goes back to its last commit.
 */
async function consume(topic, group) {
  const consumer = kafka.consumer({ groupId: group ?? randomUUID(), maxWaitTimeInMs: 500 });
  const positions = new Map();
  consumer.on(consumer.events.GROUP_JOIN, () => {
    for (const [partition, offset] of positions) consumer.seek({ topic, partition, offset });
  });
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message: { offset, key, value } }) => {
      console.log([partition, offset, key, value].join('\t'));
      if (!group) positions.set(partition, String(Number(offset) + 1));
    },
  });
  await text(process.stdin);
  await consumer.disconnect();
}

const commands = { produce, consume, join: consume };
await commands[command](...rest);
