import { encode, HEARTBEAT_MS, type Received, type Sent } from '../api/grpc/contract.ts';
import type { Failure, Result } from '../model/errors.ts';
import { decodeResponse, silence, type ClientPorts } from './nodes.ts';
import type { Call } from './transport.ts';

/** A node that misses its heartbeat by this much is frozen, or cut off from the leader. */
export const MAX_SILENCE_MS = 2.5 * HEARTBEAT_MS;

/** How many responses are held for a slow consumer before the node is asked to wait. */
const MAX_HELD_RESPONSES = 2;

/** One `Read` call, whose responses are taken one at a time. */
export class ReadCall {
  readonly #ports: ClientPorts;
  readonly #address: string;
  readonly #call: Call;
  readonly #held: Buffer[] = [];
  #paused = false;
  #ended: { reason: Failure | undefined } | undefined;
  #wake: (() => void) | undefined;

  constructor(ports: ClientPorts, address: string, request: Sent<'Read', 'request'>) {
    this.#ports = ports;
    this.#address = address;
    this.#call = ports.transport.call(address, 'Read', {
      message: (message) => {
        if (this.#held.push(message) >= MAX_HELD_RESPONSES) this.#setPaused(true);
        this.#wake?.();
      },
      closed: (reason) => this.#end(reason),
    });
    this.#call.send(encode('Read', 'request', request));
    this.#call.end();
  }

  /** Undefined once the call has ended without a failure. */
  async next(timeoutMs: number): Promise<Result<Received<'Read', 'response'>> | undefined> {
    if (this.#held.length === 0 && !this.#ended) {
      const { clock } = this.#ports;
      const waitMs = Math.min(timeoutMs, MAX_SILENCE_MS);
      const timer = clock.setTimeout(() => this.cancel(silence(this.#address, waitMs)), waitMs);
      await new Promise<void>((resolve) => (this.#wake = resolve));
      clock.clearTimeout(timer);
    }
    const message = this.#held.shift();
    if (!message) return this.#ended?.reason;
    if (this.#held.length < MAX_HELD_RESPONSES) this.#setPaused(false);
    return decodeResponse(this.#address, 'Read', message);
  }

  cancel(reason?: Failure): void {
    if (!this.#ended) this.#call.cancel();
    this.#held.length = 0;
    this.#end(reason);
  }

  #end(reason: Failure | undefined): void {
    this.#ended ??= { reason };
    this.#wake?.();
  }

  #setPaused(paused: boolean): void {
    if (paused === this.#paused || this.#ended) return;
    this.#paused = paused;
    if (paused) this.#call.pause();
    else this.#call.resume();
  }
}
