import { failure, KeelsonError, type Outcome } from '../model/errors.ts';
import { notify } from './callbacks.ts';
import { cancelled, onAbort, unlessAborted, type CallOptions } from './cancellation.ts';
import type { Bytes } from './inputs.ts';
import type { Nodes } from './nodes.ts';
import type { Identity } from './partition-queue.ts';
import {
  producerSettings,
  type ProducerOptions,
  type ProducerRecord,
  type RecordPosition,
  type SendCallback,
} from './producer-options.ts';
import { RecordPreparer, type PreparedRecord } from './record-preparer.ts';
import { SendBuffer } from './send-buffer.ts';
import type { Transaction } from './transaction.ts';
import { Transactor, type TransactionOptions } from './transactor.ts';

const MAX_EPOCH = 2 ** 15 - 1;

const producerClosed = failure('UNAVAILABLE', 'The producer is closed.');

async function newIdentity(nodes: Nodes): Promise<Identity> {
  return { id: (await nodes.request('OpenProducer', {}, 'reads')).producerId, epoch: 0 };
}

/**
 * Writes records in batches, and in order within each partition. Once a record that it took has
 * failed for good it sends nothing new until `resume`, so no gap goes unnoticed.
 */
export class Producer<Key = Bytes, Value = Bytes> implements AsyncDisposable {
  readonly #nodes: Nodes;
  readonly #preparer: RecordPreparer<Key, Value>;
  readonly #buffer: SendBuffer;
  readonly #transactor: Transactor | undefined;

  static async open<Key, Value>(
    nodes: Nodes,
    topic: string | undefined,
    options: ProducerOptions<Key, Value>,
  ): Promise<Producer<Key, Value>> {
    const settings = producerSettings(options);
    const buffer = new SendBuffer(nodes, settings);
    const preparer = new RecordPreparer(topic, options, nodes.ports.clock);
    try {
      // A mistyped topic must not fence the predecessor.
      if (topic !== undefined) await buffer.accumulatorOf(topic);
      if (settings.transactionalId !== undefined) {
        return new Producer(
          nodes,
          preparer,
          buffer,
          await Transactor.open(nodes, buffer, settings),
        );
      }
      if (settings.idempotent) buffer.restart(await newIdentity(nodes));
      return new Producer(nodes, preparer, buffer, undefined);
    } catch (error) {
      buffer.stop(producerClosed);
      throw error;
    }
  }

  private constructor(
    nodes: Nodes,
    preparer: RecordPreparer<Key, Value>,
    buffer: SendBuffer,
    transactor: Transactor | undefined,
  ) {
    this.#nodes = nodes;
    this.#preparer = preparer;
    this.#buffer = buffer;
    this.#transactor = transactor;
  }

  /** The first record to fail for good since the start, or since `resume`. */
  get failure(): KeelsonError | undefined {
    return this.#transactor ? undefined : this.#buffer.failure;
  }

  /**
   * Resolves once the record is acknowledged. If the buffer is full, it first waits for room, up to
   * `maxBlockMs`. With a callback, the promise may be ignored. Do not alter the record's bytes.
   */
  send(
    record: ProducerRecord<Key, Value>,
    extra?: SendCallback | CallOptions,
  ): Promise<RecordPosition> {
    const signal = typeof extra === 'function' ? undefined : extra?.signal;
    const sent = new Promise<RecordPosition>((resolve, reject) => {
      if (signal?.aborted) throw KeelsonError.from(cancelled);
      let withdraw: (() => void) | undefined;
      let isSettled = false;
      const listener: SendCallback = (error, position) => {
        isSettled = true;
        withdraw?.();
        if (error) reject(error);
        else resolve(position!);
      };
      this.#buffer.send(this.#prepare(record, listener), signal);
      // The buffer hears the signal first, and gives back a record that is still waiting for room.
      if (signal && !isSettled) {
        withdraw = onAbort(signal, () =>
          reject(KeelsonError.from({ ...cancelled, outcome: 'unknown' })),
        );
      }
    });
    if (typeof extra === 'function') {
      sent.then(
        (position) => notify(extra, undefined, position),
        (error: KeelsonError) => notify(extra, error),
      );
    }
    return sent;
  }

