/** `npm run simulate`: a campaign of seeds on every core, or the replay of one seed. */
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { inspect } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { Command, InvalidArgumentError, Option } from 'commander';
import {
  formatEvent,
  runCampaign,
  simulate,
  summarize,
  workloads,
  type SeedSummary,
  type Simulation,
  type WorkloadName,
} from '../src/verify/index.ts';

interface Flags {
  workload: WorkloadName;
  seeds: number;
  from: number;
  threads: number;
  seed?: number;
  log?: true;
}

const oneLine = (value: unknown) =>
  inspect(value, { breakLength: Infinity, compact: true, depth: 4, maxArrayLength: 12 });

function report({ workload, seed, verdict, acknowledged, faults, anomalies }: SeedSummary): void {
  console.log(
    `Seed ${seed} is ${verdict}: ${acknowledged} acknowledged operations, ${faults} faults.`,
  );
  for (const { kind, explanation, proof } of anomalies) {
    console.log(`  ${kind}: ${explanation}`);
    for (const operation of proof) console.log(`    ${oneLine(operation)}`);
  }
  if (verdict !== 'valid')
    console.log(`  Replay: npm run simulate -- --workload ${workload} --seed ${seed} --log`);
}

/** The nodes' events, and each operation at the time that it ended. */
function printTimeline({ plan, events, history }: Simulation): void {
  const operations = history.map(({ client, type, completedMs, ...fields }) => ({
    atMs: completedMs ?? fields.invokedMs,
    source: client,
    level: 'debug' as const,
    event: type,
    fields,
  }));
  console.log(oneLine(plan));
  const timeline = [...events, ...operations].sort((left, right) => left.atMs - right.atMs);
  for (const event of timeline) console.log(formatEvent(event));
}

async function replay(workload: WorkloadName, seed: number, withLog: boolean): Promise<boolean> {
  const simulation = await simulate(seed, { workload });
  if (withLog) printTimeline(simulation);
  report(summarize(simulation));
  return simulation.verdict === 'valid';
}

async function campaign({ workload, from, seeds, threads: threadCount }: Flags): Promise<boolean> {
  const threads = Array.from(
    { length: Math.min(seeds, threadCount) },
    () => new Worker(new URL(import.meta.url), { workerData: workload }),
  );
  const runners = threads.map((thread) => async (seed: number) => {
    thread.postMessage(seed);
    const [summary] = await once(thread, 'message').catch((cause: unknown) => {
      throw new Error(`Seed ${seed} ended its thread.`, { cause });
    });
    return summary as SeedSummary;
  });
  const onSeed = (summary: SeedSummary) => {
    if (summary.verdict !== 'valid') report(summary);
    if (summary.seed % 100 === 0) console.error(`Reached seed ${summary.seed}.`);
  };
  const { passed, summaries, rarePaths } = await runCampaign({
    workload,
    from,
    seeds,
    runners,
    onSeed,
  });
  await Promise.all(threads.map((thread) => thread.terminate()));

  console.table(Object.fromEntries(rarePaths.map(({ event, ...counts }) => [event, counts])));
  for (const { event, times } of rarePaths) if (times === 0) console.log(`${event} never ran.`);
  const total = (count: (summary: SeedSummary) => number) =>
    summaries.reduce((sum, summary) => sum + count(summary), 0);
  console.log(
    `${total(({ verdict }) => Number(verdict === 'valid'))} of ${seeds} seeds are valid, with`,
    `${total(({ acknowledged }) => acknowledged)} acknowledged operations and`,
    `${total(({ faults }) => faults)} faults.`,
  );
  return passed;
}

const wholeNumberFrom = (least: number) => (text: string) => {
  if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} up.`);
};

if (isMainThread) {
  const flags = new Command('npm run simulate --')
    .addOption(
      new Option('--workload <name>', 'what the clients do')
        .choices(Object.keys(workloads))
        .default('log'),
    )
    .option('--seeds <count>', 'how many seeds to run', wholeNumberFrom(1), 1000)
    .option('--from <seed>', 'the first of them', wholeNumberFrom(0), 1)
    .option(
      '--threads <count>',
      'how many seeds to run at once',
      wholeNumberFrom(1),
      availableParallelism(),
    )
    .addOption(
      new Option('--seed <seed>', 'replay one seed')
        .argParser(wholeNumberFrom(0))
        .conflicts(['seeds', 'from']),
    )
    .addOption(new Option('--log', 'print its events and operations').conflicts(['seeds', 'from']))
    .parse()
    .opts<Flags>();
  const { workload, from, seed, log } = flags;
  const passed = await (seed === undefined && !log
    ? campaign(flags)
    : replay(workload, seed ?? from, log ?? false));
  process.exitCode = passed ? 0 : 1;
} else {
  parentPort?.on('message', (seed: number) => {
    void simulate(seed, { workload: workerData as WorkloadName }).then((simulation) =>
      parentPort?.postMessage(summarize(simulation)),
    );
  });
}
