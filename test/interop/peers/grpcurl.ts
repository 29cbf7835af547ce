import { join } from 'node:path';
import { installOnce } from './installation.ts';
import { run } from './program.ts';

const GRPCURL = 'grpcurl=1.9.3';

/** The folder that holds grpcurl, from conda-forge. Needs `micromamba`. */
export async function installGrpcurl(): Promise<string> {
  const root = await installOnce('grpcurl', [GRPCURL], (folder) => {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    const create = ['create', '--yes', '--prefix', join(folder, 'env'), ...channel, GRPCURL];
    return run({ program: 'micromamba', args: create });
  });
  return join(root, 'env/bin');
}

export async function grpcurl(args: readonly string[], input?: string): Promise<string> {
  return run(
    { program: join(await installGrpcurl(), 'grpcurl'), args: ['-plaintext', ...args] },
    input,
  );
}
