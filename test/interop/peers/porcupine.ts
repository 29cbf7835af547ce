/** Porcupine, a linearizability checker in Go, with a model of registers that owes nothing to ours. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Operation } from '../../../src/verify/history.ts';
import type { Verdict } from '../../../src/verify/report/run-result.ts';
import { installOnce, packageRoot } from './installation.ts';
import { run } from './program.ts';

const SOURCE = join(packageRoot, 'test/interop/clients/porcupine');
const VERDICTS: Record<string, Verdict> = {
  Ok: 'valid',
  Illegal: 'invalid',
  Unknown: 'inconclusive',
};

/** The times are of the checks alone. */
export async function porcupine(histories: readonly Operation[][], limitMs: number) {
  const pins = await Promise.all(
    ['main.go', 'go.mod'].map((name) => readFile(join(SOURCE, name), 'utf8')),
  );
  const built = await installOnce('porcupine', pins, (folder) =>
    run({ program: 'go', args: ['build', '-o', join(folder, 'check')], cwd: SOURCE }),
  );
  const input = histories.map((history) => JSON.stringify(history)).join('\n');
  const output = await run({ program: join(built, 'check'), args: [`-limit=${limitMs}ms`] }, input);
  return output
    .trim()
    .split('\n')
    .map((line) => line.split(' '))
    .map(([verdict, ms]) => ({ verdict: VERDICTS[verdict!]!, ms: Number(ms) }));
}
