/** What records hold: more of it than any codec's window, so that no batch repeats itself. */
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../test/interop/peers/installation.ts';

const RANDOM_BYTES = 4e6;

function filesIn(folder: string, ending: string): Buffer[] {
  const names = readdirSync(join(packageRoot, folder), { recursive: true, encoding: 'utf8' });
  return names
    .filter((name) => name.endsWith(ending))
    .sort()
    .map((name) => readFileSync(join(packageRoot, folder, name)));
}

export const valueSources = {
  /** This project's docs and source. */
  text: () => Buffer.concat([...filesIn('docs', '.md'), ...filesIn('src', '.ts')]),
  'random bytes': () => randomBytes(RANDOM_BYTES),
};
