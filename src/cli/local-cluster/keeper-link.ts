/** How a command starts the keeper of a cluster that takes faults, and calls it. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { request, type IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { KeelsonError, unwrap, type Result } from '../../model/errors.ts';
import { realFolder } from '../../server/node-folder.ts';
import type { KeeperCalls } from './keeper-calls.ts';
import { findKeepers } from './node-processes.ts';

export const KEEPER_SOCKET = 'keeper.sock';

const KEEPER = fileURLToPath(new URL('keeper.js', import.meta.url));

/** Does nothing if it runs already. */
export async function startKeeper(dir: string): Promise<void> {
  if (findKeepers(dir).length > 0) return;
  const logPath = join(dir, 'keeper.log');
  const stderr = openSync(logPath, 'w');
  const child = spawn(process.execPath, [KEEPER, realFolder(dir)], {
    cwd: dir,
    detached: true,
    stdio: ['ignore', 'pipe', stderr],
  });
  closeSync(stderr);
  child.unref();
  // Leaving the loop closes the pipe.
  for await (const _ of child.stdout!) return;
  throw new KeelsonError('INTERNAL', `The proxies did not start. ${readFileSync(logPath, 'utf8')}`);
}

export async function askKeeper<Name extends keyof KeeperCalls>(
  dir: string,
  name: Name,
  argument: Parameters<KeeperCalls[Name]>[0],
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<KeeperCalls[Name]>>> {
  const createConnection = () => connectWithin(dir);
  const call = request({ method: 'POST', path: `/${name}`, createConnection, signal });
  const [response] = await once(call.end(JSON.stringify(argument ?? null)), 'response').catch(
    () => {
      const message = `The cluster in ${dir} is down. "keelson cluster up" starts it.`;
      throw new KeelsonError('UNAVAILABLE', message);
    },
  );
  return unwrap((await json(response as IncomingMessage)) as Result<never>);
}

/** A socket's path may be only about 100 bytes long, so it is named from within its folder. */
function connectWithin(dir: string): Socket {
  const before = process.cwd();
  process.chdir(dir);
  try {
    return connect(KEEPER_SOCKET);
  } finally {
    process.chdir(before);
  }
}
