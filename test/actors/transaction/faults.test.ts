/** Each is a way in which another system has lost exactly-once. */
import test from 'ava';
import { machines } from '../../../src/actors/machines.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { encodeMarker } from '../../../src/model/markers.ts';
import { create } from '../../../src/transactions/steps.ts';
import { createPartition, scenario } from '../../support/scenario.ts';
import {
  committedValues,
  routing,
  startProducer,
  transactionScenario,
} from '../../support/transaction-rig.ts';

const firstProtocol = { bumpsEpoch: false };

test('a delayed end does not end the next transaction', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, settled }) => {
    const delayed = { producer: job.producer, commit: true, bumpsEpoch: true };
    unwrap(await job.write(a, 'first'));
    unwrap(await job.end(true));
    unwrap(await job.write(a, 'second'));
    t.deepEqual(unwrap(await job.call('end', delayed)), job.producer);
    t.is(await job.state(), 'Ongoing');
    unwrap(await job.write(b, 'second'));
    unwrap(await job.end(false));
    t.deepEqual(await settled(), [['first'], []]);
  }));

/** Under the first protocol, a write that was verified just before the abort arrives just after it. */
async function writeAfterAbort({ cluster, job, a }) {
  unwrap(await job.enrol(a));
  unwrap(await job.end(false, firstProtocol));
  while ((await job.state()) !== 'CompleteAbort') await cluster.sleep(10);
  const transaction = { transactionalId: 'job', enrols: false, turn: 1 };
  return job.write(a, 'late', { transaction });
}

test('a late write after an abort leaves no transaction hanging', (t) =>
  transactionScenario(t, {}, async (rig) => {
    const { job, a, settled } = rig;
    const refused = { code: 'INVALID_TRANSACTION_STATE', outcome: 'failed' };
    t.like(await writeAfterAbort(rig), refused);
    t.like(await job.write(a, 'later', { enrols: false }), refused);
    t.deepEqual(await settled(), [[], []]);
  }));

test('without its safeguard, that write blocks readers for ever', (t) => {
  const replica = machines.replica.provide({ guards: { isOutsideTransaction: () => false } });
  return transactionScenario(t, { machines: { replica } }, async (rig) => {
    unwrap(await writeAfterAbort(rig));
    await t.throwsAsync(rig.settled(), { message: 'A transaction is left hanging.' });
  });
});

test('enrolment is durable before the write, and the decision before any marker', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, coordinator }) => {
    const own = await createPartition(cluster, [coordinator.id], { name: 'own' });
    const endOffset = async () => unwrap(await own.endOffset(coordinator)).offset;
    job.via = coordinator;
    for (const [step, offset] of [
      [() => job.write(own, 'x'), 0],
      [() => job.end(true), 1],
    ]) {
      const mend = cluster.separate([coordinator]);
      const call = step();
      await cluster.sleep(300);
      t.is(await endOffset(), offset);
      mend();
      unwrap(await call);
    }
    await cluster.sleep(300);
    t.deepEqual(await committedValues(own, coordinator), ['x']);
  }));

test('a successor finishes a commit, and a repeated end gives the same outcome', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, a, b, coordinator, second, settled }) => {
    const repeat = { producer: job.producer, commit: true, bumpsEpoch: true };
    unwrap(await job.write(a, 'x'));
    unwrap(await job.write(b, 'y'));
    job.via = coordinator;
    const next = unwrap(await job.end(true));
    coordinator.losePower();
    job.via = second;
    t.deepEqual(unwrap(await job.call('end', repeat)), next);
    t.deepEqual(await settled(), [['x'], ['y']]);
    t.is(cluster.log.named('transaction.decision-inherited').length, 1);
    t.like(await job.call('end', { ...repeat, commit: false }), {
      code: 'INVALID_TRANSACTION_STATE',
    });

    // Even once it is fenced, it hears that the commit stands, though it gets no usable epoch.
    const heir = await startProducer(second);
    unwrap(await heir.write(a, 'z'));
    unwrap(await heir.end(false));
    t.deepEqual(unwrap(await job.call('end', repeat)), repeat.producer);
  }));

