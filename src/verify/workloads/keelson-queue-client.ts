import { text, type Consumer, type ConsumerOptions } from '../../client/index.ts';
import { SESSION_MS } from './lives.ts';
import type { OpenQueueClient } from './queue-client.ts';
import { orRefusal } from './recorder.ts';
import type { Target } from './records.ts';
import { TRANSACTION_TIMEOUT_MS } from './transaction-notes.ts';
import type { Worker } from './worker.ts';

const POLL_TIMEOUT_MS = 100;
const DELIVERY_TIMEOUT_MS = 3000;

const recordOf = ({ topic, partition }: Target, value: string) => ({ topic, partition, value });

/** On the TypeScript client. A subscriber's offsets are committed by itself, or by its transactions. */
export const keelsonQueueClient =
  ({ client }: Worker): OpenQueueClient =>
  async (transactionalId) => {
    const producer = await client.producer({
      lingerMs: 0,
      deliveryTimeoutMs: DELIVERY_TIMEOUT_MS,
      ...(transactionalId && { transactionalId, transactionTimeoutMs: TRANSACTION_TIMEOUT_MS }),
    });
    let consumer: Consumer<Buffer, string> | undefined;
    let isMember = false;
    const closeConsumer = async () => consumer && orRefusal(consumer.close());
    const read = async (options: ConsumerOptions<Buffer, string>) => {
      await closeConsumer();
      isMember = options.group !== undefined;
      consumer = client.consumer({
        ...options,
        maxPollRecords: 40,
        deserializers: { value: text },
      });
    };
    return {
      send: async (target, value) => (await producer.send(recordOf(target, value))).offset,
      transact: (body) =>
        producer.transaction(
          (open) =>
            body(async (target, value) => {
              open.write(recordOf(target, value));
              await open.flush();
              return undefined;
            }),
          isMember && consumer ? { consumer } : {},
        ),
      assign: (positions) =>
        read({
          partitions: positions.map(({ target: { topic, partition }, offset }) => ({
            topic,
            partition,
            from: offset,
          })),
        }),
      subscribe: (group, topics) =>
        read({
          group,
          topics,
          autoCommit: transactionalId === undefined,
          autoCommitIntervalMs: 500,
          sessionTimeoutMs: SESSION_MS,
        }),
      poll: async () => {
        const records = (await consumer?.poll({ timeoutMs: POLL_TIMEOUT_MS })) ?? [];
        return records.map((record) => ({ ...record, value: record.value ?? '' }));
      },
      close: async () => {
        await Promise.all([closeConsumer(), orRefusal(producer.close())]);
      },
    };
  };
