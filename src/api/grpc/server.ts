import { Server, ServerInterceptingCall, type ServerInterceptor } from '@grpc/grpc-js';
import type { Operations } from '../../model/operations.ts';
import type { NodeSettings } from '../../model/settings.ts';
import { serveOnSocket } from '../../platform/grpc-socket-server.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import { BoundCall } from './bound-call.ts';
import { methods, pathOf, type MethodName } from './contract.ts';
import { stopping } from './requests.ts';
import { GrpcService } from './service.ts';
import { addStandardServices } from './standard-services.ts';

export interface GrpcListenerOptions {
  readonly host: string;
  readonly port: number;
  readonly settings: NodeSettings;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Calls wait for it. */
  readonly operations: Promise<Operations>;
}

export interface GrpcListener {
  readonly port: number;
  /** What the health service says. */
  setServing(serving: boolean): void;
  /** Gives what is in flight a moment to be answered, and then cuts every connection. */
  close(): Promise<void>;
}

const CLOSE_GRACE_MS = 1000;

const methodAt = new Map(
  (Object.keys(methods) as MethodName[]).map((name) => [pathOf(name), name]),
);

const unchanged = (bytes: Buffer) => bytes;

/** Rejects with the plain bind error. */
export async function listenGrpc(options: GrpcListenerOptions): Promise<GrpcListener> {
  const { settings, clock, logger } = options;
  const maxRequestBytes = settings['socket.request.max.bytes'];
  const service = options.operations.then(
    (operations) => new GrpcService(operations, clock, logger),
    () => undefined,
  );
  let openCalls = 0;
  let onIdle: (() => void) | undefined;

  const serve = async (method: MethodName, call: BoundCall) => {
    const ready = await service;
    if (!ready) return call.end(stopping);
    openCalls++;
    call.start(
      (started) => ready.accept(method, started),
      () => --openCalls === 0 && onIdle?.(),
    );
  };
  // By never passing the start on, this takes the call over from the registered handler.
  const takeOver: ServerInterceptor = ({ path }, call) => {
    const method = methodAt.get(path);
    const responder = method && {
      start: () => void serve(method, new BoundCall(call, maxRequestBytes)),
    };
    return new ServerInterceptingCall(call, responder);
  };

  const server = new Server({
    'grpc.max_receive_message_length': maxRequestBytes,
    'grpc.enable_channelz': 0,
    interceptors: [takeOver],
  });
  for (const path of methodAt.keys()) server.register(path, () => {}, unchanged, unchanged, 'bidi');
  const setServing = addStandardServices(server);
  const sockets = await serveOnSocket(server, options.host, options.port);

  async function close(): Promise<void> {
    setServing(false);
    void service.then((ready) => ready?.close());
    if (openCalls > 0) {
      let timer: unknown;
      await new Promise<void>((resolve) => {
        onIdle = resolve;
        timer = clock.setTimeout(resolve, CLOSE_GRACE_MS);
      });
      clock.clearTimeout(timer);
    }
    // HTTP/2 takes a turn to submit the last trailers, and another to write them.
    await new Promise<void>((resolve) => clock.defer(() => clock.defer(resolve)));
    await sockets.close();
  }
  return { port: sockets.port, setServing, close };
}
