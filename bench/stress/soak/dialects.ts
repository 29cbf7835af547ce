/** The soak's two clients behind one contract. Each producer and member has connections of its own. */
import kafkajs from 'kafkajs';
import { Client } from '../../../src/client/index.ts';
import type { Broker } from '../../systems/cluster.ts';

export interface Message {
  readonly partition: number;
  readonly key: string | null;
  readonly value: string | null;
}

export interface Delivery extends Message {
  readonly offset: number;
}

interface Writer {
  write(messages: readonly Message[]): Promise<unknown>;
  close(): Promise<unknown>;
}

interface Transactor {
  transact(messages: readonly Message[], commits: boolean): Promise<unknown>;
  close(): Promise<unknown>;
}

export interface Dialect {
  readonly name: string;
  /** An idempotent producer. */
  openWriter(topic: string): Promise<Writer>;
  openTransactor(topic: string, transactionalId: string): Promise<Transactor>;
  /** Reads what is committed, as a member of the group, until `stop` settles. */
  consume(
    topic: string,
    group: string,
    deliver: (delivery: Delivery) => void,
    stop: Promise<unknown>,
  ): Promise<void>;
}

const textOf = (bytes: Buffer | null) => bytes && bytes.toString();

/** If one broker refuses, KafkaJS repeats a `send` to the others as new records. So each has one partition. */
function sendApart(sender: Pick<kafkajs.Producer, 'send'>, topic: string, all: readonly Message[]) {
  const partitions = new Set(all.map(({ partition }) => partition));
  return Promise.all(
    Array.from(partitions, (own) =>
      sender.send({ topic, messages: all.filter(({ partition }) => partition === own) }),
    ),
  );
}

export const connect = (brokers: readonly Broker[]): Client =>
  new Client({ bootstrap: brokers.map(({ grpc }) => grpc!) });

export const overGrpc = (brokers: readonly Broker[]): Dialect => ({
  name: 'grpc',

  async openWriter(topic) {
    const client = connect(brokers);
    const producer = await client.producer(topic);
    return { write: (messages) => producer.sendAll(messages), close: () => client.close() };
  },

  async openTransactor(topic, transactionalId) {
    const client = connect(brokers);
    const producer = await client.producer(topic, { transactionalId });
    const abort = new Error('Aborted on purpose.');
    return {
      transact: (messages, commits) =>
        producer
          .transaction(async (transaction) => {
            for (const message of messages) await transaction.send(message);
            if (commits) return;
            await transaction.flush();
            throw abort;
          })
          .catch((error: unknown) => {
            if (error !== abort) throw error;
          }),
      close: () => client.close(),
    };
  },

  async consume(topic, group, deliver, stop) {
    const stopping = new AbortController();
    void stop.then(() => stopping.abort());
    await using client = connect(brokers);
    await using consumer = client.consumer({ group, topics: [topic], signal: stopping.signal });
    for await (const records of consumer.batches()) {
      for (const { partition, offset, key, value } of records) {
        deliver({ partition, offset, key: textOf(key), value: textOf(value) });
      }
    }
  },
});

export function overKafka(brokers: readonly Broker[]): Dialect {
  const kafka = new kafkajs.Kafka({
    brokers: brokers.map((broker) => broker.kafka),
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 10_000,
  });
  const openProducer = async (options: kafkajs.ProducerConfig) => {
    const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
    const producer = kafka.producer({ createPartitioner, idempotent: true, ...options });
    await producer.connect();
    return producer;
  };
  return {
    name: 'kafka',

    async openWriter(topic) {
      const producer = await openProducer({});
      return {
        write: (messages) => sendApart(producer, topic, messages),
        close: () => producer.disconnect(),
      };
    },

    async openTransactor(topic, transactionalId) {
      const producer = await openProducer({ transactionalId });
      return {
        async transact(messages, commits) {
          const transaction = await producer.transaction();
          await sendApart(transaction, topic, messages);
          await (commits ? transaction.commit() : transaction.abort());
        },
        close: () => producer.disconnect(),
      };
    },

    async consume(topic, groupId, deliver, stop) {
      const consumer = kafka.consumer({
        groupId,
        maxWaitTimeInMs: 1000,
        allowAutoTopicCreation: false,
      });
      await consumer.subscribe({ topic, fromBeginning: true });
      await new Promise((resolve, reject) => {
        void stop.then(resolve);
        consumer.on(
          consumer.events.CRASH,
          ({ payload }) => payload.restart || reject(payload.error),
        );
        const eachBatch = async ({ batch: { partition, messages } }: kafkajs.EachBatchPayload) => {
          try {
            for (const { offset, key, value } of messages) {
              deliver({
                partition,
                offset: Number(offset),
                key: textOf(key),
                value: textOf(value),
              });
            }
          } catch (error) {
            // KafkaJS would hand the batch out again.
            reject(error as Error);
          }
        };
        consumer.run({ eachBatch, autoCommitInterval: 5000 }).catch(reject);
      }).finally(() => consumer.disconnect());
    },
  };
}
