import test from 'ava';
import { wire } from '../../../src/api/grpc/contract.ts';
import { deliveredBy, stubScenario } from '../../support/grpc-stub.ts';

const { POSITION_START, POSITION_END } = wire.Position;
const subscription = { group: 'g', topics: ['in'], clientId: 'reader' };

test('a trim moves the start, and one that a partition cannot take moves none', (t) =>
  stubScenario(t, {}, async ([stub, other]) => {
    await stub.produce('in', 0, 'a', 'b', 'c');
    await stub.produce('in', 1, 'x');
    const trim = async (fields) =>
      (await stub.call('TrimTopic', { topic: 'in', ...fields })).startOffsets;
    t.like(await stub.refusal('TrimTopic', { topic: 'in', offset: 2 }), {
      code: 'OFFSET_OUT_OF_RANGE',
      outcome: 'failed',
    });
    for (const fields of [{}, { end: false }, { offset: -1 }]) {
      t.like(await stub.refusal('TrimTopic', { topic: 'in', ...fields }), {
        code: 'INVALID_REQUEST',
      });
    }
    t.deepEqual(await trim({ partition: 0, offset: 1 }), { 0: 1 });
    t.deepEqual(await other.values('in'), ['b', 'c']);
    t.deepEqual(await trim({ timestampMs: 0 }), { 0: 1, 1: 0 });
    t.deepEqual(await trim({ end: true }), { 0: 3, 1: 1 });
    t.deepEqual(await other.values('in'), []);
    t.like(await other.call('DescribeTopic', { topic: 'in' }), {
      partitions: [{ startOffset: 3 }, { startOffset: 1 }],
    });
  }));

test('a description has each replica’s size, and does not wait long for a node that is frozen', (t) =>
  stubScenario(t, { partitionCount: 1 }, async (stubs, cluster) => {
    const stub = stubs[cluster.controller.id - 1];
    await stub.produce('in', 0, 'x'.repeat(1000));
    const copiesOf = async (more?) =>
      (await stub.call('DescribeTopic', { topic: 'in', ...more }, 2000)).partitions[0].copies;
    const copies = await copiesOf();
    t.deepEqual(
      copies.map(({ nodeId, endOffset }) => [nodeId, endOffset]),
      [
        [1, 1],
        [2, 1],
        [3, 1],
      ],
    );
    t.true(copies.every(({ sizeBytes }) => sizeBytes > 1000));
    t.deepEqual(await copiesOf({ placementOnly: true }), []);
    cluster.others(cluster.controller)[0].pause();
    t.is((await copiesOf()).length, 2);
  }));

test('a group is described with its lag, and moved or deleted only once it is empty', (t) =>
  stubScenario(t, {}, async ([stub, other]) => {
    await stub.produce('in', 0, 'a', 'b', 'c');
    await stub.produce('in', 1, 'x', 'y');
    const polled = await stub.call('Poll', { subscription, maxRecords: 1 });
    await stub.call('Commit', {
      cursor: polled.cursor,
      offsets: [{ topic: 'in', offset: 1, metadata: 'note' }],
    });
    const { memberId } = polled.assignment;
    t.like(await other.call('DescribeGroup', { group: 'g' }), {
      group: { state: 'Stable', type: 'consumer', memberCount: 1 },
      assignor: 'range',
      members: [{ memberId, clientId: 'reader', topics: ['in'] }],
      partitions: [
        { memberId, committedOffset: 1, endOffset: 3, lag: 2 },
        { memberId, committedOffset: null, endOffset: 2, lag: 2 },
      ],
    });
    t.like(await other.call('FetchOffsets', { group: 'g' }), { offsets: [{ metadata: 'note' }] });
    t.like(await other.call('ListTopics'), {
      topics: [{ name: '__consumer_offsets', internal: true }, { internal: false }],
    });

    const seek = [
      { topic: 'in', position: POSITION_END },
      { topic: 'in', partition: 1, position: POSITION_START },
    ];
    for (const validateOnly of [false, true]) {
      t.like(await other.refusal('SeekGroup', { group: 'g', seek, validateOnly }), {
        code: 'GROUP_NOT_EMPTY',
      });
    }
    t.like(await other.refusal('DeleteGroup', { group: 'g' }), { code: 'GROUP_NOT_EMPTY' });
    await stub.call('LeaveGroup', polled);
    t.like(await other.refusal('SeekGroup', { group: 'g', seek: [{ topic: 'in', offset: 3 }] }), {
      code: 'OFFSET_OUT_OF_RANGE',
    });
    t.like(await other.call('SeekGroup', { group: 'g', seek, validateOnly: true }), {
      offsets: [{ offset: 3 }, { offset: 0 }],
    });
    t.like(await other.call('FetchOffsets', { group: 'g' }), { offsets: [{ offset: 1 }] });
    await other.call('SeekGroup', { group: 'g', seek });
    const moved = await stub.call('Poll', { subscription });
    t.deepEqual(deliveredBy(moved), ['x', 'y']);

    await stub.call('LeaveGroup', moved);
    await other.call('DeleteGroup', { group: 'g' });
    t.like(await stub.refusal('DescribeGroup', { group: 'g' }), { code: 'UNKNOWN_GROUP' });
  }));

test('offsets that fill more than a response come in pages', (t) =>
  stubScenario(
    t,
    { voters: 1, partitionCount: 70, settings: { 'offset.metadata.max.bytes': '32000' } },
    async ([stub]) => {
      const metadata = 'm'.repeat(32_000);
      for (let partition = 0; partition < 70; partition++) {
        await stub.call('Commit', { group: 'g', offsets: [{ topic: 'in', partition, metadata }] });
      }
      const first = await stub.call('FetchOffsets', { group: 'g' });
      const second = await stub.call('FetchOffsets', {
        group: 'g',
        pageToken: first.nextPageToken,
      });
      t.true(second.offsets.length > 0 && second.nextPageToken === '');
      t.deepEqual(
        [...first.offsets, ...second.offsets].map(({ partition }) => partition),
        [...Array(70).keys()],
      );
    },
  ));
