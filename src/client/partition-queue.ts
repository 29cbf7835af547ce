import { failure, type Failure, type KeelsonError, type Result } from '../model/errors.ts';
import { encodeBatch, type Compression, type NewRecord } from '../model/records.ts';
import type { Random } from '../platform/ports.ts';
import { Attempts } from './attempts.ts';
import { NO_OFFSET } from './inputs.ts';
import type { SendCallback } from './producer-options.ts';

/** What became of some records, which were written side by side or not at all. */
export interface BatchOutcome {
  readonly topic: string;
  /** -1 for a record that was refused before it had one. */
  readonly partition: number;
  /** A producer numbers its records from 0, in the order in which it was given them. */
  readonly recordNumbers: readonly number[];
  /** Of the first. -1 if there is an error, or with `acks: 'none'`. */
  readonly offset: number;
  readonly error: KeelsonError | undefined;
}

export interface Batch {
  readonly queue: PartitionQueue;
  readonly createdMs: number;
  readonly recordNumbers: number[];
  /** By the record's place in the batch, for those that have one. */
  readonly listeners: SendCallback[];
  readonly onSettled: (() => void)[];
  readonly attempts: Attempts;
  /** Until it is sealed. */
  records: NewRecord[];
  /** The most that the records take, uncompressed. */
  bytes: number;
  /** Once it is sealed. Every attempt sends these same bytes. */
  data: Buffer | undefined;
  state: 'unsent' | 'inFlight' | 'toRetry';
  /** Whether every earlier batch had been acknowledged when it was last sent. */
  sentFirst: boolean;
  outcome: BatchOutcome | undefined;
}

export interface Identity {
  readonly id: number;
  readonly epoch: number;
  /** The transaction that it writes in, if any. */
  readonly transaction?: string;
}

interface QueueRules {
  /** Undefined if the producer is not idempotent. */
  readonly identity: Identity | undefined;
  readonly compression: Compression;
  readonly deliveryTimeoutMs: number;
  readonly random: Random;
}

/** A partition remembers this many of a producer's batches, and so knows their retries. */
const MAX_IN_FLIGHT = 5;

/**
 * A partition that may have forgotten the producer takes any sequence number, so a second batch could
 * land although the first was refused. Batches are pipelined only this soon after an acknowledgement.
 */
const KNOWN_FOR_MS = 1000;

const SEQUENCE_RANGE = 2 ** 31;

/** One partition's unsettled batches, oldest first, and the rules for sending them in order. */
export class PartitionQueue {
  readonly topic: string;
  readonly partition: number;
  readonly batches: Batch[] = [];
  /** Where the batches in flight went. Only one stream keeps their order. */
  address: string | undefined;
  /** After a failure, nothing is sent until what is in flight has come back, and this time has come. */
  retryAtMs: number | undefined;
  readonly #rules: QueueRules;
  #inFlight = 0;
  #nextSequence = 0;
  #acknowledgedAtMs = -Infinity;
  #gap: Failure | undefined;

  constructor(topic: string, partition: number, rules: QueueRules) {
    this.topic = topic;
    this.partition = partition;
    this.#rules = rules;
  }

  get transaction(): string | undefined {
    return this.#rules.identity?.transaction;
  }

  /** The batch that still takes records, if there is one. */
  get open(): Batch | undefined {
    const last = this.batches[this.batches.length - 1];
    return last?.data || last?.outcome ? undefined : last;
  }

  begin(nowMs: number): Batch {
    const batch: Batch = {
      queue: this,
      createdMs: nowMs,
      recordNumbers: [],
      listeners: [],
      onSettled: [],
      attempts: new Attempts(this.#rules.identity ? 'idempotent' : 'writes'),
      records: [],
      bytes: 0,
      data: undefined,
      state: 'unsent',
      sentFirst: false,
      outcome: undefined,
    };
    this.batches.push(batch);
    return batch;
  }

  seal(): void {
    const batch = this.open;
    if (!batch) return;
    const { identity, compression } = this.#rules;
    const producer = identity && { ...identity, baseSequence: this.#nextSequence };
    const transactional = this.transaction !== undefined;
    batch.data = encodeBatch(batch.records, { compression, producer, transactional });
    this.#nextSequence = (this.#nextSequence + batch.records.length) % SEQUENCE_RANGE;
    batch.records = [];
  }

  /** The batch that may be sent now. It may still be open. */
  next(nowMs: number): Batch | undefined {
    if (this.retryAtMs !== undefined) {
      if (this.#inFlight > 0 || nowMs < this.retryAtMs) return undefined;
      this.retryAtMs = undefined;
    }
    const pipelined = this.#rules.identity && nowMs - this.#acknowledgedAtMs < KNOWN_FOR_MS;
    const window = Math.min(this.batches.length, pipelined ? MAX_IN_FLIGHT : 1);
    for (let index = 0; index < window; index++) {
      const batch = this.batches[index]!;
      if (batch.state !== 'inFlight' && !batch.outcome) return batch;
    }
    return undefined;
  }

  sent(batch: Batch, address: string): void {
    if (!batch.data) this.seal();
    batch.state = 'inFlight';
    batch.sentFirst = batch === this.batches[0];
    this.address = address;
    this.#inFlight++;
  }

  answered(batch: Batch, result: Result<number>, nowMs: number): void {
    if (--this.#inFlight === 0) this.address = undefined;
    batch.state = 'toRetry';
    if (result.ok) {
      this.#acknowledgedAtMs = nowMs;
      return this.#conclude(batch, result.value, undefined);
    }
    const retriable = batch.attempts.allowRetryAfter(result);
    // A batch that followed another may have been refused only because that one was.
    const worthRetrying = retriable || !batch.sentFirst;
    const late =
      batch === this.batches[0] && nowMs - batch.createdMs >= this.#rules.deliveryTimeoutMs;
    if (this.#gap) this.#fail(batch, this.#gap);
    else if (!worthRetrying || late) this.#giveUp(batch, result);
    else this.retryAtMs ??= nowMs + batch.attempts.backoffMs(this.#rules.random);
  }

  /** Fails the batches that are in one of these states. */
  abandon(reason: Failure, ...states: Batch['state'][]): void {
    for (const batch of this.batches) {
      if (!batch.outcome && states.includes(batch.state)) this.#fail(batch, reason);
    }
  }

  /** The oldest batch, once it has its outcome. */
  takeSettled(): Batch | undefined {
    return this.batches[0]?.outcome && this.batches.shift();
  }

  #giveUp(batch: Batch, cause: Failure): void {
    this.#fail(batch, cause);
    this.#gap = behindFailure(cause);
    this.abandon(this.#gap, 'unsent', 'toRetry');
  }

  #fail(batch: Batch, reason: Failure): void {
    this.#conclude(batch, NO_OFFSET, batch.attempts.error(reason));
  }

  #conclude(batch: Batch, offset: number, error: KeelsonError | undefined): void {
    batch.outcome = {
      topic: this.topic,
      partition: this.partition,
      recordNumbers: batch.recordNumbers,
      offset,
      error,
    };
  }
}

export const behindFailure = ({ code, message }: Pick<Failure, 'code' | 'message'>): Failure =>
  failure(code, `Given up because an earlier record failed: ${message}`);
