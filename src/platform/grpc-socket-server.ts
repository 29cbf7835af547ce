import type {
  Http2Server,
  IncomingHttpHeaders,
  ServerHttp2Session,
  ServerHttp2Stream,
} from 'node:http2';
import { ServerCredentials, type Server } from '@grpc/grpc-js';
import { SocketListener, type Entrance } from './sockets/socket-listener.ts';
import type { Visitor } from './sockets/visitor.ts';

/** HTTP/2's default of 64 KiB would cost a round trip for every 64 KiB sent. */
export const FLOW_CONTROL_WINDOW_BYTES = 8 * 1024 * 1024;

/** A flag for compression, and the length. */
const GRPC_PREFIX_BYTES = 5;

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
  let arriving: Visitor;
  let arrival: Arrival;

  http2!.updateSettings(isOpenToAll ? WIDE : NARROW);
  http2!.on('session', (session) => {
    const link = linkOf(session, arriving, isOpenToAll);
    session.prependListener('stream', (stream, headers) => {
      arrival = arrivalOf(stream, link, headers);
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

function arrivalOf(stream: ServerHttp2Stream, link: Link, headers: IncomingHttpHeaders): Arrival {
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
  return { visitor, authorization, isCompressed: encoding !== 'identity', letIn, tolerate };
}
