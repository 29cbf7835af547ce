import { readdirSync } from 'node:fs';
import test from 'ava';
import { keelson } from '../support/in-process.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const mistakes = [
  ['--seed 1 --seeds 2', /cannot be used with/],
  ['--workload log,lag', /no workload "lag"/],
  ['--faults crash,toString', /no fault "toString"/],
  ['--plant weed', /no planted bug "weed"/],
  ['--set log.segment.bytes=many', /log\.segment\.bytes/],
];

test('a mistake in the flags of verify sim is no anomaly, and writes nothing', async (t) => {
  const out = scratchFolder(t);
  for (const [flags, message] of mistakes) {
    const { status, stderr } = await keelson('verify sim', flags, ['--out', out]);
    t.is(status, 2);
    t.regex(stderr, message);
  }
  t.deepEqual(readdirSync(out), []);
});
