import { rmSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Client } from '../../../src/client/index.ts';
import { startCluster } from '../../../src/server/index.ts';
import { freePortRange } from '../../support/free-ports.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { run } from '../peers/program.ts';
import { commandsOf, shell } from './project-files.ts';

test('a live cluster is backed up and restored as the guide says (quick)', async (t) => {
  const cwd = scratchFolder(t);
  const clusters = await Promise.all([startCluster({ nodes: 3 }), startCluster({ nodes: 3 })]);
  const [live, fresh] = clusters.map(({ grpc }) => new Client({ bootstrap: grpc }));
  t.teardown(async () => {
    await Promise.all([live.close(), fresh.close()]);
    await Promise.allSettled([
      ...clusters.map((each) => each.stop()),
      run(shell('keelson cluster down --dir backup', cwd)),
    ]);
  });
  const port = await freePortRange(t);
  const [backUp, restore] = commandsOf('docs/operations.md', 'Backup and restore').map((script) =>
    script.replaceAll('17090', `${port}`).replace('live:7090', clusters[0].grpc[0]),
  );

  await live.createTopic('orders', { settings: { 'retention.ms': -1 } });
  await live.append('orders', 0, [{ value: '0' }, { value: '1' }]);
  await live.commitOffsets('billing', [{ topic: 'orders', partition: 0, offset: 1 }]);
  let isBackedUp = false;
  const backingUp = run(shell(backUp, cwd)).finally(() => (isBackedUp = true));
  for (let offset = 2; !isBackedUp; offset++)
    await live.append('orders', 0, [{ value: `${offset}` }]);
  await backingUp;
  await live.deleteTopic('orders');

  for (const [at, client] of [live, fresh].entries()) {
    rmSync(join(cwd, 'backup'), { recursive: true });
    await run(shell(restore.replace('new:7090', clusters[at].grpc[0]), cwd));
    const values = [];
    for await (const records of client.read('orders', 0, { until: 'end' })) {
      values.push(...records.map(({ value }) => Number(String(value))));
    }
    t.true(values.length > 2);
    t.deepEqual(values, [...values.keys()]);
    t.like(await client.committedOffsets('billing'), [{ offset: 1 }]);
    t.is((await client.describeTopic('orders')).partitions[0].replicas.length, 3);
    t.is(await client.append('orders', 0, [{ value: 'new' }]), values.length);
  }
});
