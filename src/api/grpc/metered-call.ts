import { failure, type Failure } from '../../model/errors.ts';
import { waitWithin, type ServiceContext } from './requests.ts';
import type { ServedCall, ServerCall } from './server-call.ts';

/** So that a quota that is raised soon ends the wait. */
const RECHECK_MS = 1000;
/** A request that has waited starts only with this much time left. */
const MIN_WORK_MS = 250;
/** A unary call has sent all before it can be held back, and a caller may open thousands. */
const MAX_WAITING_BYTES = 32 * 1024 * 1024;

/** What the calls of one listener hold while they wait. */
export interface Waiting {
  bytes: number;
}

/**
 * A call that brings records. While its caller is past `producer_byte_rate`, the next request waits
 * and no further one is read, so HTTP/2 holds the caller back.
 */
export class MeteredCall implements ServedCall {
  readonly #call: ServerCall;
  readonly #context: ServiceContext;
  readonly #waiting: Waiting;
  readonly #served: ServedCall;
  readonly #deadlineMs: number;
  readonly #held: Buffer[] = [];
  #ending: { refusal: Failure | undefined } | undefined;
  #timer: unknown;
  #isPausedWithin = false;

  constructor(
    call: ServerCall,
    context: ServiceContext,
    waiting: Waiting,
    serve: (call: ServerCall) => ServedCall,
  ) {
    const { clock } = context;
    const deadlineMs = (this.#deadlineMs = clock.monotonicMs() + call.timeoutMs);
    this.#call = call;
    this.#context = context;
    this.#waiting = waiting;
    this.#served = serve({
      get timeoutMs() {
        return deadlineMs - clock.monotonicMs();
      },
      send: (message) => call.send(message),
      end: (reason) => {
        this.#drop();
        call.end(reason);
      },
      pause: () => {
        this.#isPausedWithin = true;
        call.pause();
      },
      resume: () => {
        this.#isPausedWithin = false;
        if (this.#held.length === 0) call.resume();
      },
    });
  }

  message(message: Buffer): void {
    if (this.#ending) return;
    if (this.#held.length === 0 && !this.#context.operations.access.isMetered) {
      return this.#served.message(message);
    }
    this.#waiting.bytes += message.length;
    if (this.#held.push(message) === 1) this.#advance();
  }

  inputEnded(refusal?: Failure): void {
    if (this.#ending) return;
    this.#ending = { refusal };
    if (this.#held.length === 0) this.#served.inputEnded(refusal);
  }

  drained(): void {
    this.#served.drained();
  }

  cancelled(): void {
    this.#drop();
    this.#served.cancelled();
  }

  stop(): void {
    this.#drop();
    this.#served.stop();
  }

  #advance(): void {
    const { charge } = this.#context;
    while (this.#held.length > 0) {
      const waitMs = charge('producer_byte_rate', 0);
      if (waitMs > 0) return this.#wait(waitMs);
      const message = this.#held.shift()!;
      this.#waiting.bytes -= message.length;
      charge('producer_byte_rate', message.length);
      this.#served.message(message);
    }
    if (this.#timer === undefined) return;
    this.#timer = undefined;
    if (this.#ending) this.#served.inputEnded(this.#ending.refusal);
    else if (!this.#isPausedWithin) this.#call.resume();
  }

  /** A request whose deadline passed here would leave its caller in doubt, so it is refused first. */
  #wait(waitMs: number): void {
    const { clock } = this.#context;
    const leftMs = this.#deadlineMs - clock.monotonicMs();
    const patienceMs = leftMs === Infinity ? Infinity : waitWithin(leftMs) - MIN_WORK_MS;
    if (patienceMs > 0 && this.#waiting.bytes <= MAX_WAITING_BYTES) {
      this.#call.pause();
      const delayMs = Math.min(waitMs, patienceMs, RECHECK_MS);
      this.#timer = clock.setTimeout(() => this.#advance(), delayMs);
      return;
    }
    const message = `The caller's producer_byte_rate allows nothing more for ${waitMs} ms.`;
    this.#drop();
    this.#served.inputEnded(failure('QUOTA_EXCEEDED', message));
  }

  #drop(): void {
    this.#ending ??= { refusal: undefined };
    for (const { length } of this.#held.splice(0)) this.#waiting.bytes -= length;
    this.#context.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
