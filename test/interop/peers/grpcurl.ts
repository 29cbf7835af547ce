import { join } from 'node:path';
import { installOnce } from './installation.ts';
import { run } from './program.ts';

const GRPCURL = 'grpcurl=1.9.3';

/** Runs grpcurl, from conda-forge. Needs `micromamba`. */
export async function grpcurl(args: readonly string[], input?: string): Promise<string> {
  const root = await installOnce('grpcurl', [GRPCURL], (folder) => {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    const create = ['create', '--yes', '--prefix', join(folder, 'env'), ...channel, GRPCURL];
    return run({ program: 'micromamba', args: create });
  });
  return run({ program: join(root, 'env/bin/grpcurl'), args: ['-plaintext', ...args] }, input);
}
