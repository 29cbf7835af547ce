import test from 'ava';
import { decodeResponse, encodeRequest } from '../../../src/api/kafka/codec/frames.ts';
import {
  MAX_UNANSWERED_BYTES,
  MAX_UNANSWERED_REQUESTS,
} from '../../../src/api/kafka/connection.ts';
import { ApiVersions } from '../../../src/api/kafka/messages/cluster.ts';
import { OffsetForLeaderEpoch, Produce } from '../../../src/api/kafka/messages/data.ts';
import { batchOf, produceRequest, valuesOf } from '../../support/kafka-client.ts';
import { kafkaScenario } from '../../support/kafka-scenario.ts';

/** The script gets a client of a single node, which has an empty topic. */
const connected = (title, script) =>
  test.serial(title, (t) =>
    kafkaScenario(t, { voters: 1 }, async (cluster, connect) => {
      await connect().createTopic('topic');
      await script(t, connect(), { cluster, connect });
    }),
  );

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

connected(
  'pipelined produce requests overlap, and their replies share a write',
  async (t, client) => {
    const replies = times(20, (index) => client.produce('topic', batchOf(`${index}`)));
    t.is(client.wire.calls.append, 20);
    t.deepEqual(
      (await Promise.all(replies)).map(({ baseOffset }) => baseOffset),
      times(20, Number),
    );
    t.true(client.wire.writes.length <= 2);
  },
);

connected('a quick reply waits for a slow one before it', async (t, client) => {
  const replies = [
    client.produce('topic', batchOf('slow')),
    client.produce('missing', batchOf('quick')),
  ];
  t.deepEqual(
    (await Promise.all(replies)).map(({ errorCode }) => errorCode),
    [0, 3],
  );
});

connected('a pipelined request sees the effects of those before it', async (t, client) => {
  const [, written, read] = await Promise.all([
    client.createTopic('new'),
    client.produce('new', batchOf('a')),
    client.fetch('new', 0),
  ]);
  t.is(written.errorCode, 0);
  t.deepEqual(valuesOf(read), ['a']);
});

connected(
  'a request with thousands of steps lets other work run between them',
  async (t, client, { cluster }) => {
    const partitions = times(2000, () => ({ partition: 0, leaderEpoch: 0 }));
    const reply = client.call(OffsetForLeaderEpoch, { topics: [{ topic: 'topic', partitions }] });
    await new Promise((resolve) => cluster.scheduler.clock().defer(resolve));
    t.true(client.wire.calls.findOffset < 1000);
    t.is((await reply).topics[0].partitions.length, 2000);
  },
);

connected('acks=0 gets no reply', async (t, client) => {
  client.post(Produce, produceRequest('topic', batchOf('a'), { acks: 0 }), 12);
  t.deepEqual(valuesOf(await client.fetch('topic', 0, { maxWaitMs: 1000 })), ['a']);
  t.is(client.wire.writes.length, 1);
});

connected(
  'acks=0 closes the connection on an error, after the replies before it',
  async (t, client) => {
    const earlier = client.produce('topic', batchOf('a'));
    client.post(Produce, produceRequest('missing', batchOf('b'), { acks: 0 }), 12);
    await client.closed;
    t.like(await earlier, { errorCode: 0 });
    t.like(client.wire.logged, [{ event: 'kafka.connection.closed' }]);
  },
);

connected('all that a client sent before it left is written', async (t, client, { connect }) => {
  const count = 3 * MAX_UNANSWERED_REQUESTS;
  times(count, () => client.post(Produce, produceRequest('topic', batchOf('a'), { acks: 0 }), 12));
  client.wire.end();
  await client.closed;
  t.like(await connect().listOffset('topic', -1), { offset: count });
});

