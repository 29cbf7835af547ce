import { join } from 'node:path';
import { installFromConda } from './conda.ts';
import { run } from './program.ts';

const GRPCURL = 'grpcurl=1.9.3';

/** The folder that holds grpcurl, from conda-forge. Needs `micromamba`. */
export async function installGrpcurl(): Promise<string> {
  return join(await installFromConda(GRPCURL), 'bin');
}

export async function grpcurl(args: readonly string[], input?: string): Promise<string> {
  return run(
    { program: join(await installGrpcurl(), 'grpcurl'), args: ['-plaintext', ...args] },
    input,
  );
}
