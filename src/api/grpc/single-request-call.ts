import type { Failure } from '../../model/errors.ts';
import { invalid, stopping } from './requests.ts';
import type { ServedCall, ServerCall } from './server-call.ts';

/** Takes a response, and resolves when there is room for the next. False if the call is over. */
export type Emit = (response: Buffer) => Promise<boolean>;

/** Resolves to how the call ends, and never rejects. `over` resolves if nobody waits for that any more. */
export type Serve = (
  request: Buffer,
  emit: Emit,
  over: Promise<void>,
) => Promise<Failure | undefined>;

/** A call with one request, and one response or a stream of them. */
export class SingleRequestCall implements ServedCall {
  readonly #call: ServerCall;
  readonly #serve: Serve;
  readonly #endless: boolean;
  #started = false;
  #over = false;
  #onRoom: (() => void) | undefined;
  #onOver: (() => void) | undefined;

  /** An `endless` call only reads, and may wait for long, so a stopping node cuts it short. */
  constructor(call: ServerCall, serve: Serve, endless: boolean) {
    this.#call = call;
    this.#serve = serve;
    this.#endless = endless;
  }

  message(message: Buffer): void {
    if (this.#started || this.#over) return;
    this.#started = true;
    const over = new Promise<void>((resolve) => (this.#onOver = resolve));
    void this.#serve(message, this.#emit, over).then((failure) => this.#end(failure));
  }

  inputEnded(refusal?: Failure): void {
    if (!this.#started) this.#end(refusal ?? invalid('The call has no request.'));
  }

  drained(): void {
    this.#onRoom?.();
  }

  cancelled(): void {
    this.#over = true;
    this.#onRoom?.();
    this.#onOver?.();
  }

  stop(): void {
    if (this.#endless || !this.#started) this.#end(stopping);
  }

  readonly #emit: Emit = async (response) => {
    if (!this.#over && !this.#call.send(response)) {
      await new Promise<void>((resolve) => (this.#onRoom = resolve));
    }
    return !this.#over;
  };

  #end(failure: Failure | undefined): void {
    if (this.#over) return;
    this.cancelled();
    this.#call.end(failure);
  }
}
