/** Many connections, and many idempotent producers. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Produce } from '../../src/api/kafka/messages/data.ts';
import { InitProducerId } from '../../src/api/kafka/messages/transactions.ts';
import { encodeBatch, type BatchOptions } from '../../src/model/records.ts';
import { forEachConcurrently } from '../../src/storage/semaphore.ts';
import { Topic } from '../topic.ts';
import { converse } from '../wire/kafka-consumers.ts';
import { expectNoError } from '../wire/kafka-protocol.ts';
import { REQUEST_TIMEOUT_MS } from '../wire/protocol.ts';
import { withCallers, type Dial } from './callers.ts';
import { failOver } from './logs.ts';
import type { Dimension } from './trial.ts';

const PARTITIONS = 3;
const DIALS_AT_ONCE = 64;
/** Long enough for two checkpoints of a partition. */
const TRICKLE_SECONDS = 4;

/** Writes one record, and gives its offset. */
async function write(topic: Topic, index: number, dial: Dial, options?: BatchOptions) {
  const record = { key: null, value: Buffer.alloc(100), headers: [], timestampMs: Date.now() };
  const partitionData = [{ index, records: [encodeBatch([record], options)] }];
  const { responses } = await dial(topic.leaders[index]!)(Produce, 12, {
    acks: -1,
    timeoutMs: REQUEST_TIMEOUT_MS,
    topicData: [{ name: topic.name, partitionData }],
  });
  const written = responses[0]!.partitionResponses[0]!;
  expectNoError(written);
  return written.baseOffset;
}

/** Over Kafka's protocol, spread over the three nodes. */
export const connections: Dimension = {
  size: 1000,
  async run(trial) {
    const topic = await new Topic(trial.cluster, PARTITIONS).create();
    const hangUps = trial.units.map(() => new AbortController());
    const calls: ReturnType<Dial>[] = [];
    const writeOn = async (unit: number) => {
      const partition = unit % PARTITIONS;
      calls[unit] ??= converse(topic.leaders[partition]!, hangUps[unit]!.signal);
      await write(topic, partition, () => calls[unit]!);
    };
    try {
      await trial.step('connect and write', () =>
        forEachConcurrently(trial.units, DIALS_AT_ONCE, writeOn),
      );
      await trial.weigh();
      await trial.step('all write at once', () => Promise.all(trial.units.map(writeOn)));
    } finally {
      for (const hangUp of hangUps) hangUp.abort();
    }
  },
};

/** Each writes once, and is then remembered for a day. */
export const producers: Dimension = {
  size: 5000,
  async run(trial) {
    const topic = await new Topic(trial.cluster, PARTITIONS).create();
    const written: { id: number; offset: number }[] = [];
    const writeAs = (id: number, unit: number, dial: Dial) =>
      write(topic, unit % PARTITIONS, dial, { producer: { id, epoch: 0, baseSequence: 0 } });
    await trial.step('start and write', () =>
      withCallers(trial.units, async (unit, dial) => {
        const request = { transactionalId: null, transactionTimeoutMs: 0 };
        const started = await dial(topic.informant)(InitProducerId, 4, request);
        expectNoError(started);
        const id = started.producerId;
        written[unit] = { id, offset: await writeAs(id, unit, dial) };
      }),
    );
    await trial.weigh();
    await trial.step(`${TRICKLE_SECONDS} s of a trickle`, () =>
      withCallers(topic.partitions, async (partition, dial) => {
        for (let second = 0; second < TRICKLE_SECONDS; second++)
          await Promise.all([write(topic, partition, dial), sleep(1000)]);
      }),
    );
    await trial.step('kill a leader', () => failOver(topic, topic.leaders[0]!));
    const sampled = trial.units.filter((unit) => unit % 50 === 0);
    await withCallers(sampled, async (unit, dial) => {
      const { id, offset } = written[unit]!;
      assert.equal(await writeAs(id, unit, dial), offset, 'A retry is written once.');
    });
  },
};
