import test from 'ava';
import { Client } from '../../../src/client/index.ts';
import { lessons, runLesson } from '../../../src/verify/lab/index.ts';
import { actorsAt, cellsOf, leaderAmong, visibleIn } from '../../../src/verify/lab/trace/moment.ts';
import { Recorder } from '../../../src/verify/lab/trace/recorder.ts';
import { SimulatedCluster } from '../../../src/verify/simulator/simulated-cluster.ts';

const traceOf = async (name, options) =>
  (
    await runLesson(
      lessons.find((one) => one.name === name),
      options,
    )
  ).trace;
const stepOf = (trace, pattern) => trace.steps.findIndex(({ text }) => pattern.test(text));
const actorsOf = (trace, step, subject) =>
  actorsAt(trace, step).filter((actor) => actor?.subject === subject);
const textsOf = (cells) => cells.map(({ text }) => text);

test.serial('a reply that the client’s transport loses is not shown as arrived', async (t) => {
  const witness = new Recorder();
  const cluster = new SimulatedCluster({ voters: 1, witness });
  await cluster.run(async () => {
    await cluster.start();
    const host = cluster.clientHost('ann');
    const client = new Client(host);
    await client.listTopics();
    witness.listeners.add(({ to }) => (host.transport.lossChance = Number(to === 'ann')));
    t.like(await t.throwsAsync(client.createTopic('orders')), { outcome: 'unknown' });
  });
  t.like(
    witness.finish([]).steps.findLast(({ to }) => to === 'ann'),
    { text: 'created', fate: 'lost' },
  );
});

test.serial('each isolation level is shown what a reader at that step really got', async (t) => {
  for (const level of ['committed', 'uncommitted']) {
    const lesson = lessons.find(({ name }) => name === 'isolation');
    const { trace, history } = await runLesson(lesson, { withoutSafeguard: level !== 'committed' });
    const shown = trace.steps.flatMap(({ kind, from }, step) => {
      if (kind !== 'outcome' || from !== 'warehouse') return [];
      const leader = leaderAmong(actorsOf(trace, step, 'orders/0'));
      return [textsOf(visibleIn(cellsOf(trace, leader), leader)[level])];
    });
    const reads = history.filter(({ type }) => type === 'read');
    t.is(reads.length, 2);
    t.deepEqual(
      shown,
      reads.map(({ records }) => records.map(([, value]) => value)),
    );
  }
});

test.serial('a replica’s log is followed through a crash and a truncation', async (t) => {
  const trace = await traceOf('divergent-log');
  const logAt = (step) => {
    const replica = actorsOf(trace, step, 'orders/0').find(({ lane }) => lane === 'node-1');
    return [replica.state.split('.')[0], ...textsOf(cellsOf(trace, replica))];
  };
  const crash = stepOf(trace, /^node 1 crashes/);
  t.deepEqual(logAt(crash - 1), ['leader', 'order-1', 'order-2']);
  t.deepEqual(logAt(crash), ['', 'order-1', 'order-2']);
  t.deepEqual(logAt(stepOf(trace, /^truncates/)).slice(1), ['order-1']);
  t.deepEqual(logAt(trace.steps.length - 1), ['follower', 'order-1', 'order-3']);
});

test.serial(
  'a narration shows the decision, in the log and in the chart, before the crash',
  async (t) => {
    const trace = await traceOf('coordinator-crash');
    const step = stepOf(trace, /the coordinator dies/);
    t.like(actorsOf(trace, step, 'transfers'), [
      { state: 'marking.prepareCommit', event: 'PrepareCommit' },
    ]);
    const coordinator = leaderAmong(actorsOf(trace, step, '__transaction_state/0'));
    t.like(cellsOf(trace, coordinator).at(-1).batch.entry, {
      transactionalId: 'transfers',
      state: 'PrepareCommit',
      partitions: ['debits/0', 'credits/0'],
    });
  },
);

test.serial('a delayed message has a step where it sticks and one where it lands', async (t) => {
  const trace = await traceOf('late-request');
  const fates = trace.steps.filter(({ fate, layer }) => fate && layer === 'story');
  t.like(fates, [
    { from: 'shop', text: 'write “refund-1” to refunds', fate: 'held' },
    { from: 'shop', text: 'write “refund-1” to refunds', fate: 'late' },
  ]);
  t.true(trace.heartbeats > trace.steps.length);
});