test('a repeated marker does not end the next transaction, and an older coordinator’s is refused', (t) => {
  // No client can write a marker, so these go the way that a coordinator's do.
  let mark;
  const transaction = machines.transaction.provide({
    actions: {
      completeSoon: ({ context: { desk } }) => {
        const { producer, turn } = desk.record;
        const marker = { producer, turn, commit: true, coordinatorEpoch: desk.seat.epoch };
        mark ??= ({ topicId }, change, isWanted) =>
          new Promise((done) =>
            desk.host.writeMarkers(
              { ...marker, ...change },
              [{ topicId, partition: 0 }],
              isWanted,
              done,
            ),
          );
      },
    },
  });
  return transactionScenario(
    t,
    { machines: { transaction } },
    async ({ cluster, job, a, settled }) => {
      for (const value of ['first', 'second']) {
        unwrap(await job.enrol(a));
        unwrap(await job.write(a, value, { enrols: false }));
        if (value === 'first') unwrap(await job.end(true, firstProtocol));
      }
      await mark(a, {}, () => true);
      const refusals = () => cluster.log.named('transaction.markers-retried').length;
      void mark(a, { turn: 2, coordinatorEpoch: -1 }, () => refusals() < 2);
      await cluster.until('the older marker is refused', () => refusals() === 2);
      t.is(unwrap(await a.endOffset(job.via)).offset, 3);
      unwrap(await job.end(false, firstProtocol));
      t.deepEqual(await settled(), [['first'], []]);
    },
  );
});

test('a client cannot write a marker', (t) =>
  transactionScenario(t, {}, async ({ job, a }) => {
    const batch = encodeMarker(
      { producer: job.producer, commit: true, coordinatorEpoch: 9, turn: 1 },
      0,
    );
    t.like(await a.append(job.via, '', { batch }), { code: 'INVALID_RECORD' });
    const writes = [{ topicId: a.topicId, partition: 0, batch }];
    t.like(await job.call('transact', { sequence: 0, writes }), { code: 'INVALID_RECORD' });
  }));

/** The first producer id of each transactional id begins near its last epoch. */
const nearlyExhausted = () => {
  const { bindProducerId } = machines.transaction.implementations.actions;
  const bind = (args) => {
    const { desk } = args.context;
    if (desk.last) return bindProducerId(args);
    desk.write({ ...create(args.event.id), producer: { id: args.event.id, epoch: 32_765 } });
  };
  return { transaction: machines.transaction.provide({ actions: { bindProducerId: bind } }) };
};

test('when the epoch runs out, a new producer id takes over and the old one stays fenced', (t) =>
  transactionScenario(t, { machines: nearlyExhausted() }, async ({ job, a, b, settled }) => {
    const old = job.producer;
    t.is(old.epoch, 32_766);
    unwrap(await job.write(a, 'old'));
    const next = unwrap(await job.end(true));
    t.not(next.id, old.id);
    t.is(next.epoch, 0);
    t.deepEqual(unwrap(await job.end(true, { producer: old })), next);
    t.like(await job.write(a, 'late', { producer: old }), { code: 'INVALID_PRODUCER_EPOCH' });
    t.like(await job.write(b, 'late', { producer: old }), { code: 'PRODUCER_FENCED' });
    const last = { ...old, epoch: 32_767 };
    t.like(await job.write(b, 'late', { producer: last }), { code: 'PRODUCER_FENCED' });
    unwrap(await job.write(a, 'new'));
    unwrap(await job.end(true));
    t.deepEqual(await settled(), [['old', 'new'], []]);
  }));

test('so it does when a start, a fence or a one-call transaction takes the last epoch', (t) =>
  transactionScenario(t, { machines: nearlyExhausted() }, async ({ job, a, first, settled }) => {
    for (const sequence of [0, 0, 1]) unwrap(await job.transact(sequence, [[a, `v${sequence}`]]));
    for (const transactionalId of ['idle', 'open', 'live']) {
      const old = await startProducer(first, { transactionalId });
      if (transactionalId === 'open') unwrap(await old.write(a, 'zombie'));
      const current = transactionalId === 'live' ? old.producer : undefined;
      const heir = await startProducer(first, { transactionalId, current });
      t.not(heir.producer.id, old.producer.id);
      t.false((await old.write(a, 'zombie')).ok);
      unwrap(await heir.transact(0, [[a, transactionalId]]));
    }
    t.deepEqual(await settled(), [['v0', 'v1', 'idle', 'open', 'live'], []]);
  }));

