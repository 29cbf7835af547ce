import { nodeClock } from '../platform/node-clock.ts';
import { nodeRandom } from '../platform/node-random.ts';
import { GrpcTransport } from './grpc-transport.ts';
import { MAX_INT32, parseBootstrap, wholeNumber } from './inputs.ts';
import { Nodes, type ClientPorts } from './nodes.ts';
import type { SecurityOptions } from './security.ts';

export interface ClientOptions extends SecurityOptions, Partial<ClientPorts> {
  /** The `host:port` of one or more nodes' gRPC listeners, as a list or with commas. */
  readonly bootstrap: string | readonly string[];
  /** How long an operation may take, retries included. The default is 30 seconds. */
  readonly timeoutMs?: number | undefined;
  /** The name under which quotas on client ids count its bytes. */
  readonly clientId?: string | undefined;
}

export function openNodes({
  bootstrap,
  timeoutMs = 30_000,
  tls,
  user,
  password,
  clientId,
  ...ports
}: ClientOptions): Nodes {
  return new Nodes(parseBootstrap(bootstrap), wholeNumber('timeoutMs', timeoutMs, MAX_INT32, 1), {
    transport: ports.transport ?? new GrpcTransport({ tls, user, password }, clientId),
    clock: ports.clock ?? nodeClock,
    random: ports.random ?? nodeRandom,
  });
}