  /**
   * `send` for many records, at the cost of one promise. It is not atomic: it rejects once all have
   * their outcome, with the first error, which is `failed` only if none of them was written.
   */
  sendAll(
    records: readonly ProducerRecord<Key, Value>[],
    { signal }: CallOptions = {},
  ): Promise<void> {
    const sent = new Promise<void>((resolve, reject) => {
      if (signal?.aborted) throw KeelsonError.from(cancelled);
      let unsettled = records.length;
      let first: KeelsonError | undefined;
      let outcome: Outcome = 'failed';
      const listener: SendCallback = (error) => {
        first ??= error;
        if (error?.outcome !== 'failed') outcome = 'unknown';
        if (--unsettled > 0) return;
        if (first) reject(new KeelsonError(first.code, first.message, outcome, { cause: first }));
        else resolve();
      };
      const nowMs = this.#nodes.ports.clock.now();
      for (const prepared of records.map((record) => this.#prepare(record, listener, nowMs))) {
        this.#buffer.send(prepared);
      }
      if (records.length === 0) resolve();
    });
    return signal?.aborted ? sent : unlessAborted(sent, signal, 'unknown');
  }

  /**
   * Takes a record, at no cost of a promise; `onOutcome` and `flush` tell what became of it. Returns
   * false if the buffer is now full: wait for `ready` then. Do not alter the record's bytes. Throws,
   * and takes nothing, if the record is malformed or names a partition that does not exist.
   */
  write(record: ProducerRecord<Key, Value>): boolean {
    this.#buffer.write(this.#prepare(record));
    return this.#buffer.hasRoom;
  }

  /**
   * Commits all that `work` sends, with the offsets of what `consumer` has handed out, or none of it.
   * It resolves once that has committed. Any error means that it has aborted and the consumer is
   * rewound, except a `KeelsonError` with the outcome `unknown`, which ends producer and consumer.
   */
  async transaction<Result>(
    work: (transaction: Transaction<Key, Value>) => Result | Promise<Result>,
    options: TransactionOptions = {},
  ): Promise<Result> {
    if (this.#transactor) return this.#transactor.run(this.#preparer, work, options);
    throw new KeelsonError(
      'INVALID_REQUEST',
      'A transaction needs a producer with a transactionalId.',
    );
  }

  /** Resolves when the buffer has room. */
  ready({ signal }: CallOptions = {}): Promise<void> {
    return unlessAborted(this.#buffer.ready(), signal, 'failed');
  }

  /** Resolves when every record so far has its outcome. Rejects then with `failure`, if any. */
  async flush({ signal }: CallOptions = {}): Promise<void> {
    await unlessAborted(this.#buffer.drain(), signal, 'unknown');
    if (this.failure) throw this.failure;
  }

  /** Carries on after a failure. A record whose outcome is unknown will not land behind new ones. */
  async resume(): Promise<void> {
    const failed = this.failure;
    if (!failed) return;
    const old = this.#buffer.identity;
    // The new epoch fences the old one's stragglers, and lets sequence numbers start again.
    const identity =
      old?.epoch === MAX_EPOCH
        ? await newIdentity(this.#nodes)
        : old && { id: old.id, epoch: old.epoch + 1 };
    while (!this.#buffer.isEmpty) await this.#buffer.drain();
    if (this.failure === failed) this.#buffer.restart(identity);
  }

  /** Flushes, also what is sent meanwhile, and lets go of its streams. */
  async close({ signal }: CallOptions = {}): Promise<void> {
    try {
      await unlessAborted(Promise.resolve(this.#transactor?.idle), signal, 'unknown');
      do await this.flush({ signal });
      while (!this.#buffer.isEmpty);
    } finally {
      this.#buffer.stop(producerClosed);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #prepare(
    record: ProducerRecord<Key, Value>,
    listener?: SendCallback,
    nowMs?: number,
  ): PreparedRecord {
    if (!this.#transactor) return this.#preparer.prepare(record, listener, nowMs);
    const message = 'A producer with a transactionalId writes only through a transaction.';
    throw new KeelsonError('INVALID_TRANSACTION_STATE', message);
  }
}
