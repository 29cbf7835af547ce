import {
  constants,
  type Http2Server,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import { ServerCredentials, type Server } from '@grpc/grpc-js';
import type { Outlet } from './sockets/response-budget.ts';
import { SocketListener, type Entrance } from './sockets/socket-listener.ts';
import type { Visitor } from './sockets/visitor.ts';
import { FLOW_CONTROL_WINDOW_BYTES, StreamWindows } from './stream-windows.ts';

/** A flag for compression, and the length. */
export const GRPC_PREFIX_BYTES = 5;

/** A stranger's calls can make the node hold 1 MiB. The rest wait in the client. */
const NARROW = { initialWindowSize: 65_535, maxConcurrentStreams: 16 };
const WIDE = { initialWindowSize: FLOW_CONTROL_WINDOW_BYTES, maxConcurrentStreams: 10_000 };

/** Where a call came from. */
export interface Arrival {
  readonly visitor: Visitor;
  readonly authorization: string | undefined;
  /** Its messages may then swell far past the bytes that are counted. */
  readonly isCompressed: boolean;
  /** To be called once its caller is known, and before anything is read. */
  readonly letIn: () => void;
  /** In place of that, for a call that anyone may make. It is held to the limits on strangers. */
  readonly tolerate: () => void;
  /** Counts bytes as partly received, at most until the call closes. False once it has. */
  readonly hold: (changeBytes: number) => boolean;
  /** For a stream of requests that the node may pause. */
  readonly shareWindow: () => void;
  /** It closes with the call. */
  readonly openOutlet: () => Outlet;
}

export interface GrpcSocketServer {
  readonly port: number;
  /** Of the call whose interceptors are being made. */
  arrival(): Arrival;
  /** Stops listening, and cuts every connection. */
  close(): Promise<void>;
}

interface Link {
  readonly visitor: Visitor;
  readonly widen: () => void;
  openCalls: number;
}

/**
 * Serves a gRPC server on sockets of our own, and rejects with the plain bind error. `bindAsync`
 * would print that error and hide its code, and with channelz off its shutdown cuts no connection.
 */
export async function serveOnSocket(
  server: Server,
  { host, port, entrance }: { host: string; port: number; entrance: Entrance },
  isOpenToAll: boolean,
): Promise<GrpcSocketServer> {
  const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
  // grpc-js tells nothing of connections, and applies its window option to clients only.
  const [http2] = (server['http2Servers'] as Map<Http2Server, unknown>).keys();
  const windows = new StreamWindows(entrance.pool.limits.partialBytes / 4);
  let arriving: Visitor;
  let arrival: Arrival;

  http2!.updateSettings(isOpenToAll ? WIDE : NARROW);
  http2!.on('session', (session) => {
    const link = linkOf(session, arriving, isOpenToAll);
    session.prependListener('stream', (stream, headers) => {
      arrival = arrivalOf(stream, link, headers, windows);
      // grpc-js prints a header that it finds malformed.
      delete headers.authorization;
    });
  });
  const serve = (visitor: Visitor) => injector.injectConnection((arriving = visitor).socket);
  const sockets = await SocketListener.bind(host, port, { alpn: 'h2', serve }).catch((error) => {
    server.forceShutdown();
    throw error;
  });
  return {
    port: sockets.open(entrance).port,
    arrival: () => arrival,
    async close() {
      const closed = sockets.close();
      server.forceShutdown();
      await closed;
    },
  };
}

function linkOf(session: ServerHttp2Session, visitor: Visitor, isOpenToAll: boolean): Link {
  let isWide = isOpenToAll;
  const widen = () => {
    if (!isWide && !session.destroyed) session.settings(WIDE);
    isWide = true;
  };
  const link = { visitor, widen, openCalls: 0 };
  visitor.isBusy = () => link.openCalls > 0;
  visitor.dismiss = () => session.close();
  session.setLocalWindowSize(FLOW_CONTROL_WINDOW_BYTES);
  if (isOpenToAll && !visitor.refusal) session.once('remoteSettings', () => visitor.admit());
  return link;
}

function arrivalOf(
  stream: ServerHttp2Stream,
  link: Link,
  headers: IncomingHttpHeaders,
  windows: StreamWindows,
): Arrival {
  const { visitor } = link;
  const { authorization, 'grpc-encoding': encoding = 'identity' } = headers;
  const tolerate = () => visitor.meter(stream, GRPC_PREFIX_BYTES);
  const letIn = () => {
    if (stream.destroyed) return;
    link.widen();
    link.openCalls++;
    stream.on('close', () => link.openCalls--);
    tolerate();
  };
  const whenClosed = (release: () => void) =>
    stream.destroyed ? release() : stream.on('close', release);
  let heldBytes: number | undefined;
  const hold = (changeBytes: number) => {
    if (stream.destroyed || visitor.isGone) return false;
    if (heldBytes === undefined) whenClosed(() => visitor.hold(-heldBytes!));
    heldBytes = (heldBytes ?? 0) + changeBytes;
    visitor.hold(changeBytes);
    return true;
  };
  const shareWindow = () => {
    const { session } = stream;
    if (!session) return;
    windows.count(session, 1);
    whenClosed(() => windows.count(session, -1));
  };
  const openOutlet = () => {
    const outlet = visitor.openOutlet(() => {
      stream.close(constants.NGHTTP2_ENHANCE_YOUR_CALM);
      // The reset waits for the socket, which may be what has stalled.
      stream.destroy();
    });
    whenClosed(() => outlet.close());
    return outlet;
  };
  const isCompressed = encoding !== 'identity';
  return { visitor, authorization, isCompressed, letIn, tolerate, hold, shareWindow, openOutlet };
}
