import { join } from 'node:path';
import { installOnce } from './installation.ts';
import { run } from './program.ts';

/** The prefix of an environment with the package `NAME=VERSION` from conda-forge. Needs `micromamba`. */
export async function installFromConda(pin: string): Promise<string> {
  const root = await installOnce(pin.split('=')[0]!, [pin], (folder) => {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    const create = ['create', '--yes', '--prefix', join(folder, 'env'), ...channel, pin];
    return run({ program: 'micromamba', args: create });
  });
  return join(root, 'env');
}
