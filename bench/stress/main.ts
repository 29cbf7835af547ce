/** Checks how Keelson bears too much load, a slow disk and a long run. There is no peer. */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { wholeNumber } from '../../src/cli/flag-values.ts';
import { packageRoot } from '../../test/interop/peers/installation.ts';
import { writeMeasured } from '../measured-section.ts';
import { describeMachine } from '../report.ts';
import { overload, slowFollower } from './overload.ts';
import type { Trial } from './row.ts';
import { slowDisk } from './slow-disk.ts';
import { soak, type SoakOptions } from './soak/soak.ts';
import { stalledConsumers } from './stalled-consumers.ts';

const rows = {
  overload,
  'stalled-consumers': stalledConsumers,
  'slow-follower': slowFollower,
  'slow-disk': slowDisk,
  soak,
};
const names = Object.keys(rows);

const flags = program
  .name('npm run bench:stress --')
  .option('--rows <names>', `among ${names.join(', ')}`, names.slice(0, -1).join())
  .option('--minutes <count>', 'the length of the soak', wholeNumber(1, 10_000), 60)
  .option('--rate <count>', 'records a second in the soak’s streams', wholeNumber(1), 2000)
  .option(
    '--samples <file>',
    'where the soak’s samples go',
    join(packageRoot, '.cache', 'soak.jsonl'),
  )
  .option('--dir <dir>', 'a real disk with 20 GB free', join(packageRoot, '.cache'))
  .option('--write', 'put the output of each row in docs/overload.md')
  .parse()
  .opts<SoakOptions & { rows: string; dir: string; write?: true }>();

const chosen = flags.rows.split(',');
const unknown = chosen.find((name) => !names.includes(name));
if (unknown !== undefined) program.error(`The rows are ${names.join(', ')}, not "${unknown}".`);

mkdirSync(flags.dir, { recursive: true });
const scratch = mkdtempSync(join(resolve(flags.dir), 'bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
const machine = await describeMachine(scratch, false);
console.log(machine);

for (const name of chosen) {
  const lines: string[] = [];
  const trial: Trial = {
    scratch,
    say(text) {
      console.log(text);
      lines.push(text);
    },
    claim(holds, words) {
      trial.say(`${holds ? 'ok    ' : 'FAILED'} ${words}`);
      if (!holds) process.exitCode = 1;
    },
  };
  console.log(`\n${name}`);
  await rows[name as keyof typeof rows](trial, flags);
  if (flags.write) writeMeasured('overload.md', name, machine, lines.join('\n'));
}
// An activity that failed may have left a client running.
process.stdout.write('', () => process.exit());
