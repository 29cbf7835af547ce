import test from 'ava';
import { decode, encode } from '../../../../src/api/grpc/contract.ts';
import { GrpcService } from '../../../../src/api/grpc/service.ts';
import { errorTable, unwrap } from '../../../../src/model/errors.ts';
import { deliveredBy, numbersOf, stubScenario } from '../../../support/grpc-stub.ts';
import { routing, startProducer } from '../../../support/transaction-rig.ts';

const hasRecords = ({ partitions }) => partitions.length > 0;
const hasAssignment = ({ assignment }) => assignment !== null;
const PLENTY = 1 << 30;

function consume(stub, { terms = {}, ...first } = {}) {
  const stream = stub.stream('Consume');
  stream.send({ subscription: { group: 'g', topics: ['in'], ...terms }, ...first });
  return stream;
}

const describe = (stub) => stub.call('DescribeGroup', { group: 'g' });

test('with no credit, each commit brings the next records, and closing leaves the group', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub], cluster) => {
    await stub.produce('in', 0, 'a');
    const stream = consume(stub);
    const first = await stream.next();
    t.deepEqual([numbersOf(first.assignment.partitions), deliveredBy(first)], [[0], ['a']]);
    await stub.produce('in', 0, 'b');
    await cluster.sleep(4500);
    t.deepEqual(stream.responses.splice(0).map(deliveredBy), [[], []], 'only heartbeats');

    stream.send({ commit: first.cursor });
    const second = await stream.next(hasRecords);
    t.deepEqual([deliveredBy(second), second.handledRequests], [['b'], 2]);
    stream.send({ commit: second.cursor });
    stream.end();
    t.is(await stream.ended(), 'OK');
    t.like(await describe(stub), { members: [], partitions: [{ committedOffset: 2, lag: 0 }] });
  }));

test('records flow as far as the credit goes', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub], cluster) => {
    const stream = consume(stub, { creditBytes: 5 });
    for (const text of ['one', 'two', 'three'])
      await stub.produce('in', 0, text).then(() => cluster.sleep(500));
    t.deepEqual(stream.responses.splice(0).flatMap(deliveredBy), ['one', 'two']);
    stream.send({ creditBytes: 2 });
    t.deepEqual(deliveredBy(await stream.next(hasRecords)), ['three']);
  }));

test('a stream resumes through another node with no rebalance, and no record is lost or repeated', (t) =>
  stubScenario(t, {}, async (stubs, cluster) => {
    await stubs[0].produce('in', 0, 'a');
    await stubs[0].call('FetchOffsets', { group: 'g' });
    const doomed = cluster.leaderOf('__consumer_offsets');
    const other = stubs[cluster.others(doomed)[0].id - 1];
    const stream = consume(stubs[doomed.id - 1], { creditBytes: PLENTY });
    const { cursor, assignment } = await stream.next(hasRecords);
    doomed.crash();
    const resumed = consume(other, { cursor, creditBytes: PLENTY });
    t.like((await resumed.next()).assignment, {
      epoch: assignment.epoch,
      memberId: assignment.memberId,
      lapsed: false,
      partitions: [{ offset: 1 }, { offset: 0 }],
    });
    await other.produce('in', 0, 'b');
    t.deepEqual(deliveredBy(await resumed.next(hasRecords)), ['b']);
  }));

test('a partition moves only once its owner has released it, and then from its commit', (t) =>
  stubScenario(t, {}, async ([a, b], cluster) => {
    await a.produce('in', 0, 'a');
    await a.produce('in', 1, 'x');
    const owner = consume(a, { creditBytes: PLENTY });
    await owner.next(hasRecords);
    const joiner = consume(b, { creditBytes: PLENTY });
    t.deepEqual((await joiner.next()).assignment.partitions, []);
    const told = await owner.next(hasAssignment);
    const [{ partition }] = told.assignment.revoked;
    await a.produce('in', partition, 'later');
    const underWay = await owner.next();
    t.false([underWay, ...joiner.responses].some(hasRecords));

    owner.send({ commit: told.cursor });
    const moved = await joiner.next(hasAssignment);
    t.deepEqual(
      [numbersOf(moved.assignment.partitions), deliveredBy(moved)],
      [[partition], ['later']],
    );
    owner.send({ commit: underWay.cursor });
    await cluster.sleep(500);
    t.is(owner.status, undefined, 'a response that was under way can still be committed');
  }));

