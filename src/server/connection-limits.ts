/** The pools that a node's connections are counted in. */
import { lookup } from 'node:dns/promises';
import { readFile } from 'node:fs/promises';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Logger } from '../platform/ports.ts';
import { ConnectionPool } from '../platform/sockets/connection-pool.ts';
import { rationed } from '../platform/sockets/rationed-log.ts';

/** These have pools of their own, so that busy clients keep out neither nodes nor probes. */
const MAX_PEER_CONNECTIONS = 192;
const MAX_HTTP_CONNECTIONS = 128;

/** For segments, journals, disk threads, the state store, dialled connections and Node itself. */
const STORAGE_DESCRIPTORS = 600;

const RESERVED_DESCRIPTORS = STORAGE_DESCRIPTORS + MAX_PEER_CONNECTIONS + MAX_HTTP_CONNECTIONS;
const MIN_CLIENT_CONNECTIONS = 64;

/** Room for the largest message from each of several nodes at once. */
const PEER_PARTIAL_BYTES = 1024 * 1024 * 1024;

/** The nodes in one process share its descriptors. */
let runningNodes = 0;

export interface Pools {
  readonly clients: ConnectionPool;
  readonly peers: ConnectionPool;
  readonly http: ConnectionPool;
  /** To be called once. */
  close(): void;
}

export async function openPools(settings: NodeSettings, logger: Logger): Promise<Pools> {
  const overrides = await parseOverrides(settings['max.connections.per.ip.overrides']);
  const descriptors = await descriptorLimit();
  runningNodes++;
  const clientLimit = () => {
    const spare = Math.floor(descriptors / Math.max(1, runningNodes)) - RESERVED_DESCRIPTORS;
    return Math.min(settings['max.connections'], Math.max(MIN_CLIENT_CONNECTIONS, spare));
  };
  if (clientLimit() < settings['max.connections']) {
    const reason = `The process may open ${descriptors} files, and storage must not run short.`;
    logger.info('connections.limited', { connections: clientLimit(), reason });
  }

  const idleMs = settings['connections.max.idle.ms'];
  const shared = {
    setupMs: settings['connection.setup.timeout.ms'],
    receiveMs: settings['request.receive.timeout.ms'],
    idleMs: idleMs > 0 ? idleMs : Infinity,
    // One request of the largest size must always fit.
    partialBytes: Math.max(
      settings['partial.requests.max.bytes'],
      settings['socket.request.max.bytes'] + 1024,
    ),
    unsentBytes: settings['unsent.responses.max.bytes'],
  };
  const fixed = (count: number) => ({
    connections: () => count,
    connectionsFrom: () => (count * 3) / 4,
  });
  // Behind a proxy on the same machine, every client comes from loopback.
  const shareOf = (host: string) => Math.ceil(clientLimit() / (/^(127\.|::1$)/.test(host) ? 1 : 2));
  const connectionsFrom = (host: string) =>
    overrides.get(host) ?? settings['max.connections.per.ip'] ?? shareOf(host);
  const warn = rationed(logger);
  // Nodes notice each other's silence themselves, and sooner.
  const forPeers = { idleMs: Infinity, partialBytes: PEER_PARTIAL_BYTES };
  return {
    clients: new ConnectionPool({ ...shared, connections: clientLimit, connectionsFrom }, warn),
    peers: new ConnectionPool({ ...shared, ...fixed(MAX_PEER_CONNECTIONS), ...forPeers }, warn),
    http: new ConnectionPool({ ...shared, ...fixed(MAX_HTTP_CONNECTIONS) }, warn),
    close() {
      runningNodes--;
    },
  };
}

/** Only Linux tells it cheaply. Elsewhere `max.connections` alone applies. */
async function descriptorLimit(): Promise<number> {
  const limits = await readFile('/proc/self/limits', 'utf8').catch(() => '');
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
}

async function parseOverrides(items: readonly string[]): Promise<Map<string, number>> {
  const overrides = new Map<string, number>();
  for (const item of items) {
    const [, host, count] = /^\[?(.+?)\]?\s*:\s*(\d+)$/.exec(item) ?? [];
    const found = host && (await lookup(host, { all: true }).catch(() => undefined));
    if (!found) {
      throw new KeelsonError(
        'INVALID_CONFIG',
        `max.connections.per.ip.overrides must hold host:count with a host that resolves, not ${quote(item)}.`,
      );
    }
    for (const { address } of found) overrides.set(address, Number(count));
  }
  return overrides;
}
