import test from 'ava';
import { machines } from '../../../src/actors/machines.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../src/model/internal-topics.ts';
import { create } from '../../../src/transactions/steps.ts';
import { createPartition } from '../../support/scenario.ts';
import { committedValues, routing, transactionScenario } from '../../support/transaction-rig.ts';

const providing = (implementations) => ({
  machines: { transaction: machines.transaction.provide(implementations) },
});

const untilLogged = (cluster, event) =>
  cluster.until(event, () => cluster.log.named(event).length > 0);

/** A partition that its coordinator can write to with no other node. */
function createOwn({ cluster, job, coordinator }, name = 'own') {
  job.via = coordinator;
  return createPartition(cluster, [coordinator.id], { name });
}

/** The second of these extends its enrolment. */
async function commitTwice(job, ...topics) {
  for (const sequence of [0, 1]) {
    const writes = topics.map((topic) => [topic, `${sequence}`]);
    unwrap(await job.transact(sequence, writes));
  }
}

/** Commits, and tells whether the record was written while no enrolment could commit. */
async function writesEarly({ cluster, job, coordinator }, sequence, topic) {
  const endOffset = async () => unwrap(await topic.endOffset(coordinator)).offset;
  const before = await endOffset();
  const mend = cluster.separate([coordinator]);
  const call = job.transact(sequence, [[topic, 'x']]);
  await cluster.sleep(50);
  const isEarly = (await endOffset()) > before;
  mend();
  unwrap(await call);
  return isEarly;
}

/** A third transaction is written by a coordinator that is cut off, so its enrolment is lost. */
async function loseEnrolment({ cluster, job, coordinator, first }, own) {
  const mend = cluster.separate([coordinator]);
  await job.transact(2, [[own, 'lost']], { timeoutMs: 100 });
  await untilLogged(cluster, 'transaction.decision-inherited');
  job.via = first;
  return mend;
}

test('only a producer that keeps to its partitions writes before its enrolment has committed', (t) =>
  transactionScenario(t, {}, async (rig) => {
    const [own, other] = [await createOwn(rig), await createOwn(rig, 'other')];
    const early = [];
    for (const [sequence, topic] of [own, own, own, other, other, other].entries()) {
      early.push(await writesEarly(rig, sequence, topic));
    }
    t.deepEqual(early, [false, false, true, false, false, true]);
    await rig.cluster.sleep(1000);
    t.false(await writesEarly(rig, 6, other));
  }));

for (const jumpMs of [60_000, -60_000]) {
  test(`a coordinator that finds ${jumpMs} ms gone between two ticks enrols anew`, (t) =>
    transactionScenario(t, {}, async (rig) => {
      const own = await createOwn(rig);
      await commitTwice(rig.job, own);
      rig.coordinator.jumpClock(jumpMs);
      t.false(await writesEarly(rig, 2, own));
    }));
}

test('a successor aborts what was written under an extended enrolment, and the last commit stands', (t) =>
  transactionScenario(t, {}, async (rig) => {
    const { job, first } = rig;
    const own = await createOwn(rig);
    await commitTwice(job, own);
    (await loseEnrolment(rig, own))();
    t.deepEqual(unwrap(await job.transact(1, [[own, '1']])).baseOffsets, [2]);
    t.deepEqual(unwrap(await job.transact(2, [[own, '2']])).baseOffsets, [6]);
    t.deepEqual(await committedValues(own, first), ['0', '1', '2']);
  }));

test('without that safeguard, the next transaction commits the lost one’s records', (t) =>
  transactionScenario(
    t,
    providing({ guards: { mayHaveUnrecordedWrites: () => false } }),
    async (rig) => {
      const own = await createOwn(rig);
      await commitTwice(rig.job, own);
      (await loseEnrolment(rig, own))();
      unwrap(await rig.job.transact(3, [[own, '3']]));
      t.deepEqual(await committedValues(own, rig.first), ['0', '1', 'lost']);
    },
  ));

