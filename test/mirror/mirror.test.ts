import { setMaxListeners } from 'node:events';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { Mirror } from '../../src/mirror/mirror.ts';
import { unwrap } from '../../src/model/errors.ts';
import { compilePattern } from '../../src/model/pattern.ts';
import { scenario } from '../support/scenario.ts';

/** Within one simulated cluster, which the target's client is made to take for another. */
function mirrorOn(cluster, source = cluster.client()) {
  const target = cluster.client();
  target.describeCluster = async () => ({ clusterId: 'target' });
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const remarks = [];
  const mirror = new Mirror({
    source,
    target,
    topics: unwrap(compilePattern('events')),
    groups: unwrap(compilePattern('none')),
    prefix: 'copy.',
    replicas: 1,
    refreshMs: 2000,
    clock: cluster.scheduler.clock(),
    signal: stop.signal,
    remark: (text) => remarks.push(text),
  });
  return { mirror, stop, remarks };
}

test('a mirror says that its source is down, and then carries on where it was', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const client = cluster.client();
    await client.createTopic('events');
    const host = cluster.clientHost('source');
    const { mirror, stop, remarks } = mirrorOn(cluster, new Client({ ...host, timeoutMs: 2000 }));
    const running = mirror.run();
    const write = (value) => client.append('events', 0, [{ value }]);
    await write('a');
    await cluster.until('it is copied', () => mirror.progress.records === 1);

    host.transport.lossChance = 1;
    await write('b');
    await cluster.sleep(20_000);
    t.true(mirror.problems.has('The list of topics'));
    await write('c');
    host.transport.lossChance = 0;
    await cluster.until('it has caught up', () => mirror.progress.records === 3);
    await cluster.sleep(5000);
    t.deepEqual([...mirror.problems], []);
    t.true(remarks.includes('The list of topics is being mirrored again.'));
    stop.abort();
    await running;
    const copied = [];
    for await (const records of client.read('copy.events', 0, { until: 'end' }))
      copied.push(...records.map(({ offset, value }) => `${offset}${value}`));
    t.deepEqual(copied, ['0a', '1b', '2c']);
  }));

test('a mirror refuses more partitions than it can follow, before it makes any', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const source = cluster.client();
    source.listTopics = async () => [{ name: 'events', id: 'id', partitionCount: 9001 }];
    await t.throwsAsync(mirrorOn(cluster, source).mirror.run(), { message: /9001 partitions/ });
  }));
