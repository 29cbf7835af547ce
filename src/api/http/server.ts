import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errorTable, KeelsonError } from '../../model/errors.ts';
import type { Operations } from '../../model/operations.ts';
import type { NodeSettings } from '../../model/settings.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import { checkSameSite } from './other-sites.ts';
import { Probes } from './probes.ts';
import { sendText, type Route } from './route.ts';

export interface HttpListenerOptions {
  readonly host: string;
  readonly port: number;
  /** The host that the node advertises for this listener. */
  readonly advertisedHost: string;
  readonly settings: NodeSettings;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Requests other than probes wait for it. */
  readonly operations: Promise<Operations>;
}

export interface HttpListener {
  readonly port: number;
  /** False fails readiness. */
  setServing(serving: boolean): void;
  close(): Promise<void>;
}

/** The first that matches serves. Each is loaded on first use, so an unwatched node pays nothing. */
const routes: readonly (readonly [path: RegExp, load: () => Promise<Route>])[] = [
  [/^\/metrics$/, async () => (await import('./metrics.ts')).metrics],
  [/^\/api\//, async () => (await import('./console/gateway.ts')).gateway],
  [/^\//, async () => (await import('./console/files.ts')).serveFile],
];

const statuses: Partial<Record<string, number>> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

/** Rejects with the plain bind error. */
export async function listenHttp(options: HttpListenerOptions): Promise<HttpListener> {
  const { settings, clock, logger } = options;
  const hostNames = [options.advertisedHost, ...settings['http.host.names']];
  const probes = new Probes(options.operations);

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeader('x-content-type-options', 'nosniff');
    response.setHeader('cache-control', 'no-store');
    const refusal = checkSameSite(request, hostNames);
    if (refusal) return sendText(response, 403, refusal);
    const url = URL.parse(`http://node${request.url}`);
    if (!url) return sendText(response, 400, 'That is not a path.');
    if (url.pathname === '/healthz') return sendText(response, 200, 'ok');
    if (url.pathname === '/readyz') {
      const obstacle = probes.obstacleToReadiness();
      return sendText(response, obstacle ? 503 : 200, obstacle ?? 'ok');
    }
    const route = await routes.find(([path]) => path.test(url.pathname))?.[1]();
    if (!route) return sendText(response, 404, 'There is no such page.');
    return route({ request, response, url, clock, logger, operations: () => options.operations });
  }

  function report(response: ServerResponse, error: unknown): void {
    const isExpected = error instanceof KeelsonError;
    if (!isExpected) logger.error('http.failed', { error });
    if (response.headersSent) return void response.destroy();
    if (!isExpected) return sendText(response, 500, errorTable.INTERNAL.meaning);
    sendText(response, statuses[errorTable[error.code].grpc] ?? 500, error.message);
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((error: unknown) => report(response, error));
  });
  await once(server.listen(options.port, options.host), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    setServing: (serving) => probes.setServing(serving),
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
