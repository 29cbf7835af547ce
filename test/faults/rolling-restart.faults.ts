import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { keelson, keelsonJson, localCluster, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const MAIN = fileURLToPath(new URL('../../src/cli/keelson.cjs', import.meta.url));

test('a secure cluster is restarted by a command, its dead nodes first, and then shrunk (quick)', async (t) => {
  const { dir, up, status } = await localCluster(t);
  await up('--nodes 1 --secure');
  const { nodes, caFile, passwordFile } = await up('--nodes 3');
  const cluster = (...words) => keelsonJson('cluster', ...words, dir);
  const admin = ['--tls-ca', caFile, '--user', 'admin', '--password-file', passwordFile];
  const remote = [`--bootstrap ${nodes[0].grpc}`, admin];
  await keelsonJson('topic create events --partitions 1', ...remote);
  await cluster('move events --partition 0 --to 2,3');

  // Node 2 cannot catch up before node 3, which alone is in sync, is back.
  for (const { id, pid } of nodes.slice(1)) {
    process.kill(pid, 'SIGKILL');
    await until(async () => {
      const { findings } = JSON.parse((await keelson('cluster health --json', dir)).stdout);
      return findings.some(({ problem }) => problem.startsWith(`Node ${id} is down`));
    });
  }
  const order = join(scratchFolder(t), 'order');
  const restartOne = `"${process.execPath}" "${MAIN}" cluster restart --allow-downtime --node "$NODE_ID" --dir "${dir[1]}"`;
  t.deepEqual(await cluster('restart --node 2,3 --patience 30s'), { restarted: [2, 3] });

  // The only node that the command knows of restarts too.
  const before = (await status()).nodes.map(({ pid }) => pid);
  const command = `echo "$NODE_ID" >> "${order}" && ${restartOne}`;
  await keelsonJson('cluster restart --allow-downtime --command', [command], ...remote);
  t.is(readFileSync(order, 'utf8'), '2\n3\n1\n');
  t.true((await status()).nodes.every(({ pid }) => pid && !before.includes(pid)));

  process.env.KEELSON_BOOTSTRAP = nodes[0].grpc;
  t.deepEqual(await cluster('remove 3'), { removed: [3] });
  t.like(await cluster('health'), { status: 'healthy' });
  t.regex(
    (await keelson('cluster health', dir, remote[0])).stderr,
    /--dir.* cannot be used with .*--bootstrap/,
  );
});
