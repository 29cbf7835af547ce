/**
 * Three TypeScript clients behind one contract, with `acks=all`. Only ours is idempotent: that makes
 * KafkaJS send one request at a time, and @platformatic/kafka fail concurrent sends.
 */
import * as platformatic from '@platformatic/kafka';
import kafkajs from 'kafkajs';
import { Client } from '../../src/client/index.ts';
import type { Broker } from '../systems/cluster.ts';

export interface Message {
  readonly key: Buffer;
  readonly value: Buffer;
}

export interface Contender {
  openProducer(
    brokers: readonly Broker[],
    topic: string,
  ): Promise<{
    /** Resolves when all are acknowledged. */
    send(messages: readonly Message[]): Promise<unknown>;
    close(): Promise<unknown>;
  }>;
  /** Reads the topic from its start in a new group, until `onValue` returns false. */
  consume(
    brokers: readonly Broker[],
    topic: string,
    group: string,
    onValue: (value: Buffer) => boolean,
  ): Promise<void>;
}

interface Transacting extends Contender {
  openTransactor(
    brokers: readonly Broker[],
    transactionalId: string,
  ): Promise<{
    commit(
      topic: string,
      records: readonly { partition: number; value: Buffer }[],
    ): Promise<unknown>;
    close(): Promise<unknown>;
  }>;
}

const kafkaAddresses = (brokers: readonly Broker[]) => brokers.map(({ kafka }) => kafka);
const keelsonOf = (brokers: readonly Broker[]) =>
  new Client({ bootstrap: brokers.map(({ grpc }) => grpc!) });
const kafkaJsOf = (brokers: readonly Broker[], logLevel = kafkajs.logLevel.ERROR) =>
  new kafkajs.Kafka({ brokers: kafkaAddresses(brokers), logLevel });
const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;

const keelson: Transacting = {
  async openTransactor(brokers, transactionalId) {
    const client = keelsonOf(brokers);
    const producer = await client.producer({ transactionalId });
    return {
      commit: (topic, records) =>
        producer.transaction((transaction) => {
          for (const record of records) transaction.write({ topic, ...record });
        }),
      close: () => client.close(),
    };
  },
  async openProducer(brokers, topic) {
    const client = keelsonOf(brokers);
    const producer = await client.producer(topic);
    return {
      send: (messages) =>
        messages.length === 1 ? producer.send(messages[0]!) : producer.sendAll(messages),
      close: () => client.close(),
    };
  },
  async consume(brokers, topic, group, onValue) {
    await using client = keelsonOf(brokers);
    await using consumer = client.consumer({ group, topics: [topic] });
    for await (const records of consumer.batches()) {
      if (!records.every(({ value }) => onValue(value!))) return;
    }
  },
};

const kafkaJs: Transacting = {
  async openTransactor(brokers, transactionalId) {
    const options = {
      transactionalId,
      idempotent: true,
      maxInFlightRequests: 1,
      createPartitioner,
    };
    // It logs every answer that tells it to try again.
    const producer = kafkaJsOf(brokers, kafkajs.logLevel.NOTHING).producer(options);
    await producer.connect();
    return {
      async commit(topic, records) {
        const transaction = await producer.transaction();
        await transaction.send({ topic, messages: [...records] });
        await transaction.commit();
      },
      close: () => producer.disconnect(),
    };
  },
  async openProducer(brokers, topic) {
    const producer = kafkaJsOf(brokers).producer({ createPartitioner });
    await producer.connect();
    return {
      send: (messages) => producer.send({ topic, messages: [...messages] }),
      close: () => producer.disconnect(),
    };
  },
  async consume(brokers, topic, groupId, onValue) {
    const consumer = kafkaJsOf(brokers).consumer({ groupId, maxWaitTimeInMs: 100 });
    await consumer.subscribe({ topic, fromBeginning: true });
    await new Promise<void>((resolve, reject) => {
      consumer.on(consumer.events.CRASH, ({ payload }) => reject(payload.error));
      const eachBatch = async ({ batch }: kafkajs.EachBatchPayload) => {
        if (!batch.messages.every(({ value }) => onValue(value!))) resolve();
      };
      consumer.run({ eachBatch }).catch(reject);
    }).finally(() => consumer.disconnect());
  },
};

const platformaticKafka: Contender = {
  async openProducer(brokers, topic) {
    const options = { clientId: 'bench', bootstrapBrokers: kafkaAddresses(brokers) };
    const producer = new platformatic.Producer(options);
    return {
      // A call that names no `acks` takes the leader's, whatever its producer was given.
      send: (messages) =>
        producer.send({
          acks: -1,
          messages: messages.map(({ key, value }) => ({ topic, key, value })),
        }),
      close: () => producer.close(),
    };
  },
  async consume(brokers, topic, groupId, onValue) {
    const options = { clientId: 'bench', bootstrapBrokers: kafkaAddresses(brokers), groupId };
    const consumer = new platformatic.Consumer(options);
    const stream = await consumer.consume({
      topics: [topic],
      mode: 'earliest',
      autocommit: 5000,
      maxWaitTime: 100,
    });
    await new Promise<void>((resolve, reject) => {
      stream.on('error', reject).on('data', ({ value }) => onValue(value) || resolve());
    }).finally(() => consumer.close(true));
  },
};

export const contenders = { keelson, kafkajs: kafkaJs, '@platformatic/kafka': platformaticKafka };
