import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { errorTable, KeelsonError, unwrap } from '../../model/errors.ts';
import type { Operations } from '../../model/operations.ts';
import { SocketListener } from '../../platform/sockets/socket-listener.ts';
import type { Visitor } from '../../platform/sockets/visitor.ts';
import type { ListenerOptions } from '../listener-options.ts';
import { checkSameSite } from './other-sites.ts';
import { Probes } from './probes.ts';
import { sendText, type Route } from './route.ts';

export interface HttpListenerOptions extends ListenerOptions {
  /** The host that the node advertises for this listener. */
  readonly advertisedHost: string;
  /** For the probes only, which tell nothing that needs a right. */
  readonly probed: Promise<Operations>;
}

export interface HttpListener {
  readonly port: number;
  /** False fails readiness. */
  setServing(serving: boolean): void;
  close(): Promise<void>;
}

/** The first that matches serves. Each is loaded on first use, so an unwatched node pays nothing. */
export const routes: readonly (readonly [path: RegExp, load: () => Promise<Route>])[] = [
  [/^\/metrics$/, async () => (await import('./metrics.ts')).metrics],
  [/^\/api\//, async () => (await import('./console/gateway.ts')).gateway],
  [/^\//, async () => (await import('./console/files.ts')).serveFile],
];

const MAX_CHECK_INTERVAL_MS = 5000;

const statuses: Partial<Record<string, number>> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  RESOURCE_EXHAUSTED: 429,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

/** Rejects with the plain bind error. */
export async function listenHttp(options: HttpListenerOptions): Promise<HttpListener> {
  const { settings, clock, logger, doorman } = options;
  const hostNames = [options.advertisedHost, ...settings['http.host.names']];
  const probes = new Probes(options.probed);

  async function serve(request: IncomingMessage, response: ServerResponse, visitor: Visitor) {
    response.setHeader('x-content-type-options', 'nosniff');
    response.setHeader('cache-control', 'no-store');
    // Not 401, or a browser would ask for a password, and send it in the clear.
    if (visitor.refusal) return sendText(response, 400, visitor.refusal);
    if (doorman.isOpen) visitor.admit();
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
    const operations = async () => {
      const caller = unwrap(await doorman.identify(visitor, request.headers.authorization));
      return (await options.gatekeeper).operationsFor(caller);
    };
    return route({ request, response, url, clock, logger, operations });
  }

  function report(response: ServerResponse, error: unknown): void {
    const isExpected = error instanceof KeelsonError;
    if (!isExpected) logger.error('http.failed', { error });
    if (response.headersSent) return void response.destroy();
    if (!isExpected) return sendText(response, 500, errorTable.INTERNAL.meaning);
    if (error.code === 'UNAUTHENTICATED' && doorman.mechanisms.length > 0) {
      response.setHeader('www-authenticate', 'Basic realm="Keelson", charset="UTF-8"');
    }
    sendText(response, statuses[errorTable[error.code].grpc] ?? 500, error.message);
  }

  const visitors = new WeakMap<Socket, Visitor>();
  const requestTimeout = settings['request.receive.timeout.ms'];
  const limits = {
    requestTimeout,
    headersTimeout: Math.min(requestTimeout, settings['connection.setup.timeout.ms']),
    connectionsCheckingInterval: Math.min(requestTimeout, MAX_CHECK_INTERVAL_MS),
  };
  const server = createServer(limits, (request, response) => {
    const visitor = visitors.get(request.socket)!;
    visitor.isBusy = () => !response.writableEnded;
    serve(request, response, visitor).catch((error: unknown) => report(response, error));
  });
  const sockets = await SocketListener.bind(options.host, options.port, {
    alpn: 'http/1.1',
    serve(visitor) {
      visitors.set(visitor.socket, visitor);
      server.emit('connection', visitor.socket);
      visitor.socket.resume();
    },
  });
  // It has no port of its own, but starts to time its requests only on this event.
  server.emit('listening');
  return {
    port: sockets.open(options.entrance).port,
    setServing: (serving) => probes.setServing(serving),
    close() {
      server.close();
      return sockets.close();
    },
  };
}
