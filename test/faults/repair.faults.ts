import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { feed, keelson, keelsonJson, localCluster, until } from '../support/command-line.ts';

/** The lead may pass to the preferred replica before anyone has read the damage. */
const SCRUB_OFTEN = '--set log.scrub.interval.ms=5000';

/** The partition's segments on that node, in order. */
function segmentsIn(dataFolder) {
  return readdirSync(dataFolder, { recursive: true, encoding: 'utf8' })
    .filter((path) => /^topics\/lines-0-.*\.log$/.test(path))
    .sort()
    .map((path) => join(dataFolder, path));
}

const recordsIn = (dataFolder) =>
  Buffer.concat(segmentsIn(dataFolder).map((path) => readFileSync(path)));

test('bytes overwritten on the leader and a deleted data folder heal, and all replicas agree (quick)', async (t) => {
  const cluster = await localCluster(t);
  const { nodes } = await cluster.up('--nodes 3', SCRUB_OFTEN);
  const bootstrap = `--bootstrap ${nodes.map(({ grpc }) => grpc).join()}`;
  const dataOf = (id) => join(cluster.dir[1], `node-${id}`, 'data');
  const describe = async () => (await keelsonJson('topic describe lines', bootstrap)).partitions[0];
  const content = Buffer.from(
    Array.from({ length: 50_000 }, (_, line) => `line ${line}\n`).join(''),
  );
  await keelsonJson('topic create lines --partitions 1 --replicas 3', bootstrap);
  t.like(await feed(content, 'produce lines', bootstrap), { status: 0 });
  await keelsonJson('cluster down', cluster.dir);
  await cluster.up(SCRUB_OFTEN);

  const { leader } = await describe();
  const original = recordsIn(dataOf(leader));
  const [segment] = segmentsIn(dataOf(leader));
  const middle = Math.floor(original.length / 2);
  writeFileSync(segment, readFileSync(segment).fill('x', middle, middle + 4096), { flag: 'r+' });
  await until(async () => (await describe()).isr.length === 3);
  const wiped = (await cluster.status()).nodes.find(({ id }) => id !== leader);
  process.kill(wiped.pid, 'SIGKILL');
  await until(async () => !(await describe()).isr.includes(wiped.id));
  rmSync(dataOf(wiped.id), { recursive: true });
  await cluster.up(SCRUB_OFTEN);

  await until(async () => (await describe()).isr.length === 3);
  const { status, stdout, stderr } = await keelson('consume lines --exit-at-end', bootstrap);
  t.is(status, 0, stderr);
  t.true(stdout.equals(content));
  await until(() => readFileSync(segment).equals(original));
  await keelsonJson('cluster down', cluster.dir);
  for (const { id } of nodes) t.true(recordsIn(dataOf(id)).equals(original), `node ${id}`);
});
