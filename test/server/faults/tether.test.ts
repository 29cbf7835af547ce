import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import test from 'ava';
import { until } from '../../support/command-line.ts';

/** A zombie counts as gone. */
const isAlive = (pid) =>
  /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString().trim());

test('a frozen program and its child go when their owner gets SIGKILL', async (t) => {
  const script = `
    const { spawnTethered } = await import(process.argv[1]);
    const command = ['sh', '-c', 'sleep 600 & echo $$ $!; kill -STOP $$'];
    spawnTethered(command, { stdout: 'inherit', stderr: 'inherit' });`;
  const tether = new URL('../../../src/server/faults/tether.js', import.meta.url).href;
  const owner = spawn(process.execPath, ['--input-type=module', '--eval', script, tether]);
  const pids = String(await once(owner.stdout, 'data'))
    .trim()
    .split(' ');
  t.deepEqual(pids.map(isAlive), [true, true]);
  owner.kill('SIGKILL');
  await until(() => !pids.some(isAlive));
});
