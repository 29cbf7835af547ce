import { appendTimeOf, codecIdOf, BATCH_HEADER_BYTES } from '../model/batch-header.ts';
import { checkBatch, checkCopy } from '../model/batch-validation.ts';
import { failure, success, type Failure, type Reply } from '../model/errors.ts';
import type { Appended, AppendRequest } from '../model/operations.ts';
import type { TopicSettings } from '../model/settings.ts';
import type { Clock } from '../platform/ports.ts';
import type { PartitionServer } from './local-partitions.ts';

export interface Arrival {
  readonly request: AppendRequest;
  readonly settings: TopicSettings;
  readonly deadlineMs: number;
  readonly server: PartitionServer;
  readonly reply: Reply<Appended>;
}

/** How long one turn of the loop may spend inflating batches. A tiny one can take 100 ms. */
const INFLATING_MS_PER_TURN = 20;

const stopping = failure('UNAVAILABLE', 'This node is stopping.');
const waitedTooLong = failure('TIMED_OUT', 'The node was too busy to check the batch in time.');

/** Checks clients' batches in the order of arrival, and bounds the memory and the time that they take. */
export class Intake {
  readonly #clock: Clock;
  readonly #maxPendingBytes: number;
  #waiting: Arrival[] = [];
  #pendingBytes = 0;
  #inflatingMs: number | undefined;
  #isClosed = false;

  constructor(clock: Clock, maxPendingBytes: number) {
    this.#clock = clock;
    this.#maxPendingBytes = maxPendingBytes;
  }

  get pendingBytes(): number {
    return this.#pendingBytes;
  }

  take(arrival: Arrival): void {
    if (this.#isClosed) return arrival.reply(stopping);
    if (this.#pendingBytes >= this.#maxPendingBytes) {
      const message = `This node already holds ${this.#maxPendingBytes} bytes of unanswered writes.`;
      return arrival.reply(failure('OVERLOADED', message));
    }
    this.#pendingBytes += arrival.request.batch.length;
    if (this.#waiting.length > 0 || this.#isTurnSpent) this.#waiting.push(arrival);
    else this.#pass(arrival, this.#check(arrival));
  }

  close(): void {
    this.#isClosed = true;
  }

  get #isTurnSpent(): boolean {
    return (this.#inflatingMs ?? 0) >= INFLATING_MS_PER_TURN;
  }

  #check(arrival: Arrival): Failure | undefined {
    const { batch } = arrival.request;
    if (batch.length < BATCH_HEADER_BYTES || codecIdOf(batch) === 0) return this.#validate(arrival);
    if (this.#inflatingMs === undefined) this.#clock.defer(this.#nextTurn);
    const fromMs = this.#clock.monotonicMs();
    const refusal = this.#validate(arrival);
    this.#inflatingMs = (this.#inflatingMs ?? 0) + this.#clock.monotonicMs() - fromMs;
    return refusal;
  }

  #validate({ request, settings }: Arrival): Failure | undefined {
    if (request.isCopy) return checkCopy(request.batch, request.expectedOffset);
    return checkBatch(request.batch, settings, this.#clock.now());
  }

  #pass({ request, deadlineMs, server, reply }: Arrival, refusal: Failure | undefined): void {
    const settle: Reply<Appended> = (result) => {
      this.#pendingBytes -= request.batch.length;
      const appendTimeMs = result.ok ? appendTimeOf(request.batch) : undefined;
      reply(
        result.ok && appendTimeMs !== undefined
          ? success({ ...result.value, appendTimeMs })
          : result,
      );
    };
    if (refusal) settle(refusal);
    else server.append(request, deadlineMs, settle);
  }

  readonly #nextTurn = (): void => {
    this.#inflatingMs = undefined;
    const nowMs = this.#clock.monotonicMs();
    const arrivals = this.#waiting;
    const left: Arrival[] = [];
    // It grows meanwhile if an answer leads to another write, which so keeps its place in the order.
    for (const arrival of arrivals) {
      if (this.#isClosed) this.#pass(arrival, stopping);
      else if (arrival.deadlineMs <= nowMs) this.#pass(arrival, waitedTooLong);
      else if (this.#isTurnSpent) left.push(arrival);
      else this.#pass(arrival, this.#check(arrival));
    }
    this.#waiting = left;
  };
}
