import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const packageRoot = fileURLToPath(new URL('.', import.meta.resolve('keelson/package.json')));

const cache = join(packageRoot, '.cache');

/**
 * The folder that `install` filled for these pins, now or in an earlier run. It gets its name only
 * once it is complete, so an install may be interrupted, or race with another.
 */
export async function installOnce(
  name: string,
  pins: readonly string[],
  install: (folder: string) => Promise<unknown>,
): Promise<string> {
  const digest = createHash('sha256').update(pins.join('\n')).digest('hex');
  const folder = join(cache, `${name}-${digest.slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  await mkdir(cache, { recursive: true });
  const draft = await mkdtemp(`${folder}.`);
  try {
    await install(draft);
    await rename(draft, folder);
  } catch (cause) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(folder)) {
      throw new Error(`Could not install ${name}: ${(cause as Error).message}`, { cause });
    }
  }
  return folder;
}
