import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkHistory } from '../../src/verify/checkers/check-history.ts';
import { readHistory } from '../../src/verify/formats/read-history.ts';
import { duration, figure } from '../../src/verify/report/wording.ts';
import { writeRun } from '../../src/verify/report/write-run.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';
import { logHistory } from '../../test/support/log-histories.ts';

async function timed<Value>(work: () => Value): Promise<[Awaited<Value>, number]> {
  const startMs = performance.now();
  return [await work(), performance.now() - startMs];
}

async function measure(count: number, folder: string): Promise<string[]> {
  const history = logHistory(seededRandom(1), count);
  const [anomalies, checkMs] = await timed(() => checkHistory(history));
  if (anomalies.length > 0) throw new Error(`A valid history has ${anomalies[0]!.kind}.`);
  const run = {
    kind: 'file',
    title: 'log',
    verdict: 'valid',
    faults: [],
    rarePaths: [],
    replay: [],
  } as const;
  const [paths, writeMs] = await timed(() => writeRun(folder, { ...run, anomalies, history }));
  const [, readMs] = await timed(() => readHistory(paths.history));
  const each = `${((1000 * checkMs) / count).toFixed(1)} µs`;
  const reportSize = `${Math.ceil((await stat(paths.report)).size / 1000)} kB`;
  return [figure(count), duration(checkMs), each, duration(writeMs), duration(readMs), reportSize];
}

export async function* measureLongHistories(scale: number): AsyncIterable<readonly string[]> {
  yield [
    'Operations on logs',
    'Check',
    'Each',
    'Write history and report',
    'Read history',
    'Report',
  ];
  yield Array<string>(6).fill('---');
  const folder = await mkdtemp(join(tmpdir(), 'keelson-bench-'));
  try {
    // Otherwise the shorter history would pay for the compiler, and the growth would look smaller.
    await measure(Math.ceil(20_000 * scale), folder);
    for (const count of [100_000, 1_000_000]) yield await measure(Math.ceil(count * scale), folder);
  } finally {
    await rm(folder, { recursive: true });
  }
}
