/** Transactional producers and committed readers for scenarios. They call a node's operations. */
import { unwrap } from '../../src/model/errors.ts';
import { coordinatorPartition, TRANSACTIONS_TOPIC } from '../../src/model/internal-topics.ts';
import { BatchFilter } from '../../src/model/markers.ts';
import { decodeBatch, encodeBatch } from '../../src/model/records.ts';
import { createPartition, scenario } from './scenario.ts';

export const routing = { timeoutMs: 20_000, forward: true };

export const batchOf = (value, options?) =>
  encodeBatch([{ key: null, value: Buffer.from(value), headers: [], timestampMs: 0 }], options);

/** What a `committed` reader gets from this node, or through it. */
export async function committedValues(topic, node, { from = 0, ...options } = {}) {
  const values = [];
  for (let offset = from; ;) {
    const fetched = unwrap(await topic.fetch(node, offset, { isolation: 'committed', ...options }));
    if (fetched.batches.length === 0) return values;
    const filter = new BatchFilter(fetched.aborted);
    for (const batch of fetched.batches) {
      const records = decodeBatch(batch);
      if (!filter.skips(batch)) values.push(...records.map(({ value }) => String(value)));
      offset = records.at(-1).offset + 1;
    }
  }
}

/** One start of a transactional id. Its calls go through `via`, which a test may change. */
export async function startProducer(via, { transactionalId = 'job', ...options } = {}) {
  const sequences = new Map();
  const self = {
    via,
    producer: undefined,
    instance: undefined,
    call: (operation, fields?) =>
      self.via.operations.transactions[operation]({
        ...routing,
        transactionalId,
        producer: self.producer,
        instance: self.instance,
        ...fields,
      }),
    enrol: (...topics) =>
      self.call('enrol', { partitions: topics.map(({ topicId }) => ({ topicId, partition: 0 })) }),
    write(topic, value, { enrols = true, producer = self.producer, ...fields } = {}) {
      const key = `${topic.topicId}/${producer.id}/${producer.epoch}`;
      const baseSequence = sequences.get(key) ?? 0;
      sequences.set(key, baseSequence + 1);
      const batch = batchOf(value, {
        producer: { ...producer, baseSequence },
        transactional: true,
      });
      const transaction = { transactionalId, enrols };
      return topic.append(self.via, value, { batch, transaction, ...routing, ...fields });
    },
    async end(commit, fields?) {
      const result = await self.call('end', { commit, bumpsEpoch: true, ...fields });
      if (result.ok) self.producer = result.value;
      return result;
    },
    /** Each write is a topic, a value, and perhaps an expected offset. */
    transact: (sequence, writes, fields?) =>
      self.call('transact', {
        sequence,
        writes: writes.map(([{ topicId }, value, expectedOffset]) => ({
          topicId,
          partition: 0,
          batch: batchOf(value),
          expectedOffset,
        })),
        ...fields,
      }),
    state: async () => unwrap(await self.call('describe')).state,
  };
  const started = await self.call('start', { transactionTimeoutMs: 60_000, ...options });
  return Object.assign(self, unwrap(started));
}

/**
 * A scenario with the producer `job`, and two partitions that the other two nodes lead. `settled`
 * waits for every marker, and gives what a `committed` reader finds in each.
 */
export const transactionScenario = (t, { settings = {}, producer = {}, ...options }, script) => {
  const few = { 'transaction.state.log.num.partitions': '1', 'offsets.topic.num.partitions': '1' };
  return scenario(t, { ...options, settings: { ...few, ...settings } }, async (cluster) => {
    const job = await startProducer(cluster.node(1), producer);
    const coordinator = cluster.leaderOf(TRANSACTIONS_TOPIC, coordinatorPartition('job', 1));
    const [first, second] = cluster.nodes.filter((node) => node !== coordinator);
    job.via = first;
    const a = await createPartition(cluster, [first.id, second.id, coordinator.id], { name: 'a' });
    const b = await createPartition(cluster, [second.id, first.id, coordinator.id], { name: 'b' });
    async function settled(node = job.via) {
      const ends = async (isolation) =>
        String([
          unwrap(await a.endOffset(node, { isolation })).offset,
          unwrap(await b.endOffset(node, { isolation })).offset,
        ]);
      for (let tries = 0; (await ends('committed')) !== (await ends('uncommitted')); tries++) {
        if (tries === 300) throw new Error('A transaction is left hanging.');
        await cluster.sleep(100);
      }
      return [await committedValues(a, node), await committedValues(b, node)];
    }
    await script({ cluster, job, coordinator, first, second, a, b, settled });
  });
};
