import type { Failure } from '../../model/errors.ts';
import { encode, errorToWire } from './contract.ts';
import type { ProduceListener, ProduceResponse, ProduceRunner } from './produce.ts';
import { countdown, decodeRequest, stopping, type ServiceContext } from './requests.ts';
import type { ServedCall, ServerCall } from './server-call.ts';

/** Past either of these, the stream takes no further request until some have finished. */
const MAX_OPEN_REQUESTS = 1024;
const MAX_OPEN_BYTES = 16 * 1024 * 1024;

/** A request's place in the order of responses. */
interface Turn {
  response: ProduceResponse | undefined;
}

/** One `ProduceStream` call: requests start in order, run side by side, and are answered in order. */
export class ProduceStream implements ServedCall {
  readonly #call: ServerCall;
  readonly #runner: ProduceRunner;
  readonly #context: ServiceContext;
  readonly #leftMs: () => number;
  readonly #unstarted: Buffer[] = [];
  readonly #unanswered: Turn[] = [];
  #unsettledCount = 0;
  #unsettledBytes = 0;
  #findingTopic = false;
  #congested = false;
  #paused = false;
  #advancing = false;
  /** Set once no more requests are taken: how the stream will end. */
  #ending: { failure: Failure | undefined } | undefined;
  #over = false;

  constructor(call: ServerCall, runner: ProduceRunner, context: ServiceContext) {
    const { clock } = context;
    this.#context = context;
    this.#call = call;
    this.#runner = runner;
    this.#leftMs = call.timeoutMs === Infinity ? () => Infinity : countdown(clock, call.timeoutMs);
  }

  message(message: Buffer): void {
    if (this.#ending) return;
    this.#unstarted.push(message);
    this.#advance();
  }

  inputEnded(refusal?: Failure): void {
    this.#ending ??= { failure: refusal };
    this.#advance();
  }

  drained(): void {
    this.#congested = false;
    this.#advance();
  }

  cancelled(): void {
    this.#over = true;
  }

  /** All that started is answered first, so what the status leaves unanswered surely failed. */
  stop(): void {
    if (!this.#ending || this.#unstarted.length > 0) this.#ending = { failure: stopping };
    this.#unstarted.length = 0;
    this.#advance();
  }

  get #hasRoom(): boolean {
    return (
      !this.#findingTopic &&
      !this.#congested &&
      Math.max(this.#unsettledCount, this.#unanswered.length) < MAX_OPEN_REQUESTS &&
      this.#unsettledBytes < MAX_OPEN_BYTES
    );
  }

  /** What has already arrived starts all the same, so that it counts toward the node's limit. */
  get #wantsMore(): boolean {
    return this.#hasRoom && !(this.#unsettledCount > 0 && this.#context.operations.isCrowded);
  }

  #advance(): void {
    // A request may be answered from within its own start.
    if (this.#advancing || this.#over) return;
    this.#advancing = true;
    this.#sendReady();
    while (this.#unstarted.length > 0 && this.#hasRoom) {
      this.#start(this.#unstarted.shift()!);
      this.#sendReady();
    }
    this.#advancing = false;

    if (this.#ending && this.#unstarted.length + this.#unanswered.length === 0) {
      this.#over = true;
      this.#call.end(this.#ending.failure);
    } else if (this.#paused === this.#wantsMore) {
      this.#paused = !this.#paused;
      if (this.#paused) this.#call.pause();
      else this.#call.resume();
    }
  }

  #sendReady(): void {
    while (!this.#congested && this.#unanswered[0]?.response) {
      const { response } = this.#unanswered.shift()!;
      this.#congested = !this.#call.send(encode('ProduceStream', 'response', response!));
    }
  }

  #start(message: Buffer): void {
    const turn: Turn = { response: undefined };
    this.#unanswered.push(turn);
    const decoded = decodeRequest('ProduceStream', message);
    if (!decoded.ok) {
      // It cannot be counted, but must not look as if nothing failed.
      turn.response = { error: errorToWire(decoded), failedCount: 1 };
      return;
    }

    const request = decoded.value;
    this.#unsettledCount++;
    this.#unsettledBytes += message.length;
    const listener: ProduceListener = {
      refused: (refusal) => {
        const failedCount = Math.max(1, request.records.length + request.batches.length);
        turn.response = { error: errorToWire(refusal), failedCount };
      },
      answered: (response) => {
        turn.response = response;
        this.#advance();
      },
      settled: () => {
        this.#unsettledCount--;
        this.#unsettledBytes -= message.length;
        this.#advance();
      },
    };
    const finding = this.#runner.run(this.#context, request, this.#leftMs(), listener);
    if (!finding) return;
    this.#findingTopic = true;
    void finding.then(() => {
      this.#findingTopic = false;
      this.#advance();
    });
  }
}