test('a deposed coordinator’s write that comes after that abort is refused', (t) => {
  let writeLate;
  const writeAtOnce = ({ context: { desk }, event: { command } }) => {
    const { record, host, seat } = desk;
    writeLate = () => host.writeContent(command, record, seat.clock.monotonicMs() + 10_000);
  };
  return transactionScenario(t, providing({ actions: { writeAtOnce } }), async (rig) => {
    const { cluster, job, coordinator, a, settled } = rig;
    job.via = coordinator;
    await commitTwice(job, a);
    const mend = cluster.separate([coordinator]);
    void job.transact(2, [[a, 'late']], { timeoutMs: 100 });
    await untilLogged(cluster, 'transaction.next-interrupted');
    job.via = rig.first;
    // A repeat is held until the abort has its markers.
    unwrap(await job.transact(1, []));
    mend();
    t.like(await writeLate(), { code: 'INVALID_PRODUCER_EPOCH' });
    t.deepEqual(await settled(), [['0', '1'], []]);
  });
});

test('the id expires only after that abort, so nothing is left hanging', (t) =>
  transactionScenario(
    t,
    { settings: { 'transactional.id.expiration.ms': '4000' } },
    async (rig) => {
      const { cluster, job, first } = rig;
      const own = await createOwn(rig);
      await commitTwice(job, own);
      const mend = await loseEnrolment(rig, own);
      await cluster.sleep(10_000);
      mend();
      await untilLogged(cluster, 'transaction.id-expired');
      unwrap(await own.append(first, 'after'));
      await cluster.sleep(5000);
      t.like(await job.call('describe'), { code: 'UNKNOWN_TRANSACTIONAL_ID' });
      t.deepEqual(await committedValues(own, first), ['0', '1', 'after']);
    },
  ));

test('that abort passes over a topic that has been deleted', (t) =>
  transactionScenario(t, {}, async (rig) => {
    const { job, first, a } = rig;
    const own = await createOwn(rig);
    await commitTwice(job, own, a);
    const mend = await loseEnrolment(rig, own);
    unwrap(await first.operations.deleteTopic({ name: 'a' }, 20_000));
    mend();
    unwrap(await job.transact(2, [[own, '2']]));
    t.deepEqual(await committedValues(own, first), ['0', '1', '2']);
  }));

const sequels = {
  'a new instance': async (job, topic) => {
    const start = { transactionTimeoutMs: 60_000 };
    job.instance = unwrap(await job.call('start', start)).instance;
    unwrap(await job.transact(0, [[topic, 'next']]));
  },
  'a longer transaction': async (job, topic) => {
    job.producer = unwrap(await job.call('begin', { sequence: 3 }));
    unwrap(await job.write(topic, 'next'));
    unwrap(await job.call('finish', { sequence: 3, commit: true }));
  },
};

for (const [sequel, commitNext] of Object.entries(sequels)) {
  test(`the abort survives a second failover, and ${sequel} goes on from it`, (t) =>
    transactionScenario(t, {}, async (rig) => {
      const { cluster, job, first } = rig;
      const own = await createOwn(rig);
      await commitTwice(job, own);
      (await loseEnrolment(rig, own))();
      cluster.leaderOf(TRANSACTIONS_TOPIC).losePower();
      await cluster.start();
      await commitNext(job, own);
      t.true(cluster.log.named('transaction.decision-inherited').length > 1);
      t.deepEqual(await committedValues(own, first), ['0', '1', 'next']);
    }));
}

