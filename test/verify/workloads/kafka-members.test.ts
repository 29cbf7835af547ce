import test from 'ava';
import { simulate } from '../../../src/verify/index.ts';
import { drainInput, groupsWorkload } from '../../../src/verify/workloads/groups.ts';
import { classicMember } from '../../../src/verify/workloads/kafka-members.ts';
import { lives } from '../../../src/verify/workloads/lives.ts';
import { appendOnce } from '../../../src/verify/workloads/writers.ts';

const BATCH_COUNT = 100;

test('a member works off a backlog of which no read arrives whole', async (t) => {
  // Each batch has a segment, and so a response, to itself. One message in five is lost.
  const settings = { 'log.segment.bytes': '1024', 'log.cache.bytes': '0' };
  const backlogThenMember = async (worker, targets, pace) => {
    for (let count = 0; count < BATCH_COUNT; count++) await appendOnce(worker, targets[0], {});
    await lives([classicMember])(worker, targets, pace);
  };
  const workload = {
    ...groupsWorkload,
    topics: () => [{ name: 'input', partitions: 1, replicas: 1 }],
    cast: () => ({ roles: {}, consumers: { member: backlogThenMember }, drain: drainInput }),
  };
  const plan = { voters: 1, observers: 0, lastingVoters: [1], settings, lossChance: 0.2 };
  const run = await simulate(1, { workload, faults: [], durationMs: 10_000, plan });
  t.deepEqual(run.anomalies, []);
  t.true(run.history.filter(({ type }) => type === 'consume').length > 3);
});
