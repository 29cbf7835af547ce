import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { keelson, keelsonJson, launch, localCluster, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

/** Numbered lines of arbitrary bytes, so that a repeat, a gap or a changed byte shows. */
function madeUpLines(count) {
  const lines = Array.from({ length: count }, (_, line) => {
    const noise = createHash('sha512').update(String(line)).digest().toString('latin1');
    return line % 100 === 0 ? '\n' : `${line} ${noise.replaceAll('\n', '\r').slice(line % 64)}\n`;
  });
  return Buffer.from(lines.join(''), 'latin1');
}

async function threeNodes(t) {
  const cluster = await localCluster(t);
  const { nodes } = await cluster.up('--nodes 3');
  const bootstrap = `--bootstrap ${nodes.map(({ grpc }) => grpc).join()}`;
  await keelsonJson('topic create lines --partitions 1 --replicas 3', bootstrap);
  const { partitions } = await keelsonJson('topic describe lines', bootstrap);
  const leader = nodes.find(({ id }) => id === partitions[0].leader);
  return { cluster, nodes, leader, bootstrap };
}

test('a file comes back byte for byte with its leader dead, and after all nodes died (quick)', async (t) => {
  const { cluster, nodes, leader, bootstrap } = await threeNodes(t);
  const [file, content] = [join(scratchFolder(t), 'input'), madeUpLines(50_000)];
  writeFileSync(file, content);
  t.like(await keelsonJson('produce lines', [file], bootstrap), { acknowledged: [[1, 50_000]] });
  const readsBack = async () => {
    const { status, stdout, stderr } = await keelson('consume lines --exit-at-end', bootstrap);
    t.is(status, 0, stderr);
    t.true(stdout.equals(content));
  };

  process.kill(leader.pid, 'SIGKILL');
  await readsBack();
  for (const { pid } of nodes.filter((node) => node !== leader)) process.kill(pid, 'SIGKILL');
  await keelsonJson('cluster up', cluster.dir);
  await readsBack();
});

test('a leader killed in mid-file costs the writer and a reader no line, and repeats none (quick)', async (t) => {
  const { cluster, nodes, leader, bootstrap } = await threeNodes(t);
  const content = madeUpLines(200_000);
  const reader = launch('consume lines', bootstrap);
  const writer = launch('produce lines --json', bootstrap);
  t.teardown(() => [reader, writer].forEach(({ child }) => child.kill('SIGKILL')));
  writer.child.stdin.write(content.subarray(0, -1000));
  await until(() => reader.printed().length > 0);
  process.kill(leader.pid, 'SIGKILL');
  writer.child.stdin.end(content.subarray(-1000));

  const { status, stdout, stderr } = await writer.finished;
  t.is(status, 0, stderr);
  t.like(JSON.parse(stdout), { records: 200_000 });
  await until(() => reader.printed().length >= content.length || reader.child.exitCode !== null);
  t.true(reader.printed().equals(content));

  const restarted = (await cluster.up()).nodes.filter(({ pid }, at) => pid !== nodes[at].pid);
  t.deepEqual(
    restarted.map(({ id }) => id),
    [leader.id],
  );
});
