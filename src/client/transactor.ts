import { KeelsonError } from '../model/errors.ts';
import { messageOf } from './callbacks.ts';
import { cancelled, onAbort, unlessAborted, type CallOptions } from './cancellation.ts';
import type { TransactionInput } from './commits.ts';
import { asInput, type Consumer } from './consumer.ts';
import type { Nodes, RequestOptions } from './nodes.ts';
import type { Identity } from './partition-queue.ts';
import type { ProducerSettings } from './producer-options.ts';
import type { RecordPreparer } from './record-preparer.ts';
import type { SendBuffer } from './send-buffer.ts';
import { asFailed, TransactionWrites } from './transaction-writes.ts';
import { Transaction } from './transaction.ts';

export interface TransactionOptions extends CallOptions {
  /** What it has handed out is committed with the transaction, or else handed out again. */
  readonly consumer?: Consumer<unknown, unknown> | undefined;
}

/** Runs a producer's transactions, one at a time, each to an outcome. */
export class Transactor {
  readonly #nodes: Nodes;
  readonly #buffer: SendBuffer;
  readonly #settings: ProducerSettings;
  readonly #producer: string;
  #coordinator: string | undefined;
  #nextSequence = 0;
  #running: Promise<unknown> | undefined;
  #halted: KeelsonError | undefined;

  static async open(
    nodes: Nodes,
    buffer: SendBuffer,
    settings: ProducerSettings,
  ): Promise<Transactor> {
    const { transactionalId, transactionTimeoutMs } = settings;
    // An attempt that was given up for being slow could arrive last, and fence the one that worked.
    const options = { isPatient: true };
    const { producer } = await nodes.request(
      'OpenTransactionalProducer',
      { transactionalId, transactionTimeoutMs },
      'idempotent',
      options,
    );
    const transactor = new Transactor(nodes, buffer, settings, producer);
    // Any node would forward, so there is no need to wait for this, or to keep it fresh.
    nodes.request('DescribeTransaction', { transactionalId }, 'reads').then(
      ({ coordinator }) => (transactor.#coordinator = nodes.addressOf(coordinator)),
      () => {},
    );
    return transactor;
  }

  private constructor(
    nodes: Nodes,
    buffer: SendBuffer,
    settings: ProducerSettings,
    producer: string,
  ) {
    this.#nodes = nodes;
    this.#buffer = buffer;
    this.#settings = settings;
    this.#producer = producer;
  }

  /** Resolves when the transaction under way, if any, has its outcome. */
  get idle(): Promise<unknown> | undefined {
    return this.#running;
  }

  async run<Key, Value, Result>(
    preparer: RecordPreparer<Key, Value>,
    work: (transaction: Transaction<Key, Value>) => Result | Promise<Result>,
    { consumer, signal }: TransactionOptions,
  ): Promise<Result> {
    const input = consumer?.[asInput]();
    if (this.#halted || this.#running) {
      input?.rewind();
      const message = 'A producer runs one transaction at a time, and this one has another open.';
      throw this.#halted ?? new KeelsonError('INVALID_TRANSACTION_STATE', message);
    }
    let done!: () => void;
    this.#running = new Promise<void>((resolve) => (done = resolve));
    const sequence = this.#nextSequence++;
    const writes = new TransactionWrites(this.#buffer, this.#settings, () =>
      this.#begin(sequence, signal),
    );
    const withdraw = onAbort(signal, () => writes.fail(KeelsonError.from(cancelled)));
    let isInDoubt = false;
    try {
      if (signal?.aborted) throw KeelsonError.from(cancelled);
      const result = await unlessAborted(
        (async () => work(new Transaction(preparer, writes)))(),
        signal,
        'failed',
      );
      writes.isEnded = true;
      const commit = await this.#prepareCommit(sequence, writes, input, signal);
      await commit().catch((error: KeelsonError) => {
        isInDoubt = error.outcome === 'unknown';
        throw error;
      });
      return result;
    } catch (error) {
      writes.isEnded = true;
      if (isInDoubt) this.#halt(error as KeelsonError, writes, input);
      else await this.#abort(error, writes, input);
      // What failed in the application's own work says nothing of the transaction.
      throw error instanceof KeelsonError && !isInDoubt ? asFailed(error) : error;
    } finally {
      withdraw();
      this.#running = undefined;
      done();
    }
  }

  async #begin(sequence: number, signal: AbortSignal | undefined): Promise<Identity> {
    const request = { producer: this.#producer, sequence };
    const begun = await this.#nodes.request('BeginTransaction', request, 'idempotent', {
      ...this.#toCoordinator(),
      signal,
    });
    return { id: begun.producerId, epoch: begun.producerEpoch, transaction: begun.transaction };
  }

  /** Resolves to the one step that can commit. No signal stops that, or its outcome would be unknown. */
  async #prepareCommit(
    sequence: number,
    writes: TransactionWrites,
    input: TransactionInput | undefined,
    signal: AbortSignal | undefined,
  ) {
    const nodes = this.#nodes;
    const packed = await writes.pack();
    const transaction = packed ? undefined : await unlessAborted(writes.flush(), signal, 'failed');
    if (signal?.aborted) throw KeelsonError.from(cancelled);
    const claim = input?.claim();
    return async () => {
      if (!packed) {
        await nodes.request(
          'CommitTransaction',
          { transaction, ...claim?.fields },
          'settles',
          this.#toCoordinator(),
        );
      } else if (packed.length > 0 || claim?.fields.offsets) {
        const request = { producer: this.#producer, sequence, writes: packed, ...claim?.fields };
        const { baseOffsets } = await nodes.request(
          'Transact',
          request,
          'settles',
          this.#toCoordinator(),
        );
        writes.acknowledge(baseOffsets);
      }
      claim?.committed();
    };
  }

  async #abort(cause: unknown, writes: TransactionWrites, input: TransactionInput | undefined) {
    const message = `The transaction was aborted: ${messageOf(cause)}`;
    const reason = new KeelsonError('TRANSACTION_ABORTED', message, 'failed', { cause });
    input?.rewind();
    const transaction = await writes.abandon(reason);
    if (transaction !== undefined) {
      // If this fails, the next transaction or the timeout aborts it. Nothing can commit it.
      await this.#nodes.request('AbortTransaction', { transaction }, 'idempotent').catch(() => {});
      await this.#buffer.drain();
    }
    if (cause instanceof KeelsonError) this.#buffer.forgetTopicsAfter(cause);
    writes.reject(reason);
  }

  #halt(cause: KeelsonError, writes: TransactionWrites, input: TransactionInput | undefined): void {
    const message = `A transaction’s outcome is unknown. Open a new producer with the same transactionalId, which settles it, and then a new consumer. ${cause.message}`;
    this.#halted = new KeelsonError('INVALID_TRANSACTION_STATE', message, 'failed', { cause });
    input?.halt(this.#halted);
    writes.reject(cause);
  }

  #toCoordinator(): RequestOptions {
    const deadlineMs = this.#nodes.ports.clock.monotonicMs() + this.#settings.deliveryTimeoutMs;
    return { prefer: this.#coordinator, deadlineMs };
  }
}
