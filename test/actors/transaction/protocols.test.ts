import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../src/model/internal-topics.ts';
import {
  batchOf,
  committedValues,
  routing,
  startProducer,
  transactionScenario,
} from '../../support/transaction-rig.ts';

const firstProtocol = { bumpsEpoch: false };

test('under the second protocol, writes enrol themselves and each transaction has its own epoch', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, settled }) => {
    t.is(job.producer.epoch, 0);
    for (const [name, commit] of [
      ['one', true],
      ['two', false],
      ['three', true],
    ]) {
      const writes = [job.write(a, `${name}.1`), job.write(a, `${name}.2`), job.write(b, name)];
      (await Promise.all(writes)).forEach(unwrap);
      unwrap(await job.end(commit));
    }
    t.is(job.producer.epoch, 3);
    t.deepEqual(await settled(), [
      ['one.1', 'one.2', 'three.1', 'three.2'],
      ['one', 'three'],
    ]);
    t.is(unwrap(await a.endOffset(job.via)).offset, 9);
    t.like(await job.end(true), { code: 'INVALID_TRANSACTION_STATE', outcome: 'failed' });
    t.is(unwrap(await job.end(false)).epoch, 4);
  }));

test('under the first protocol, transactions back to back wait in the broker', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, a, b, settled }) => {
    for (const [name, commit] of [
      ['one', true],
      ['two', false],
      ['three', true],
    ]) {
      unwrap(await job.enrol(a, b));
      unwrap(await job.write(a, name, { enrols: false }));
      unwrap(await job.end(commit, firstProtocol));
    }
    t.is(job.producer.epoch, 0);
    t.deepEqual(await settled(), [['one', 'three'], []]);
    await cluster.sleep(1000);
    t.is(await job.state(), 'CompleteCommit');
  }));

test('bad input is refused by name, and leaves nothing hanging', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, first, settled }) => {
    const notOpen = { code: 'INVALID_TRANSACTION_STATE', outcome: 'failed' };
    t.like(await job.write(a, 'none open', { enrols: false }), notOpen);
    t.like(await job.end(true, firstProtocol), notOpen);
    t.like(await job.call('finish', { sequence: 0, commit: true }), notOpen);
    t.like(await job.call('begin', { sequence: -1 }), { code: 'INVALID_REQUEST' });
    for (const transactionTimeoutMs of [0, 900_001]) {
      const refusal = await job.call('start', { transactionTimeoutMs });
      t.like(refusal, { code: 'INVALID_TRANSACTION_TIMEOUT' });
    }
    t.like(await job.call('describe', { transactionalId: '' }), { code: 'INVALID_REQUEST' });
    t.like(await job.call('abort', { transactionalId: 'x' }), { code: 'UNKNOWN_TRANSACTIONAL_ID' });
    const internal = { topicId: first.operations.cluster.topicsByName.get(TRANSACTIONS_TOPIC).id };
    t.like(await job.enrol(a, internal), { code: 'INVALID_TOPIC' });
    t.like(await job.transact(0, [[internal, 'x']]), { code: 'INVALID_TOPIC', outcome: 'failed' });

    const other = await startProducer(first, { transactionalId: 'other' });
    unwrap(await other.enrol(b));
    unwrap(await other.write(b, 'inside', { enrols: false }));
    t.like(await other.write(a, 'not enrolled', { enrols: false }), notOpen);
    const producer = { ...other.producer, baseSequence: 1 };
    t.like(await b.append(first, 'not transactional', { producer }), notOpen);
    const batch = batchOf('no id', { producer, transactional: true });
    t.like(await b.append(first, '', { batch }), { code: 'INVALID_REQUEST' });
    unwrap(await other.end(true, firstProtocol));
    t.deepEqual(await settled(), [[], ['inside']]);
  }));

test('a new start keeps the producer id, aborts what was open, and fences the zombie', (t) =>
  transactionScenario(t, {}, async ({ job: zombie, a, b, second, settled }) => {
    unwrap(await zombie.write(a, 'zombie'));
    const heir = await startProducer(second);
    t.is(heir.producer.id, zombie.producer.id);
    t.true(heir.producer.epoch > zombie.producer.epoch);
    t.is(unwrap(await a.endOffset(second, { isolation: 'committed' })).offset, 2);

    t.like(await zombie.write(a, 'late'), { code: 'INVALID_PRODUCER_EPOCH' });
    const fenced = { code: 'PRODUCER_FENCED', outcome: 'failed' };
    t.like(await zombie.write(b, 'late'), fenced);
    unwrap(await heir.write(a, 'heir'));
    t.like(await zombie.end(true), fenced);
    t.like(await zombie.end(false), fenced);
    t.like(await zombie.transact(0, [[a, 'late']]), fenced);
    const again = { transactionTimeoutMs: 1000, current: zombie.producer };
    t.like(await zombie.call('start', again), fenced);
    unwrap(await heir.end(true));
    t.deepEqual(await settled(), [['heir'], []]);
  }));

