/** Grows each thing that a cluster holds tenfold, and simulates a large cluster. There is no peer. */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { remark, table } from '../../src/cli/output.ts';
import { packageRoot } from '../../test/interop/peers/installation.ts';
import { writeMeasured } from '../measured-section.ts';
import { describeMachine } from '../report.ts';
import { connections, producers } from './clients.ts';
import { groups, members, transactionalIds } from './coordinated.ts';
import { simulateLargeCluster } from './large-cluster.ts';
import { backlog, partitions, topics } from './logs.ts';
import { Trial, type Dimension } from './trial.ts';

const GROWTH = 10;
/** Linear growth, and a quarter more for the noise of single runs. */
const MAX_GROWTH = 1.25 * GROWTH;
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
const growingRows = Object.keys(dimensions);
const rowNames = [...growingRows, 'simulated'];

const flags = program
  .name('npm run bench:scale --')
  .option('--rows <names>', `among ${rowNames.join(', ')}`, growingRows.join())
  .option('--scale <factor>', 'multiplies every size but the number of brokers', Number, 1)
  .option('--dir <dir>', 'a real disk with 5 GB free', join(packageRoot, '.cache'))
  .option('--write', 'put the output in docs/sizing.md')
  .parse()
  .opts<{ rows: string; scale: number; dir: string; write?: true }>();

const rows = flags.rows.split(',');
const unknown = rows.find((name) => !rowNames.includes(name));
if (unknown !== undefined) program.error(`The rows are ${rowNames.join(', ')}, not "${unknown}".`);
if (!(flags.scale >= 0.01)) program.error('The scale is a number from 0.01.');
const chosenGrowing = growingRows.filter((name) => rows.includes(name));
if (flags.write && ![0, growingRows.length].includes(chosenGrowing.length)) {
  program.error('The page shows the growing rows together, so --write takes all of them or none.');
}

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
  const [kibEach] = growing(({ weight }) => weight!.addedMiB, 1024);
  return [
    `${name}: ${both(({ size }) => size)}`,
    table(['step', 's', 'µs each', 'growth', 'CPU µs each', 'growth', 'longest pause, ms'], lines),
    `Memory of all three nodes: ${kibEach} KiB each. The largest has ${both(({ weight }) => weight!.residentMiB)} MiB resident.`,
  ].join('\n');
}

/** Fails the run if CPU time or memory has outgrown the job. */
function judge([small, large]: readonly Trial[]): string {
  const totalCpu = ({ costs }: Trial) =>
    Array.from(costs.values()).reduce((sum, cost) => sum + cost.cpuSeconds, 0);
  const totals = { 'CPU time': totalCpu, memory: ({ weight }: Trial) => weight!.addedMiB };
  const verdicts = Object.entries(totals).map(([name, total]) => {
    const growth = total(large!) / total(small!);
    const holds = total(large!) <= MAX_GROWTH * total(small!);
    if (!holds) process.exitCode = 1;
    return `${holds ? 'ok    ' : 'FAILED'} ${name} grew with the job at most: ${growth.toFixed(1)}×`;
  });
  return verdicts.join('\n');
}

async function measure(name: string, dimension: Dimension): Promise<string> {
  const trials: Trial[] = [];
  for (const size of [scaled(dimension.size), GROWTH * scaled(dimension.size)]) {
    remark(`${name}: ${size}`);
    trials.push(await Trial.run(dimension, size, scratch));
  }
  return `${compare(name, trials)}\n${judge(trials)}`;
}

mkdirSync(flags.dir, { recursive: true });
const scratch = mkdtempSync(join(resolve(flags.dir), 'bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
const machine = await describeMachine(scratch, false);
console.log(machine);

const reports: string[] = [];
for (const name of chosenGrowing) {
  reports.push(await measure(name, dimensions[name]!));
  console.log(`\n${reports.at(-1)}`);
}
if (flags.write && reports.length > 0) {
  writeMeasured('sizing.md', 'growth', machine, reports.join('\n\n'));
}

if (rows.includes('simulated')) {
  const report = await simulateLargeCluster(SIMULATED.brokers, scaled(SIMULATED.partitions));
  console.log(`\n${report}`);
  if (flags.write) writeMeasured('sizing.md', 'simulated', machine, report);
}
