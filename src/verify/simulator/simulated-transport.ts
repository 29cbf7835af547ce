/** gRPC calls over the simulated network: each call is a stream, and each frame one message on it. */
import type { MethodName } from '../../api/grpc/contract.ts';
import type { CallHandler, ServerCall } from '../../api/grpc/server-call.ts';
import type { Call, CallListener, Transport } from '../../client/transport.ts';
import type { Caller } from '../../model/access.ts';
import { failure, type Failure } from '../../model/errors.ts';
import type { PeerNetwork } from '../../platform/ports.ts';
import type { SimulatedClock } from './scheduler.ts';
import type { SeededRandom } from './seeded-random.ts';

type Control =
  | { readonly kind: 'connected' | 'inputEnded' }
  | {
      readonly kind: 'start';
      readonly method: MethodName;
      readonly timeoutMs?: number | undefined;
      caller?: Caller | undefined;
    }
  | { readonly kind: 'status'; readonly failure?: Failure | undefined };

/** A frame is a message after this byte, or else JSON. Most are one of three, which their lengths tell apart. */
const DATA = Buffer.of(0);
const toFrame = (control: Control) => Buffer.from(JSON.stringify(control));
const CONNECTED = toFrame({ kind: 'connected' });
const INPUT_ENDED = toFrame({ kind: 'inputEnded' });
const SUCCEEDED = toFrame({ kind: 'status' });
const common = new Map<number, Control>([
  [CONNECTED.length, { kind: 'connected' }],
  [INPUT_ENDED.length, { kind: 'inputEnded' }],
  [SUCCEEDED.length, { kind: 'status' }],
]);

export const fromFrame = (frame: Buffer): Buffer | Control =>
  frame[0] === DATA[0]
    ? frame.subarray(1)
    : (common.get(frame.length) ?? (JSON.parse(frame.toString()) as Control));

const ignore = () => {};

export function serveCalls(
  network: PeerNetwork,
  accept: (method: MethodName, call: ServerCall, caller?: Caller) => CallHandler,
): void {
  network.accept((stream) => {
    let handler: CallHandler | undefined;
    const serverCall = (timeoutMs = Infinity): ServerCall => ({
      timeoutMs,
      send(message) {
        stream.send(DATA, message);
        return true;
      },
      end(refusal) {
        stream.send(refusal ? toFrame({ kind: 'status', failure: refusal }) : SUCCEEDED);
        stream.close();
      },
      pause: ignore,
      resume: ignore,
    });
    stream.send(CONNECTED);
    return {
      message(frame) {
        const content = fromFrame(frame);
        if (Buffer.isBuffer(content)) handler?.message(content);
        else if (content.kind !== 'start') handler?.inputEnded();
        else handler = accept(content.method, serverCall(content.timeoutMs), content.caller);
      },
      closed: () => handler?.cancelled(),
    };
  });
}

export class SimulatedTransport implements Transport {
  /** How likely each request or reply is to be lost, and the rest of its call with it. */
  lossChance = 0;
  onLoss: (what: 'request' | 'reply') => void = ignore;
  /** Whom the nodes take it for. The simulator has no listeners to find that out. */
  caller: Caller | undefined;
  readonly #network: PeerNetwork;
  readonly #clock: SimulatedClock;
  readonly #random: SeededRandom;

  constructor(network: PeerNetwork, clock: SimulatedClock, random: SeededRandom) {
    this.#network = network;
    this.#clock = clock;
    this.#random = random;
  }

  call(address: string, method: MethodName, listener: CallListener, timeoutMs?: number): Call {
    /** Undefined once connected. */
    let unsent: Buffer[] | undefined = [
      toFrame({ kind: 'start', method, timeoutMs, caller: this.caller }),
    ];
    let over = false;
    const finish = (outcome?: Failure) => {
      stream.close();
      if (over) return;
      over = true;
      listener.closed(outcome);
    };
    const broken = () =>
      finish(
        unsent
          ? failure('UNAVAILABLE', `No connection to ${address}.`, 'failed')
          : failure('UNAVAILABLE', `The connection to ${address} broke.`, 'unknown'),
      );
    const loses = (what: 'request' | 'reply') => {
      if (!this.#random.chance(this.lossChance)) return false;
      this.onLoss(what);
      stream.close();
      if (this.#random.chance(0.8)) this.#clock.after(0, broken);
      return true;
    };
    const transmit = (frame: Buffer) => {
      if (unsent) unsent.push(frame);
      else if (frame[0] !== DATA[0] || !loses('request')) stream.send(frame);
    };
    const stream = this.#network.dial(address, {
      message(frame) {
        const content = fromFrame(frame);
        if (Buffer.isBuffer(content)) {
          if (!loses('reply')) listener.message(content);
        } else if (content.kind === 'status') finish(content.failure);
        else {
          const frames = unsent ?? [];
          unsent = undefined;
          for (const queued of frames) transmit(queued);
        }
      },
      closed: broken,
    });
    return {
      send: (message) => transmit(Buffer.concat([DATA, message])),
      end: () => transmit(INPUT_ENDED),
      pause: ignore,
      resume: ignore,
      cancel() {
        over = true;
        stream.close();
      },
    };
  }

  /** Each call has its own stream, so none is left once the client has cancelled its calls. */
  close(): void {}
}