test('a transaction that times out is aborted, even by a successor, and its producer can go on', (t) =>
  transactionScenario(
    t,
    { producer: { transactionTimeoutMs: 5000 } },
    async ({ job, a, b, coordinator, settled }) => {
      unwrap(await job.write(a, 'slow'));
      coordinator.crash();
      t.deepEqual(await settled(), [[], []]);
      const aborted = { code: 'TRANSACTION_ABORTED', outcome: 'failed' };
      t.like(await job.write(b, 'slow'), aborted);
      t.like(await job.end(true), aborted);
      unwrap(await job.end(false));
      unwrap(await job.write(a, 'quick'));
      unwrap(await job.end(true));
      t.deepEqual(await settled(), [['quick'], []]);
    },
  ));

test('a live producer that asks twice for a new epoch gets the same one', (t) =>
  transactionScenario(t, {}, async ({ job, a, settled }) => {
    unwrap(await job.write(a, 'left open'));
    const again = { transactionTimeoutMs: 1000, current: job.producer };
    const expected = { producer: { id: job.producer.id, epoch: 1 }, instance: job.instance };
    t.deepEqual(unwrap(await job.call('start', again)), expected);
    t.is(await job.state(), 'Empty');
    t.deepEqual(unwrap(await job.call('start', again)), expected);
    t.deepEqual(await settled(), [[], []]);
  }));

test('an idle id expires, an open one does not, and the outcome is then unknown', (t) =>
  transactionScenario(
    t,
    { settings: { 'transactional.id.expiration.ms': '3000' } },
    async ({ cluster, job, a, first }) => {
      unwrap(await job.transact(0, [[a, 'done']]));
      const busy = await startProducer(first, { transactionalId: 'busy' });
      unwrap(await busy.write(a, 'open'));
      await cluster.sleep(4000);
      const listed = unwrap(await job.call('list'));
      t.like(listed, [{ transactionalId: 'busy', state: 'Ongoing' }]);
      t.is(listed.length, 1);
      const retry = () => job.transact(0, [[a, 'done']]);
      t.like(await retry(), { code: 'INVALID_PRODUCER_ID', outcome: 'unknown' });
      t.not((await startProducer(first)).producer.id, job.producer.id);
      t.like(await retry(), { code: 'PRODUCER_FENCED', outcome: 'unknown' });
    },
  ));

test('the markers of a deleted topic are skipped', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, first }) => {
    job.producer = unwrap(await job.call('begin', { sequence: 0 }));
    unwrap(await job.write(a, 'kept'));
    unwrap(await job.write(b, 'gone'));
    unwrap(await first.operations.deleteTopic({ name: 'b' }, 10_000));
    t.is(unwrap(await job.call('finish', { sequence: 0, commit: true })), 'committed');
    t.deepEqual(await committedValues(a, first), ['kept']);
  }));

test('an operator finds the transaction that blocks a partition, and aborts all of it', (t) =>
  transactionScenario(t, {}, async ({ job, a, b, second, settled }) => {
    const { transactions } = second.operations;
    const where = { ...routing, topicId: a.topicId, partition: 0 };
    unwrap(await a.append(second, 'plain'));
    unwrap(await job.write(a, 'open'));
    unwrap(await job.write(b, 'open'));
    const { producer } = job;
    t.like(unwrap(await transactions.describeProducers(where)), [
      { ...producer, lastSequence: 0, transactionStartOffset: 1 },
    ]);
    const stale = { ...where, producer: { ...producer, epoch: 9 } };
    t.like(await transactions.abortInPartition(stale), { code: 'INVALID_PRODUCER_EPOCH' });
    unwrap(await transactions.abortInPartition({ ...where, producer }));
    t.like(await job.end(true), { code: 'TRANSACTION_ABORTED' });
    t.deepEqual(await settled(), [['plain'], []]);
    t.false(unwrap(await job.call('abort')));
  }));

test('an operator’s abort that races a commit says which won, and spares the next transaction', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, a, second, settled }) => {
    const where = { ...routing, topicId: a.topicId, partition: 0 };
    const expected = [];
    const winners = new Set();
    for (let delayMs = 0; delayMs < 24; delayMs += 1) {
      unwrap(await job.write(a, `raced ${delayMs}`));
      const aborting = second.operations.transactions.abortInPartition({
        ...where,
        producer: job.producer,
      });
      await cluster.sleep(delayMs);
      const committed = (await job.end(true)).ok;
      if (committed) expected.push(`raced ${delayMs}`);
      else unwrap(await job.end(false));
      unwrap(await job.write(a, 'next'));
      t.is((await aborting).ok, !committed);
      unwrap(await job.end(true));
      expected.push('next');
      winners.add(committed);
    }
    t.is(winners.size, 2);
    t.deepEqual(await settled(), [expected, []]);
  }));

test('an operator can abort a transaction that no coordinator knows', (t) =>
  transactionScenario(t, {}, async ({ a, first, settled }) => {
    const producer = { id: 9999, epoch: 3 };
    const batch = batchOf('orphan', {
      producer: { ...producer, baseSequence: 0 },
      transactional: true,
    });
    const transaction = { transactionalId: 'lost', enrols: false, turn: 1 };
    unwrap(await a.append(first, '', { batch, transaction }));
    unwrap(await a.append(first, 'blocked'));
    t.deepEqual(await committedValues(a, first), []);
    const where = { ...routing, topicId: a.topicId, partition: 0 };
    unwrap(await first.operations.transactions.abortInPartition({ ...where, producer }));
    t.deepEqual(await settled(), [['blocked'], []]);
  }));
