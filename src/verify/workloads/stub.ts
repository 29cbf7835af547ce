import {
  decode,
  encode,
  type MethodName,
  type Received,
  type Sent,
  type UnaryMethodName,
} from '../../api/grpc/contract.ts';
import type { Transport } from '../../client/transport.ts';
import { failure, KeelsonError, type Failure } from '../../model/errors.ts';
import { invariant } from '../../model/invariant.ts';
import type { Clock } from '../../platform/ports.ts';

/** What generated gRPC code offers in any language: one attempt, at one node, with a deadline. */
export class Stub {
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #address: string;
  readonly #timeoutMs: number;

  constructor(host: { transport: Transport; clock: Clock }, address: string, timeoutMs: number) {
    this.#transport = host.transport;
    this.#clock = host.clock;
    this.#address = address;
    this.#timeoutMs = timeoutMs;
  }

  async call<Name extends UnaryMethodName>(method: Name, request: Sent<Name, 'request'>) {
    const [response, ...more] = await this.collect(method, request);
    invariant(response && more.length === 0, 'a unary call has one response');
    return response;
  }

  /** A two-way stream, which has no deadline. `next` gives undefined if nothing comes in time. */
  open<Name extends MethodName>(method: Name) {
    const responses: Buffer[] = [];
    let ending: Failure | undefined;
    let wake = () => {};
    const call = this.#transport.call(this.#address, method, {
      message(message) {
        responses.push(message);
        wake();
      },
      closed(reason) {
        ending = reason ?? failure('UNAVAILABLE', 'The stream has ended.');
        wake();
      },
    });
    const next = async (timeoutMs: number): Promise<Received<Name, 'response'> | undefined> => {
      if (responses.length === 0 && !ending) {
        const timer = this.#clock.setTimeout(() => wake(), timeoutMs);
        await new Promise<void>((resolve) => (wake = resolve));
        this.#clock.clearTimeout(timer);
      }
      const response = responses.shift();
      if (!response && ending) throw KeelsonError.from(ending);
      return response && decode(method, 'response', response);
    };
    const send = (request: Sent<Name, 'request'>) => call.send(encode(method, 'request', request));
    return { send, next, end: () => call.end(), cancel: () => call.cancel() };
  }

  /** Every response of a call that ends by itself. */
  async collect<Name extends MethodName>(
    method: Name,
    request: Sent<Name, 'request'>,
  ): Promise<Received<Name, 'response'>[]> {
    const responses: Received<Name, 'response'>[] = [];
    await this.follow(method, request, (response) => responses.push(response));
    return responses;
  }

  /** Hands over each response as it comes, so those before a failure are not lost with it. */
  async follow<Name extends MethodName>(
    method: Name,
    request: Sent<Name, 'request'>,
    onResponse: (response: Received<Name, 'response'>) => void,
  ): Promise<void> {
    const refusal = await new Promise<Failure | undefined>((settle) => {
      const timer = this.#clock.setTimeout(() => {
        call.cancel();
        settle(failure('TIMED_OUT', `${this.#address} did not answer in time.`, 'unknown'));
      }, this.#timeoutMs);
      const listener = {
        message: (message: Buffer) => onResponse(decode(method, 'response', message)),
        closed: (reason?: Failure) => {
          this.#clock.clearTimeout(timer);
          settle(reason);
        },
      };
      // The node is given less time than the stub waits, so that its own verdict is heard too.
      const call = this.#transport.call(this.#address, method, listener, 0.9 * this.#timeoutMs);
      call.send(encode(method, 'request', request));
      call.end();
    });
    if (refusal) throw KeelsonError.from(refusal);
  }
}
