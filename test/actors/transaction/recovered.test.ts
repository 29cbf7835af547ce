import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../src/model/internal-topics.ts';
import { corrupt } from '../../support/damage.ts';
import { move } from '../../support/moves.ts';
import { accept, planOf } from '../../support/recovery.ts';
import { createPartition, scenario } from '../../support/scenario.ts';
import {
  batchOf,
  committedValues,
  startProducer,
  transactionScenario,
} from '../../support/transaction-rig.ts';

const options = { observers: 3, settings: { 'transaction.state.log.num.partitions': '1' } };

test('an id whose state a recovery took back in time fences its old producers, and starts again', async (t) => {
  for (const wasOpen of [false, true]) {
    await scenario(t, options, async (cluster) => {
      const via = cluster.node(1);
      const topic = await createPartition(cluster, [1, 2, 3]);
      const placeState = async (replicas) => {
        unwrap(await move(cluster, replicas, TRANSACTIONS_TOPIC));
        await cluster.until('it has moved', () => !cluster.partition(TRANSACTIONS_TOPIC).move);
      };
      const commit = async (job, value) => {
        unwrap(await job.write(topic, value));
        unwrap(await job.end(true));
      };
      const zombie = await startProducer(via);
      await placeState([4, 5, 6]);
      if (wasOpen) unwrap(await zombie.write(topic, 'aborted'));
      await cluster.node(6).stop();
      const job = await startProducer(via);
      for (const value of 'abcde') await commit(job, value);
      await cluster.sleep(1000);
      for (const id of [4, 5]) cluster.node(id).crash();
      await cluster.node(6).start();
      await cluster.sleep(1000);
      unwrap(await accept(cluster, await planOf(cluster)));
      await placeState([6, 1, 2]);

      t.like(await zombie.enrol(topic), { ok: false, outcome: 'failed' });
      await commit(await startProducer(via), 'f');
      await cluster.sleep(1000);
      t.deepEqual(await committedValues(topic, via), ['a', 'b', 'c', 'd', 'e', 'f']);
    });
  }
});

test('a producer stays fenced when the record that fenced it is given up from the middle of the log', (t) =>
  scenario(t, options, async (cluster) => {
    const via = cluster.node(1);
    const topic = await createPartition(cluster, [1, 2, 3]);
    const zombie = await startProducer(via);
    unwrap(await move(cluster, [4], TRANSACTIONS_TOPIC));
    await cluster.until('it has moved', () => !cluster.partition(TRANSACTIONS_TOPIC).move);
    // The successor's record is found by its timeout, as a varint.
    const mark = Buffer.of(0xfa, 0xfa, 0x1a);
    await startProducer(via, { transactionTimeoutMs: 0x7a + (0x7a << 7) + (0x1a << 14) });
    const bystander = await startProducer(via, { transactionalId: 'later' });
    await cluster.sleep(3000);
    await cluster.node(4).stop();
    await corrupt(cluster.node(4), /__transaction_state.*\.log$/, mark);
    await cluster.start();
    await cluster.sleep(6000);
    const plan = await planOf(cluster);
    t.like(plan, [{ isLeading: true }]);
    unwrap(await accept(cluster, plan));

    unwrap(await bystander.enrol(topic));
    t.like(await zombie.enrol(topic), { ok: false, outcome: 'failed' });
    unwrap(await (await startProducer(via)).enrol(topic));
  }));

test('a transaction that its coordinator has lost holds readers up only as long as any may', (t) => {
  const settings = { ...options.settings, 'transaction.max.timeout.ms': '15000' };
  const brief = { transactionTimeoutMs: 15_000 };
  return scenario(t, { observers: 1, settings }, async (cluster) => {
    const via = cluster.node(1);
    const topic = await createPartition(cluster, [1, 2, 3]);
    const lost = await startProducer(via, brief);
    unwrap(await move(cluster, [4], TRANSACTIONS_TOPIC));
    await cluster.until('it has moved', () => !cluster.partition(TRANSACTIONS_TOPIC).move);
    unwrap(await lost.write(topic, 'orphan'));
    cluster.node(4).crash();
    await cluster.sleep(3000);
    unwrap(await accept(cluster, await planOf(cluster)));
    unwrap(await topic.append(via, 'held up'));
    await cluster.sleep(15_000);
    t.deepEqual(await committedValues(topic, via), []);

    const young = await startProducer(via, brief);
    await cluster.sleep(5000);
    unwrap(await young.write(topic, 'young'));
    await cluster.until('it is aborted', () => cluster.log.named('transaction.orphan-aborted')[0]);
    unwrap(await young.end(true));
    await cluster.sleep(1000);
    t.deepEqual(await committedValues(topic, via), ['held up', 'young']);
  });
});

test('with no forced recovery, time alone never aborts a transaction that no coordinator has open', (t) => {
  const settings = { 'transaction.max.timeout.ms': '1000' };
  const brief = { settings, producer: { transactionTimeoutMs: 1000 } };
  return transactionScenario(t, brief, async ({ cluster, a, first }) => {
    // A committed transaction looks like this if its marker was a last write that damage has taken.
    const producer = { id: 9999, epoch: 3, baseSequence: 0 };
    const batch = batchOf('committed elsewhere', { producer, transactional: true });
    const transaction = { transactionalId: 'job', enrols: false, turn: 1 };
    unwrap(await a.append(first, '', { batch, transaction }));
    await cluster.sleep(31_000);
    t.like(unwrap(await a.endOffset(first, { isolation: 'committed' })), { offset: 0 });
  });
});

test('a forced recovery of long ago is no reason to abort a transaction', (t) => {
  const settings = { ...options.settings, 'transaction.max.timeout.ms': '1000' };
  return scenario(t, { voters: 1, observers: 1, settings }, async (cluster) => {
    const via = cluster.node(1);
    const topic = await createPartition(cluster, [1]);
    await startProducer(via, { transactionTimeoutMs: 1000 });
    unwrap(await move(cluster, [2], TRANSACTIONS_TOPIC));
    await cluster.until('it has moved', () => !cluster.partition(TRANSACTIONS_TOPIC).move);
    cluster.node(2).crash();
    await cluster.sleep(3000);
    unwrap(await accept(cluster, await planOf(cluster)));
    await via.stop();
    await cluster.sleep(2 * 24 * 3_600_000);
    await via.start();
    await cluster.sleep(3000);

    const producer = { id: 9999, epoch: 3, baseSequence: 0 };
    const batch = batchOf('committed elsewhere', { producer, transactional: true });
    const transaction = { transactionalId: 'job', enrols: false, turn: 1 };
    unwrap(await topic.append(via, '', { batch, transaction }));
    await cluster.sleep(31_000);
    t.like(unwrap(await topic.endOffset(via, { isolation: 'committed' })), { offset: 0 });
  });
});
