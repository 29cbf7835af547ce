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

/** About what the objects take that wait with a write, which for a small batch is most of its cost. */
const WRITE_OVERHEAD_BYTES = 1024;

/** More would add nothing to a group commit, and starting them all would make one turn too long. */
const CROWDED_COUNT = 2048;
const CROWDED_SHARE = 1 / 4;

const stopping = failure('UNAVAILABLE', 'This node is stopping.');
const waitedTooLong = failure('TIMED_OUT', 'The node was too busy to check the batch in time.');

/** Checks clients' batches in the order of arrival, and bounds the memory and the time that they take. */
export class Intake {
  readonly #clock: Clock;
  readonly #maxPendingBytes: number;
  #waiting: Arrival[] = [];
  #pendingBytes = 0;
  #pendingCount = 0;
  /** Set while the next turn is planned, which starts it afresh. */
  #spent: { inflatingMs: number; crowdedCount: number } | undefined;
  #isClosed = false;

  constructor(clock: Clock, maxPendingBytes: number) {
    this.#clock = clock;
    this.#maxPendingBytes = maxPendingBytes;
  }

  get pendingBytes(): number {
    return this.#pendingBytes;
  }

  get isCrowded(): boolean {
    return (
      this.#pendingCount >= CROWDED_COUNT ||
      this.#pendingBytes >= CROWDED_SHARE * this.#maxPendingBytes
    );
  }

  take(arrival: Arrival): void {
    if (this.#isClosed) return arrival.reply(stopping);
    if (this.#pendingBytes + this.#pendingCount * WRITE_OVERHEAD_BYTES >= this.#maxPendingBytes) {
      const message = `This node already holds ${this.#maxPendingBytes} bytes of unanswered writes.`;
      return arrival.reply(failure('OVERLOADED', message));
    }
    this.#pendingBytes += arrival.request.batch.length;
    this.#pendingCount++;
    if (this.#waiting.length > 0 || this.#isTurnSpent) this.#waiting.push(arrival);
    else this.#pass(arrival, this.#check(arrival));
  }

  close(): void {
    this.#isClosed = true;
  }

  get #isTurnSpent(): boolean {
    const spent = this.#spent;
    if (!spent) return false;
    return spent.inflatingMs >= INFLATING_MS_PER_TURN || spent.crowdedCount >= CROWDED_COUNT;
  }

  #thisTurn() {
    if (!this.#spent) this.#clock.defer(this.#nextTurn);
    return (this.#spent ??= { inflatingMs: 0, crowdedCount: 0 });
  }

  #check(arrival: Arrival): Failure | undefined {
    const { batch } = arrival.request;
    // One request may bring a hundred thousand batches.
    if (this.#pendingCount > CROWDED_COUNT) this.#thisTurn().crowdedCount++;
    if (batch.length < BATCH_HEADER_BYTES || codecIdOf(batch) === 0) return this.#validate(arrival);
    const fromMs = this.#clock.monotonicMs();
    const refusal = this.#validate(arrival);
    this.#thisTurn().inflatingMs += this.#clock.monotonicMs() - fromMs;
    return refusal;
  }

  #validate({ request, settings }: Arrival): Failure | undefined {
    if (request.isCopy) return checkCopy(request.batch, request.expectedOffset);
    return checkBatch(request.batch, settings, this.#clock.now());
  }

  #pass({ request, deadlineMs, server, reply }: Arrival, refusal: Failure | undefined): void {
    const settle: Reply<Appended> = (result) => {
      this.#pendingBytes -= request.batch.length;
      this.#pendingCount--;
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
    this.#spent = undefined;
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