test('offsets that were written under a lost enrolment are aborted too', (t) => {
  // The coordinator writes the content, and its enrolment never reaches the log.
  const { openOneCall: open } = machines.transaction.implementations.actions;
  const openOneCall = (args) => args.event.command.sequence === 2 || open(args);
  const writeAtOnce = ({ context: { desk }, event: { command } }) => {
    const { record, host, seat } = desk;
    const enrolled = { producer: record.producer, turn: record.turn + 1 };
    desk.dueIn(Infinity);
    void host.writeContent(command, enrolled, seat.clock.monotonicMs() + 10_000);
  };
  return transactionScenario(
    t,
    providing({ actions: { openOneCall, writeAtOnce } }),
    async (rig) => {
      const { cluster, job, coordinator, first, a, settled } = rig;
      const where = { topicId: a.topicId, partition: 0 };
      const transact = (sequence, fields?) => {
        const consumed = { groupId: 'group', offsets: [{ ...where, offset: sequence }] };
        return job.transact(sequence, [[a, `${sequence}`]], { consumed, ...fields });
      };
      const stored = async () => {
        const request = { ...routing, groupId: 'group', partitions: [where], stable: true };
        return unwrap(await first.operations.groups.fetchOffsets(request))[0];
      };
      for (const sequence of [0, 1]) unwrap(await transact(sequence));
      await transact(2, { timeoutMs: 200 });
      t.like(await stored(), { isUnstable: true });
      coordinator.losePower();
      await cluster.start();
      unwrap(await job.transact(1, []));
      t.like(await stored(), { offset: 1, isUnstable: false });
      t.deepEqual(await settled(), [['0', '1'], []]);
    },
  );
});

// The start and two commits take three epochs. Then either the second commit or the abort takes the last.
for (const epoch of [32_763, 32_764]) {
  test(`a producer id that begins at epoch ${epoch} runs out safely`, (t) => {
    const { bindProducerId: bind } = machines.transaction.implementations.actions;
    const bindProducerId = (args) => {
      const { desk } = args.context;
      if (desk.last) bind(args);
      else desk.write({ ...create(args.event.id), producer: { id: args.event.id, epoch } });
    };
    return transactionScenario(t, providing({ actions: { bindProducerId } }), async (rig) => {
      const { cluster, job, coordinator, first } = rig;
      const own = await createOwn(rig);
      await commitTwice(job, own);
      const mend = cluster.separate([coordinator]);
      await job.transact(2, [[own, 'lost']], { timeoutMs: 100 });
      await cluster.sleep(10_000);
      mend();
      job.via = first;
      unwrap(await job.transact(2, [[own, '2']]));
      t.not(unwrap(await job.call('describe')).producer.id, job.producer.id);
      t.deepEqual(await committedValues(own, first), ['0', '1', '2']);
    });
  });
}

/** The producer never repeats a call, since a repeat of the same records would hide a lost enrolment. */
const commitUnderFaults = (t, seed) =>
  transactionScenario(t, { seed }, async ({ cluster, job, a, b, settled }) => {
    const { random } = cluster;
    const acknowledged = [];
    let isOver = false;
    const produce = async () => {
      for (let sequence = 0; !isOver; sequence++) {
        job.via = cluster.leaderOf(TRANSACTIONS_TOPIC) ?? job.via;
        if (job.via.state !== 'ready') job.via = cluster.readyNodes[0];
        const writes = [a, b].map((topic) => [topic, `${sequence}`]);
        const call = job.transact(sequence, writes, { timeoutMs: 1000 });
        const result = await Promise.race([call, cluster.sleep(1500)]);
        if (result?.ok) acknowledged.push(`${sequence}`);
        else await cluster.sleep(200);
      }
    };
    const producing = produce();
    for (let fault = 0; fault < 4; fault++) {
      const wanted = acknowledged.length + 3;
      await cluster.until('three more commits', () => acknowledged.length >= wanted);
      await cluster.sleep(random.integer(0, 50));
      const victim = cluster.leaderOf(TRANSACTIONS_TOPIC);
      const how = random.pick(['separate', 'losePower', 'pause']);
      const mend = how === 'separate' ? cluster.separate([victim]) : victim[how]();
      await cluster.sleep(4000);
      if (how === 'pause') victim.resume();
      mend?.();
      await cluster.start();
      await cluster.sleep(500);
    }
    isOver = true;
    await producing;
    const [inA, inB] = await settled(cluster.node(1));
    t.deepEqual(inA, inB);
    t.deepEqual(
      inA.filter((value) => acknowledged.includes(value)),
      acknowledged,
    );
  });

for (let seed = 1; seed <= 6; seed++) {
  test(`back-to-back transactions stay whole while their coordinator fails (seed ${seed})`, (t) =>
    commitUnderFaults(t, seed));
}
