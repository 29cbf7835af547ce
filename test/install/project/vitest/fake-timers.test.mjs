import { Client } from 'keelson';
import { startCluster } from 'keelson/server';
import { expect, test, vi } from 'vitest';

test('a cluster starts and fails over under fake timers', { timeout: 60_000 }, async () => {
  vi.useFakeTimers({
    toFake: ['Date', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'],
  });
  const cluster = await startCluster({ nodes: 3, topics: ['events'] });
  const client = new Client({ bootstrap: cluster.grpc });
  const producer = await client.producer('events');
  for (const [offset, node] of cluster.nodes.entries()) {
    await node.restart();
    expect(await producer.send({ value: 'hello' })).toMatchObject({ offset });
  }
  await client.close();
  await cluster.stop();
});
