/** Grows each thing that a cluster holds tenfold, and simulates a large cluster. There is no peer. */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { remark, table } from '../../src/cli/output.ts';
import { packageRoot } from '../../test/interop/peers/installation.ts';
import { describeMachine } from '../report.ts';
import { connections, producers } from './clients.ts';
import { groups, members, transactionalIds } from './coordinated.ts';
import { simulateLargeCluster } from './large-cluster.ts';
import { backlog, partitions, topics } from './logs.ts';
import { Trial, type Dimension } from './trial.ts';

const GROWTH = 10;
const SIMULATED = { brokers: 50, partitions: 100_000 };

const dimensions: Record<string, Dimension> = {
  partitions,
  topics,
  connections,
  producers,
  groups,
  members,
  'transactional-ids': transactionalIds,
  backlog,
};
const rowNames = [...Object.keys(dimensions), 'simulated'];

const flags = program
  .name('npm run bench:scale --')
  .option('--rows <names>', 'with commas', rowNames.join())
  .option('--scale <factor>', 'multiplies every size but the number of brokers', Number, 1)
  .option('--dir <dir>', 'a real disk with 5 GB free', join(packageRoot, '.cache'))
  .parse()
  .opts<{ rows: string; scale: number; dir: string }>();

const rows = flags.rows.split(',');
const unknown = rows.find((name) => !rowNames.includes(name));
if (unknown !== undefined) program.error(`The rows are ${rowNames.join(', ')}, not "${unknown}".`);
if (!(flags.scale >= 0.01)) program.error('The scale is a number from 0.01.');

const rounded = (value: number) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
const scaled = (size: number) => Math.ceil(size * flags.scale);

function compare(name: string, trials: readonly Trial[]): string {
  const both = (figure: (trial: Trial) => number) => trials.map(figure).map(rounded).join(' → ');
  /** A unit's share at each size, and how many times the whole has grown. */
  const growing = (total: (trial: Trial) => number, perUnit: number) => {
    const [small, large] = trials.map(total) as [number, number];
    const growth = small > 0 ? `${(large / small).toFixed(1)}×` : '';
    return [both((trial) => (total(trial) * perUnit) / trial.size), growth];
  };
  const lines = Array.from(trials[0]!.costs.keys(), (step) => {
    const cost = ({ costs }: Trial) => costs.get(step)!;
    return [
      step,
      both((trial) => cost(trial).seconds),
      ...growing((trial) => cost(trial).seconds, 1e6),
      ...growing((trial) => cost(trial).cpuSeconds, 1e6),
      both((trial) => Math.round(cost(trial).pauseMs)),
    ];
  });
  const [kibEach, growth] = growing(({ weight }) => weight!.addedMiB, 1024);
  return [
    `${name}: ${both(({ size }) => size)}`,
    table(['step', 's', 'µs each', 'growth', 'CPU µs each', 'growth', 'longest pause, ms'], lines),
    `Memory of all three nodes: ${kibEach} KiB each, ${growth}. The largest has ${both(({ weight }) => weight!.residentMiB)} MiB resident.`,
  ].join('\n');
}

async function measure(name: string, dimension: Dimension): Promise<string> {
  const trials: Trial[] = [];
  for (const size of [scaled(dimension.size), GROWTH * scaled(dimension.size)]) {
    remark(`${name}: ${size}`);
    trials.push(await Trial.run(dimension, size, scratch));
  }
  return compare(name, trials);
}

mkdirSync(flags.dir, { recursive: true });
const scratch = mkdtempSync(join(resolve(flags.dir), 'bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
console.log(await describeMachine(scratch, false));

for (const name of rows) {
  const dimension = dimensions[name];
  const report = dimension
    ? await measure(name, dimension)
    : await simulateLargeCluster(SIMULATED.brokers, scaled(SIMULATED.partitions));
  console.log(`\n${report}`);
}
