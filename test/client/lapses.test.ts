/** What a consumer hears and does when its partitions are taken from it. */
import { clientTest, pollFor } from '../support/client-scenario.ts';

const member = { group: 'group', topics: ['input'], processingTimeoutMs: 2000 };

for (const step of ['poll', 'close'])
  for (const isExtended of [false, true])
    clientTest(
      `a member that lapsed with a revocation queued hears only onLost at its ${step}${isExtended ? ', though it extended its deadline' : ''}`,
      { partitions: 2, records: 10 },
      async (t, client, cluster) => {
        const heard = [];
        await using slow = client.consumer({
          ...member,
          onRevoked: ({ length }) => heard.push(`revoked ${length}`),
          onLost: ({ length }) => heard.push(`lost ${length}`),
        });
        await pollFor(slow, 20);
        await using other = cluster.client().consumer(member);
        for (let turn = 0; turn < 20; turn++) {
          await other.poll({ timeoutMs: 500 });
          if (isExtended) slow.extendDeadline();
        }
        await slow[step]({ timeoutMs: 1000 });
        t.deepEqual(heard, ['lost 2']);
      },
    );

clientTest('a pause ends with its topic', { records: 1 }, async (t, client) => {
  await using consumer = client.consumer(member);
  await consumer.poll();
  consumer.pause();
  await consumer.poll({ timeoutMs: 500 });
  await client.deleteTopic('input');
  await consumer.poll({ timeoutMs: 3000 });
  await client.createTopic('input');
  await client.append('input', 0, [{ value: 'new' }]);
  t.like(await consumer.poll({ timeoutMs: 10_000 }), [{ value: Buffer.from('new') }]);
});

clientTest(
  'a seek in a topic that has just been deleted does not end the member',
  { records: 1 },
  async (t, client) => {
    await using consumer = client.consumer({ ...member, topics: ['input', 'output'] });
    const [record] = await consumer.poll();
    await client.deleteTopic('input');
    await consumer.seek(record, 0);
    await consumer.poll({ timeoutMs: 1000 });
    await client.append('output', 0, [{}]);
    t.like(await consumer.poll({ timeoutMs: 10_000 }), [{ topic: 'output' }]);
  },
);