connected('reading stops at a limit of unanswered requests, and resumes', async (t, client) => {
  const replies = times(MAX_UNANSWERED_REQUESTS + 10, () => client.produce('topic', batchOf('a')));
  t.like(client.wire, { reading: false, calls: { append: MAX_UNANSWERED_REQUESTS } });
  t.like((await Promise.all(replies)).at(-1), { baseOffset: MAX_UNANSWERED_REQUESTS + 9 });
  t.true(client.wire.reading);
});

connected(
  'a crowded node serves each connection one write at a time',
  async (t, client, { connect }) => {
    const others = times(8, () => connect());
    const crowd = others.flatMap((other) =>
      times(MAX_UNANSWERED_REQUESTS, () => other.produce('topic', batchOf('a'))),
    );
    const replies = times(3, () => client.produce('topic', batchOf('b')));
    t.like(client.wire, { reading: false, calls: { append: 1 } });
    t.true((await Promise.all([...crowd, ...replies])).every(({ errorCode }) => errorCode === 0));
  },
);

connected('a large request that would have to wait is not read to its end', async (t, client) => {
  const request = produceRequest('topic', batchOf('a'.repeat(200_000)));
  const frame = Buffer.concat(encodeRequest(Produce, 12, 99, request));
  const polled = client.fetch('topic', 0, { maxWaitMs: 1000 });
  client.wire.write(frame.subarray(0, 65_536));
  t.false(client.wire.reading);
  await polled;
  t.true(client.wire.reading);
});

connected('reading stops at a limit of unanswered bytes, and resumes', async (t, client) => {
  const replies = times(4, () => client.produce('topic', Buffer.alloc(MAX_UNANSWERED_BYTES / 2)));
  t.like(client.wire, { reading: false, calls: { append: 2 } });
  t.deepEqual(
    (await Promise.all(replies)).map(({ errorCode }) => errorCode),
    [10, 10, 10, 10],
  );
});

connected(
  'a client that takes no replies is given no more, while others carry on',
  async (t, client, { cluster, connect }) => {
    client.wire.full = true;
    const replies = times(50, () => client.fetch('topic', 0));
    await cluster.sleep(5000);
    t.like(client.wire, { reading: false, calls: { fetch: 1 } });
    t.like(await connect().produce('topic', batchOf('a')), { errorCode: 0 });
    client.wire.drain();
    t.deepEqual(valuesOf((await Promise.all(replies)).at(-1)), ['a']);
  },
);

connected(
  'ApiVersions newer than ours gets error 35 in the oldest layout, and may be asked again',
  async (t, client) => {
    const frame = client.nextFrame();
    client.wire.write(Buffer.concat(encodeRequest(ApiVersions, 99, 7, {})));
    t.deepEqual((await frame).toString('hex'), '00000007' + '0023' + '00000001' + '001200000004');
    t.like(decodeResponse(ApiVersions, 0, await frame).response, { errorCode: 35 });
    t.like(await client.call(ApiVersions, {}), { errorCode: 0 });
  },
);

for (const [what, bytes, reason] of [
  ['an unknown API', '0000000a 7000 0000 00000001 ffff', /API 28672 is not served/],
  ['a version that is too old', '0000000a 0000 0002 00000001 ffff', /Version 2 of API 0/],
  ['a version that is too new', '0000000a 0003 0063 00000001 ffff', /Version 99 of API 3/],
  ['an empty frame', '00000000', /does not fit/],
  ['a lying count', '0000000e 0003 0001 00000001 ffff 7fffffff', /does not fit/],
  ['an oversized frame', '7fffffff', /past the limit of 104857600/],
]) {
  connected(
    `${what} closes the connection, and what follows it is not carried out`,
    async (t, client) => {
      const earlier = client.produce('topic', batchOf('before'));
      client.wire.write(Buffer.from(bytes.replaceAll(' ', ''), 'hex'));
      await t.throwsAsync(client.produce('topic', batchOf('after')), { message: /closed/ });
      t.like(await earlier, { errorCode: 0 });
      t.is(client.wire.calls.append, 1);
      t.regex(client.wire.logged[0].reason, reason);
    },
  );
}
