/** Cursors and handles that have a good checksum, and that no node would have made. */
import test from 'ava';
import { formatCursor, parseCursor } from '../../../src/api/grpc/groups/cursor.ts';
import {
  formatInstance,
  formatTransaction,
  parseTransaction,
} from '../../../src/api/grpc/transactions/handles.ts';
import { stubScenario, valued } from '../../support/grpc-stub.ts';

const subscription = { group: 'g', topics: ['in'] };
const invalid = { code: 'INVALID_REQUEST', outcome: 'failed' };

const withProducer = (t, script) =>
  stubScenario(t, { voters: 1, partitionCount: 1 }, async ([stub]) => {
    await stub.produce('in', 0, 'a');
    const opened = await stub.call('OpenTransactionalProducer', { transactionalId: 'job' });
    await script(stub, opened.producer);
  });

test('a forged or huge cursor is refused, and commits nothing', (t) =>
  withProducer(t, async (stub, producer) => {
    const real = parseCursor((await stub.call('Poll', { subscription })).cursor);
    const [place] = real.places;
    let sequence = 0;
    for (const change of [
      { member: { memberId: '', epoch: -1 } },
      { member: { ...real.member, epoch: -1 } },
      { member: { ...real.member, epoch: 0 } },
      { places: [{ ...place, offset: 2 ** 54, floor: 2 ** 54 }] },
      { places: [{ ...place, floor: -7 }] },
      { places: [{ ...place, partition: 2 ** 31 }] },
    ]) {
      const cursor = formatCursor({ ...real, ...change });
      for (const method of ['Transact', 'Poll', 'Commit', 'LeaveGroup']) {
        const request = { subscription, cursor, producer, sequence: sequence++, maxWaitMs: 0 };
        t.like(await stub.refusal(method, request), invalid, `${method} ${JSON.stringify(change)}`);
      }
    }
    const places = Array.from({ length: 200_000 }, () => place);
    const cursor = formatCursor({ ...real, places });
    t.like(await stub.refusal('Transact', { producer, sequence, cursor }), invalid);
    t.deepEqual((await stub.call('FetchOffsets', { group: 'g' })).offsets, []);
  }));

test('a forged producer or transaction is refused', (t) =>
  withProducer(t, async (stub, producer) => {
    for (const instance of [NaN, -1, 0.5, 2 ** 70]) {
      const forged = formatInstance({ transactionalId: 'job', instance });
      t.like(await stub.refusal('Transact', { producer: forged, sequence: 0 }), invalid);
    }
    const begun = await stub.call('BeginTransaction', { producer, sequence: 0, topics: ['in'] });
    const real = parseTransaction(begun.transaction).value;
    for (const change of [
      { instance: NaN },
      { sequence: 2 ** 31 },
      { producer: { ...real.producer, id: NaN } },
      { producer: { ...real.producer, id: 2 ** 70 } },
      { producer: { ...real.producer, epoch: 2 ** 15 } },
      { topics: [{ ...real.topics[0], partitionCount: 0 }] },
    ]) {
      const transaction = formatTransaction({ ...real, ...change });
      const request = { transaction, topic: 'in', records: valued('x'), sequence: 0 };
      for (const method of ['Produce', 'CommitTransaction', 'AbortTransaction'])
        t.like(await stub.refusal(method, request), invalid, `${method} ${JSON.stringify(change)}`);
    }
  }));

test('a stream keeps no pause for a name that no topic can have', (t) =>
  stubScenario(t, { voters: 1 }, async ([stub]) => {
    const stream = stub.stream('Consume');
    stream.send({ subscription, pause: [{ topic: 'x'.repeat(500_000) }] });
    stream.end();
    t.like(await stream.ended(), { code: 'INVALID_TOPIC' });
  }));