test('a stream can pause, resume, seek and change its topics', (t) =>
  stubScenario(t, {}, async ([stub]) => {
    await stub.call('CreateTopic', { topic: 'more' });
    await stub.produce('more', 0, 'm');
    await stub.produce('in', 0, 'a', 'b');
    await stub.produce('in', 1, 'x');
    const stream = consume(stub, { creditBytes: PLENTY, pause: [{ topic: 'in', partition: 0 }] });
    t.deepEqual(deliveredBy(await stream.next(hasRecords)), ['x']);
    stream.send({ resume: [{ topic: 'in', partition: 0 }] });
    t.deepEqual(deliveredBy(await stream.next(hasRecords)), ['a', 'b']);
    stream.send({ seek: [{ topic: 'in', partition: 0, offset: 1 }] });
    t.like(await stream.next(hasRecords), { handledRequests: 3, partitions: [{ offset: 1 }] });
    stream.send({ seek: [{ topic: 'in', partition: 0, offset: 9 }] });
    const { errors } = await stream.next((each) => each.errors.length > 0);
    t.like(errors, [{ offset: 9, error: { code: 'OFFSET_OUT_OF_RANGE' } }]);
    stream.send({ subscription: { topics: ['in'], pattern: 'mo.*' } });
    t.deepEqual(deliveredBy(await stream.next(hasRecords)), ['m']);
  }));

test('records that follow a seek count that seek as handled, even if its request also commits', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub]) => {
    await stub.produce('in', 0, 'a', 'b');
    const stream = consume(stub, { creditBytes: PLENTY });
    const { cursor } = await stream.next(hasRecords);
    stream.send({ commit: cursor, seek: [{ topic: 'in', offset: 1 }] });
    t.like(await stream.next(hasRecords), { handledRequests: 2, partitions: [{ offset: 1 }] });
  }));

for (const isResumed of [false, true]) {
  const call = isResumed ? 'a resumed' : 'the same';
  test(`a seek that crosses a grant with no offset yet moves nothing, on ${call} stream`, (t) =>
    stubScenario(t, { partitionCount: 1 }, async ([stub], cluster) => {
      await stub.produce('in', 0, 'a', 'b', 'c');
      const { operations } = cluster.node(1);
      const job = await startProducer(cluster.node(1));
      const topicId = operations.cluster.topicsByName.get('in').id;
      const { id: producerId, epoch: producerEpoch } = job.producer;
      unwrap(
        await operations.groups.commitOffsets({
          ...routing,
          groupId: 'g',
          offsets: [{ topicId, partition: 0, offset: 3, leaderEpoch: -1, metadata: '' }],
          transaction: { transactionalId: 'job', enrols: true, producerId, producerEpoch },
        }),
      );
      let stream = consume(stub, { creditBytes: PLENTY });
      const { assignment, cursor } = await stream.next(hasAssignment);
      t.like(assignment.partitions, [{ offset: null }]);

      const seek = [{ topic: 'in', partition: 0, offset: 2 }];
      if (isResumed) stream = consume(stub, { creditBytes: PLENTY, cursor, seek });
      else stream.send({ seek });
      await cluster.sleep(200);
      unwrap(await job.end(false));
      const response = await stream.next(hasRecords);
      t.deepEqual(deliveredBy(response), ['a', 'b', 'c']);
    }));
}

test('a client that is stuck loses its partitions, and one that speaks up keeps them', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub], cluster) => {
    const terms = { processingTimeoutMs: 3000 };
    const stream = consume(stub, { terms });
    await cluster.sleep(5000);
    await stub.produce('in', 0, 'a');
    const { cursor } = await stream.next(hasRecords);
    for (let round = 0; round < 3; round++) await cluster.sleep(2000).then(() => stream.send({}));
    t.is(stream.status, undefined);

    t.like(await stream.ended(), { code: 'UNAVAILABLE' });
    await cluster.sleep(3000);
    t.deepEqual((await describe(stub)).members, []);
    const again = await consume(stub, { terms, cursor }).next();
    t.deepEqual([again.assignment.lapsed, deliveredBy(again)], [true, ['a']]);
  }));

