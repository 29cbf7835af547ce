import { Server, ServerInterceptingCall, type ServerInterceptor } from '@grpc/grpc-js';
import type { Caller } from '../../model/access.ts';
import type { Result } from '../../model/errors.ts';
import { serveOnSocket, type Arrival } from '../../platform/grpc-socket-server.ts';
import type { ListenerOptions } from '../listener-options.ts';
import { BoundCall, statusOf } from './bound-call.ts';
import { methods, pathOf, type MethodName } from './contract.ts';
import { meterInflation } from './inflation.ts';
import { stopping } from './requests.ts';
import { GrpcService } from './service.ts';
import { addStandardServices, isHealthPath } from './standard-services.ts';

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
export async function listenGrpc(options: ListenerOptions): Promise<GrpcListener> {
  const { settings, clock, logger, doorman } = options;
  const maxRequestBytes = settings['socket.request.max.bytes'];
  const service = options.gatekeeper.then(
    (gatekeeper) => new GrpcService(gatekeeper, clock, logger),
    () => undefined,
  );
  let openCalls = 0;
  let onIdle: (() => void) | undefined;

  const identify = async ({ visitor, authorization, letIn }: Arrival): Promise<Result<Caller>> => {
    const caller = await doorman.identify(visitor, authorization).catch(() => stopping);
    if (caller.ok) letIn();
    return caller;
  };
  const serve = async (method: MethodName, call: BoundCall, arrival: Arrival) => {
    const caller = await identify(arrival);
    if (!caller.ok) return call.end(caller);
    const ready = await service;
    if (!ready) return call.end(stopping);
    openCalls++;
    if (method === 'ProduceStream') arrival.shareWindow();
    call.start(
      (started) => ready.accept(method, started, caller.value),
      () => --openCalls === 0 && onIdle?.(),
    );
  };
  const intercept: ServerInterceptor = ({ path }, call) => {
    const arrival = sockets.arrival();
    const method = methodAt.get(path);
    if (arrival.isCompressed) meterInflation(call, arrival, maxRequestBytes);
    return new ServerInterceptingCall(call, {
      start(passOn) {
        // By never passing the start on, this takes the call over from the registered handler.
        if (method) {
          const bound = new BoundCall(call, maxRequestBytes, arrival.openOutlet());
          return void serve(method, bound, arrival);
        }
        const isProbe = isHealthPath(path) && !arrival.isCompressed;
        if (isProbe && !doorman.isOpen && !arrival.visitor.refusal) {
          arrival.tolerate();
          return passOn();
        }
        void identify(arrival).then((caller) =>
          caller.ok ? passOn() : call.sendStatus(statusOf(caller)),
        );
      },
    });
  };

  const server = new Server({
    'grpc.max_receive_message_length': maxRequestBytes,
    'grpc.enable_channelz': 0,
    interceptors: [intercept],
  });
  for (const path of methodAt.keys()) server.register(path, () => {}, unchanged, unchanged, 'bidi');
  const setServing = addStandardServices(server);
  const sockets = await serveOnSocket(server, options, doorman.isOpen);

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
