import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';
import { MAIN } from '../support/command-line.ts';

const COUNT_AT_EXIT = `
  process.argv.splice(1, Infinity, 'keelson', '--version');
  process.on('exit', () => console.error(fs.readdirSync('/proc/self/task').length));
  require(${JSON.stringify(MAIN)});`;

async function threadsWith(size) {
  const env = { ...process.env, UV_THREADPOOL_SIZE: size };
  const { stderr } = await promisify(execFile)(process.execPath, ['-e', COUNT_AT_EXIT], { env });
  return Number(stderr);
}

const onLinux = process.platform === 'linux' ? test : test.skip;

onLinux('the command has a pool of 16 threads, unless the environment names a size', async (t) => {
  const [usual, named] = await Promise.all([threadsWith(undefined), threadsWith('5')]);
  t.is(usual - named, 16 - 5);
});
