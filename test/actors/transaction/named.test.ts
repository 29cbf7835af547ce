import test from 'ava';
import { errorTable, unwrap } from '../../../src/model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../src/model/internal-topics.ts';
import { decodeEntries } from '../../../src/transactions/records.ts';
import {
  committedValues,
  routing,
  startProducer,
  transactionScenario,
} from '../../support/transaction-rig.ts';

test('a read that starts after a one-call transaction has returned sees it', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, first, second }) => {
    const writes = [
      [a, 'a1'],
      [b, 'b1'],
      [a, 'a2'],
    ];
    t.deepEqual(unwrap(await job.transact(0, writes)).baseOffsets, [0, 0, 1]);
    const read = await Promise.all([committedValues(a, first), committedValues(b, second)]);
    t.deepEqual(read, [['a1', 'a2'], ['b1']]);
    t.deepEqual(unwrap(await job.transact(1, [])).baseOffsets, []);
  }));

test('attempts that race through different nodes get one outcome', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, a, b, settled }) => {
    const attempts = cluster.nodes.map((node) => {
      job.via = node;
      return job.transact(5, [
        [a, 'x'],
        [b, 'y'],
      ]);
    });
    for (const attempt of attempts) t.deepEqual(unwrap(await attempt).baseOffsets, [0, 0]);
    const late = await job.transact(4, [[a, 'late']]);
    t.like(late, { code: 'INVALID_TRANSACTION_STATE', outcome: 'unknown' });
    t.deepEqual(await settled(), [['x'], ['y']]);
  }));

test('a wrong expected offset aborts it all, and a repeat fails even once the offset is right', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, settled }) => {
    const attempt = (sequence) =>
      job.transact(sequence, [
        [a, `a${sequence}`],
        [b, `b${sequence}`, 1],
      ]);
    const refusal = await attempt(0);
    t.like(refusal, { code: 'UNEXPECTED_OFFSET', outcome: 'failed' });
    // The abort's marker has taken offset 0.
    t.deepEqual(await attempt(0), refusal);
    unwrap(await attempt(1));
    t.deepEqual(await settled(), [['a1'], ['b1']]);
  }));

test('an abort is told as sure, even if the call had to be repeated to a new coordinator', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, a, coordinator, settled }) => {
    const attempt = () => job.transact(0, [[a, 'x', 7]]);
    const refusal = await attempt();
    t.like(refusal, { code: 'UNEXPECTED_OFFSET', outcome: 'failed' });
    const repeats = [attempt(), job.call('finish', { sequence: 0, commit: true })];
    await cluster.sleep(0.01);
    coordinator.losePower();
    t.deepEqual(await Promise.all(repeats), [refusal, refusal]);
    t.deepEqual(await settled(), [[], []]);
  }));

test('begin and finish can be repeated, and an abort tells the outcome', (t) =>
  transactionScenario(t, {}, async ({ job, a, first, settled }) => {
    const begin = async (sequence) =>
      (job.producer = unwrap(await job.call('begin', { sequence })));
    const finish = (sequence, commit) => job.call('finish', { sequence, commit });
    t.deepEqual(await begin(0), await begin(0));
    unwrap(await job.write(a, 'left open'));
    await begin(1);
    unwrap(await job.write(a, 'kept'));
    for (const commit of [true, true, false]) t.is(unwrap(await finish(1, commit)), 'committed');
    t.like(await job.write(a, 'outside'), { code: 'INVALID_PRODUCER_EPOCH' });

    t.is(unwrap(await finish(2, false)), 'aborted');
    t.like(await job.transact(2, [[a, 'late']]), {
      code: 'TRANSACTION_ABORTED',
      outcome: 'failed',
    });

    unwrap(await job.transact(3, [[a, 'last']]));
    for (let starts = 0; starts < 3; starts++) await startProducer(first);
    t.is(unwrap(await finish(3, false)), 'committed');
    t.true((await job.transact(3, [[a, 'last']])).ok);
    t.like(await job.transact(4, [[a, 'zombie']]), { code: 'PRODUCER_FENCED', outcome: 'failed' });
    await startProducer(first);
    t.like(await finish(3, true), { code: 'PRODUCER_FENCED', outcome: 'unknown' });
    t.deepEqual(await settled(), [['kept', 'last'], []]);
  }));

test('a transaction that follows at once spares the last one its record of completion', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, a, first }) => {
    for (const sequence of [0, 1]) unwrap(await job.transact(sequence, [[a, 'x']]));
    await cluster.sleep(1000);
    const topicId = first.operations.cluster.topicsByName.get(TRANSACTIONS_TOPIC).id;
    const states = [];
    for (let more = true; more;) {
      const { batches } = unwrap(await a.fetch(first, states.length, { ...routing, topicId }));
      states.push(...batches.flatMap(decodeEntries).map(({ record }) => record.state));
      more = batches.length > 0;
    }
    const each = ['Ongoing', 'PrepareCommit'];
    t.deepEqual(states, ['Empty', 'Empty', ...each, ...each, 'CompleteCommit']);
  }));

for (const victim of ['coordinator', 'leader']) {
  test(`a one-call transaction happens once, at whatever step its ${victim} loses power`, (t) =>
    transactionScenario(t, {}, async ({ cluster, job, a, b, settled }) => {
      const startedMs = cluster.scheduler.nowMs;
      unwrap(
        await job.transact(0, [
          [a, '0'],
          [b, '0'],
        ]),
      );
      const tookMs = cluster.scheduler.nowMs - startedMs;
      const steps = 8;
      for (let step = 1; step <= steps; step++) {
        const node = victim === 'leader' ? a.leader : cluster.leaderOf(TRANSACTIONS_TOPIC);
        job.via = cluster.others(node)[0];
        const attempt = () =>
          job.transact(step, [
            [a, `${step}`],
            [b, `${step}`],
          ]);
        const firstAttempt = attempt();
        await cluster.sleep((tookMs * step) / steps);
        node.losePower();
        let result = await firstAttempt;
        while (!result.ok && errorTable[result.code].retriable) result = await attempt();
        t.deepEqual(unwrap(await attempt()), unwrap(result));
        await cluster.start();
        await cluster.until('all are in sync', () =>
          cluster.topics.every(({ partitions }) => partitions[0].isr.length === 3),
        );
      }
      const all = Array.from({ length: steps + 1 }, (_, step) => `${step}`);
      t.deepEqual(await settled(), [all, all]);
      const path = victim === 'leader' ? 'producer.duplicate' : 'transaction.interrupted';
      t.true(cluster.log.named(path).length > 0);
    }));
}
