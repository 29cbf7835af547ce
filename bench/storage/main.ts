/** Measures how Keelson's storage scales. There is no peer: each figure is compared with another size. */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { Client } from '../../src/client/index.ts';
import { packageRoot } from '../../test/interop/peers/installation.ts';
import { describeMachine } from '../report.ts';
import { keelsonBrokers } from '../systems/keelson.ts';
import { measureBesideCompaction, measureCompaction } from './compaction.ts';
import { measureLongLog } from './long-log.ts';

const parts = {
  'long-log': measureLongLog,
  compaction: measureCompaction,
  'beside-compaction': measureBesideCompaction,
};

const flags = program
  .name('npm run bench:storage --')
  .option('--parts <names>', 'with commas', Object.keys(parts).join())
  .option('--scale <factor>', 'multiplies every size', Number, 1)
  .option('--dir <dir>', 'a real disk with 15 GB free', join(packageRoot, '.cache'))
  .parse()
  .opts<{ parts: string; scale: number; dir: string }>();

mkdirSync(flags.dir, { recursive: true });
const scratch = mkdtempSync(join(resolve(flags.dir), 'bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
console.log(await describeMachine(scratch, false));

for (const name of flags.parts.split(',')) {
  if (!Object.hasOwn(parts, name)) program.error(`There is no part "${name}".`);
  const set = { 'log.cleaner.backoff.ms': '100' };
  const brokers = await keelsonBrokers(join(scratch, name), { set });
  await Promise.all(brokers.map((broker) => broker.start()));
  const client = new Client({ bootstrap: brokers.map(({ grpc }) => grpc!) });
  try {
    console.log(
      `\n${await parts[name as keyof typeof parts]({ brokers, client, scale: flags.scale })}`,
    );
  } finally {
    await client.close();
    await Promise.all(brokers.map((broker) => broker.kill()));
    rmSync(join(scratch, name), { recursive: true });
  }
}
