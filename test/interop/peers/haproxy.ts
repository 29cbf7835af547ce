import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { debianProgram } from './debian.ts';
import { freePorts } from './free-ports.ts';
import { launch } from './program.ts';

const HAPROXY = 'haproxy=2.6.*';

/** A second more than a stream's heartbeats leave it silent. */
export const IDLE_TIMEOUT_MS = 3000;

/** Deals each gRPC call to the next node. Gives its address, on which it will listen in a moment. */
export async function startHaproxy(t, nodes): Promise<string> {
  const [port] = await freePorts(1);
  const address = `127.0.0.1:${port}`;
  const path = join(scratchFolder(t), 'haproxy.cfg');
  const lines = [
    'global',
    '  maxconn 100',
    'listen keelson',
    '  mode http',
    `  bind ${address} proto h2`,
    '  balance roundrobin',
    ...['connect', 'client', 'server'].map((side) => `  timeout ${side} ${IDLE_TIMEOUT_MS}`),
    ...nodes.map(({ id, grpc }) => `  server node-${id} ${grpc} proto h2`),
  ];
  await writeFile(path, `${lines.join('\n')}\n`);
  const proxy = launch(await debianProgram(HAPROXY, 'usr/sbin/haproxy', ['-f', path]), [
    'ignore',
    'ignore',
    'inherit',
  ]);
  t.teardown(() => proxy.kill('SIGKILL'));
  return address;
}
