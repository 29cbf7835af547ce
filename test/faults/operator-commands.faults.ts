import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { feed, keelson, keelsonJson, localCluster, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

test('the last of three nodes is recovered, and only on the code of what is lost (quick)', async (t) => {
  const { dir, up } = await localCluster(t);
  const { nodes } = await up('--nodes 3');
  const survivor = `--bootstrap ${nodes[2].grpc}`;
  const health = async () => {
    const { status, stdout } = await keelson('cluster health --json', dir);
    return { status, codes: JSON.parse(stdout).findings.map(({ code }) => code) };
  };
  await keelsonJson('topic create events --partitions 1 --replicas 3', survivor);
  await feed('a\nb\n', 'produce events', survivor);
  t.deepEqual(await health(), { status: 0, codes: [] });
  t.like(await keelsonJson('cluster recover', dir), { partitions: [], recovered: false });

  for (const { pid } of nodes.slice(0, 2)) process.kill(pid, 'SIGKILL');
  await until(async () => (await health()).codes.includes('no-controller'));
  t.is((await health()).status, 2);
  const first = await keelsonJson('cluster recover', dir);
  t.like(first, { quorum: { nodeId: 3, lostVoters: [1, 2] }, recovered: false });
  t.regex((await keelson('cluster recover --accept-loss 00000000', dir)).stderr, /not the code/);
  t.like(await keelsonJson(`cluster recover --accept-loss ${first.code}`, dir), {
    recovered: true,
  });

  await until(async () => (await health()).codes.includes('partitions-in-doubt'));
  t.is((await keelson(`cluster recover --accept-loss ${first.code}`, dir)).status, 1);
  const shown = String((await keelson('cluster recover', dir)).stdout);
  t.regex(shown, /events\/0: node 3 would lead, with the records before offset 2\./);
  await keelsonJson('cluster recover', dir, /--accept-loss \w+/.exec(shown)[0]);

  await keelsonJson('cluster move events --replicas 1', dir);
  await keelsonJson('cluster remove 1 2', dir);
  await feed('c\n', 'produce events', survivor);
  t.is(String((await keelson('consume events --exit-at-end', survivor)).stdout), 'a\nb\nc\n');
  t.deepEqual(await health(), { status: 0, codes: [] });
});

test('the commands move, cancel, refuse and restart on two nodes (quick)', async (t) => {
  const { dir, up } = await localCluster(t);
  const [{ grpc }] = (await up('--nodes 1')).nodes;
  const bootstrap = `--bootstrap ${grpc}`;
  const cluster = (...words) => keelsonJson('cluster', ...words, dir);
  const refusal = async (...words) => (await keelson('cluster', ...words, dir)).stderr;
  const placed = async () =>
    (await keelsonJson('topic describe events', bootstrap)).partitions.map(
      ({ replicas }) => replicas,
    );
  await keelsonJson('topic create events --partitions 2', bootstrap);
  await feed(`${'x'.repeat(1000)}\n`.repeat(3000), 'produce events --partition 0', bootstrap);
  t.regex(await refusal('drain 1'), /events\/0 cannot have 1 replicas/);
  await up('--nodes 2');

  await cluster('move events --partition 0 --to 2 --throttle 1k --no-wait');
  t.like(await cluster('moves'), {
    moves: [{ to: [2] }],
    throttles: [{ id: 1, sendRate: 1000 }, { id: 2 }],
  });
  t.like(await cluster('cancel'), { partitions: [{ topic: 'events', partition: 0 }] });
  await cluster('throttle default');
  t.regex(await refusal('move events --partition 0 --to 7'), /names 7.*\nNothing was moved/);
  t.regex(await refusal('move events --to 2'), /Give a topic with --partition/);

  const file = join(scratchFolder(t), 'a plan.json');
  writeFileSync(file, JSON.stringify(await cluster('rebalance --dry-run')));
  t.deepEqual(await placed(), [[1], [1]]);
  await cluster('move --plan', [file]);
  t.deepEqual(await placed(), [[2], [1]]);

  t.regex(await refusal('restart'), /Node \d cannot restart unnoticed.*--allow-downtime/);
  const note = `echo "$NODE_ID $NODE_HOST" > "${file}"; exit 3`;
  t.regex(
    await refusal('restart --allow-downtime --command', [note]),
    /node 2 ended with status 3/,
  );
  t.is(readFileSync(file, 'utf8'), '2 127.0.0.1\n');
  const idle = 'restart --allow-downtime --patience 1s --command true';
  t.regex(await refusal(idle), /has not registered as a new process/);
});
