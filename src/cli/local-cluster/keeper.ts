/**
 * The background process of a cluster that takes faults. It holds the proxies, and the nodes are its
 * children and end with it. It runs in the cluster's folder, and takes calls on a socket there.
 */
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { failure, KeelsonError, success } from '../../model/errors.ts';
import { ProcessCluster } from '../../server/faults/process-cluster.ts';
import { keeperCalls, type KeeperCalls } from './keeper-calls.ts';
import { KEEPER_SOCKET } from './keeper-link.ts';

const calls = keeperCalls(new ProcessCluster(process.cwd()));

async function answer(name: string, body: Promise<unknown>) {
  try {
    return success(await calls[name as keyof KeeperCalls]((await body) as never));
  } catch (error) {
    return failure(
      error instanceof KeelsonError ? error.code : 'INTERNAL',
      (error as Error).message,
    );
  }
}

rmSync(KEEPER_SOCKET, { force: true });
const server = createServer((request, response) => {
  void answer(request.url!.slice(1), json(request)).then((result) =>
    response.end(JSON.stringify(result)),
  );
});
// The socket is bound at once, and only its owner may use it.
const usualMask = process.umask(0o077);
server.listen(KEEPER_SOCKET, () => process.stdout.write('ready\n'));
process.umask(usualMask);
process.on('SIGTERM', () => {
  server.close();
  process.exit();
});
