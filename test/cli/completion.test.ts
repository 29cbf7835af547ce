import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';
import { MAIN } from '../support/command-line.ts';
import { keelson } from '../support/in-process.ts';

test('the shell is offered commands, flags, choices and settings', async (t) => {
  for (const [line, expected] of [
    ['co', 'consume completion'],
    ['cluster fault fr', 'freeze'],
    ['completion ', 'bash zsh fish help'],
    ['consume events --ex', '--exit-at-end'],
    ['topic list --pass', '--password-file'],
    ['produce events -z l', 'lz4'],
    ['produce events --acks=a', '--acks=all'],
    ['topic create events -c retention.', 'retention.ms= retention.bytes='],
    ['start --set node.', 'node.id='],
    ['produce -p 1 events ', ''],
  ]) {
    const { stdout } = await keelson('completion offer --', line);
    t.is(
      String(stdout)
        .replaceAll(/\t.*\n/g, ' ')
        .trim(),
      expected,
      line,
    );
  }
});

test('bash completes the part of a word after its equals sign', async (t) => {
  const script = `
    keelson() { "$NODE" "$MAIN" "$@"; }
    ${String((await keelson('completion bash')).stdout)}
    COMP_LINE='keelson produce --compression=s events' COMP_POINT=31
    _keelson && echo "\${COMPREPLY[@]}"`;
  const env = { ...process.env, NODE: process.execPath, MAIN };
  t.is((await promisify(execFile)('bash', ['-c', script], { env })).stdout, 'snappy\n');
});