test('a stream that its client has given up neither evicts the member nor joins again', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([a, b], cluster) => {
    await a.produce('in', 0, 'a');
    const terms = { processingTimeoutMs: 2000 };
    const stuck = consume(a, { terms });
    const { cursor } = await stuck.next();
    const idle = consume(a, { terms, cursor });
    const live = consume(b, { terms, cursor });
    await stuck.ended();
    await cluster.sleep(5000);
    t.is(live.status, undefined);
    live.end();
    t.like(await idle.ended(), { code: 'UNAVAILABLE' });
    t.deepEqual((await describe(b)).members, []);
  }));

test('with no group, a stream reads what it seeks in, and the new partitions of its topics', (t) =>
  stubScenario(t, {}, async ([stub]) => {
    await stub.produce('in', 0, 'a');
    await stub.produce('in', 1, 'x', 'y');
    const seek = [{ topic: 'in', partition: 1, offset: 1 }];
    const one = await consume(stub, { terms: { group: '', topics: [] }, seek }).next();
    t.deepEqual([numbersOf(one.assignment.partitions), deliveredBy(one)], [[1], ['y']]);

    const all = consume(stub, { terms: { group: '' }, creditBytes: PLENTY });
    t.deepEqual(deliveredBy(await all.next()), ['a', 'x', 'y']);
    await stub.call('AddPartitions', { topic: 'in', partitionCount: 3 });
    await stub.produce('in', 2, 'new');
    t.deepEqual(deliveredBy(await all.next(hasRecords)), ['new']);
    t.deepEqual((await stub.call('ListGroups')).groups, []);
  }));

test('a stream on a node that is cut off ends, so that its client tries another', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub, other], cluster) => {
    const streams = ['g', ''].map((group) =>
      consume(stub, { terms: { group }, creditBytes: PLENTY }),
    );
    const firsts = await Promise.all(streams.map((stream) => stream.next()));
    cluster.separate([cluster.node(1)]);
    for (const stream of streams) t.true(errorTable[(await stream.ended()).code].retriable);
    await other.produce('in', 0, 'a');
    const resumed = await consume(other, { cursor: firsts[0].cursor }).next();
    t.deepEqual([resumed.assignment.lapsed, deliveredBy(resumed)], [false, ['a']]);
  }));

test('a caller that does not read stops the fetching, whatever its credit', (t) =>
  stubScenario(t, { voters: 1, partitionCount: 8 }, async ([stub], cluster) => {
    for (let index = 0; index < 16; index++)
      await stub.produce('in', index % 8, 'x'.repeat(400_000));
    const { operations } = cluster.node(1);
    const fetch = operations.fetch.bind(operations);
    let fetchCount = 0;
    operations.fetch = (request, reply) => fetch(request, ++fetchCount && reply);
    const sent = [];
    const service = new GrpcService(
      { operationsFor: () => operations },
      cluster.scheduler.clock(),
      {},
    );
    const handler = service.accept('Consume', {
      timeoutMs: Infinity,
      send: (bytes) => sent.push(decode('Consume', 'response', bytes)) && false,
      end() {},
    });
    handler.message(
      encode('Consume', 'request', { subscription: { topics: ['in'] }, creditBytes: PLENTY }),
    );
    await cluster.sleep(10_000);
    t.is(sent.length, 1);
    t.true(fetchCount <= 8, `${fetchCount} fetches`);

    const served = () => sent.flatMap(({ partitions }) => numbersOf(partitions));
    await cluster.until('all is read', () => handler.drained() ?? served().length === 16);
    t.is(
      new Set(served().slice(0, 8)).size,
      8,
      'each partition has a turn before any has a second',
    );
    service.close();
  }));