test('the last stable offset moves only once the marker is committed', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, first, second: follower }) => {
    const topic = await createPartition(cluster, [first.id, follower.id]);
    const stableOffset = async () => unwrap(await topic.fetch(first, 0)).lastStableOffset;
    unwrap(await topic.append(first, 'before'));
    unwrap(await job.write(topic, 'inside'));
    unwrap(await topic.append(first, 'after'));
    t.deepEqual(await committedValues(topic, first), ['before']);

    const mend = cluster.cut([first], [follower]);
    unwrap(await job.end(true));
    const atMarker = { expectedOffset: 4, acks: 'leader' };
    await cluster.sleep(300);
    unwrap(await topic.append(first, 'beyond', atMarker));
    t.is(await stableOffset(), 1);
    mend();
    await cluster.sleep(500);
    t.is(await stableOffset(), 5);
    const all = ['before', 'inside', 'after', 'beyond'];
    t.deepEqual(
      await committedValues(topic, follower, { fromFollower: true, forward: false }),
      all,
    );
  }));

test('a zombie cannot commit offsets after a rebalance, and open offsets are not handed out', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, first, settled }) => {
    const { groups } = first.operations;
    const group = { ...routing, groupId: 'group' };
    const where = { topicId: a.topicId, partition: 0 };
    const beat = async (memberId, epoch) =>
      unwrap(
        await groups.heartbeat({
          ...group,
          origin: 'grpc',
          member: { memberId, epoch },
          topics: ['a'],
        }),
      );
    const stored = async () =>
      unwrap(await groups.fetchOffsets({ ...group, partitions: [where], stable: true }))[0];
    const member = { memberId: 'old', epoch: (await beat('old', 0)).epoch };
    const consumed = (offset) => ({ groupId: 'group', member, offsets: [{ ...where, offset }] });

    const { id: producerId, epoch: producerEpoch } = job.producer;
    const transaction = { transactionalId: 'job', enrols: true, producerId, producerEpoch };
    t.is(unwrap(await groups.commitOffsets({ ...group, ...consumed(1), transaction })).size, 0);
    t.like(await stored(), { offset: -1, isUnstable: true });
    unwrap(await job.end(true));
    t.like(await stored(), { offset: 1, isUnstable: false });
    t.false((await groups.commitOffsets({ ...group, ...consumed(9), transaction })).ok);
    unwrap(await job.transact(0, [[b, 'member']], { consumed: consumed(2) }));

    await beat('old', -1);
    await beat('new', 0);
    const zombie = await job.transact(1, [[b, 'zombie']], { consumed: consumed(3) });
    t.like(zombie, { code: 'UNKNOWN_MEMBER', outcome: 'failed' });
    t.like(await stored(), { offset: 2, isUnstable: false });
    t.deepEqual(await settled(), [[], ['member']]);
  }));

test('a full disk stops no transaction from ending, since retention waits for that', (t) =>
  scenario(
    t,
    { voters: 1, settings: { 'transaction.state.log.num.partitions': '1' } },
    async (cluster) => {
      const node = cluster.node(1);
      const topic = await createPartition(cluster, [1]);
      const open = async (transactionalId, options?) => {
        const job = await startProducer(node, { transactionalId, ...options });
        if (transactionalId === 'named')
          job.producer = unwrap(await job.call('begin', { sequence: 0 }));
        unwrap(await job.write(topic, transactionalId));
        return job;
      };
      const [kafka, named, stuck] = [await open('kafka'), await open('named'), await open('stuck')];
      await open('gone', { transactionTimeoutMs: 5000 });
      unwrap(await topic.append(node, 'after'));
      node.disk.fill(1024 * 1024);
      await cluster.until('it is full', () => node.operations.cluster.brokers.get(1).isFull);

      t.like(await kafka.end(true), { ok: true });
      t.like(await named.call('finish', { sequence: 0, commit: true }), { value: 'committed' });
      t.like(await stuck.call('abort'), { value: true });
      await cluster.sleep(6000);
      t.deepEqual(await committedValues(topic, node), ['kafka', 'named', 'after']);
      t.like(await named.call('begin', { sequence: 1 }), { code: 'DISK_FULL' });
    },
  ));
