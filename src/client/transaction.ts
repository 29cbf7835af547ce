import { KeelsonError } from '../model/errors.ts';
import type { Bytes } from './inputs.ts';
import type { ProducerRecord } from './producer-options.ts';
import type { RecordPreparer } from './record-preparer.ts';
import type { TransactionWrites } from './transaction-writes.ts';

/** Takes the records of one transaction. If any is refused, the transaction can only abort. */
export class Transaction<Key = Bytes, Value = Bytes> {
  readonly #preparer: RecordPreparer<Key, Value>;
  readonly #writes: TransactionWrites;

  constructor(preparer: RecordPreparer<Key, Value>, writes: TransactionWrites) {
    this.#preparer = preparer;
    this.#writes = writes;
  }

  /** Resolves when there is room for more. The commit is the only acknowledgement. */
  send(record: ProducerRecord<Key, Value>): Promise<void> {
    this.#checkOpen();
    const taken = new Promise<void>((resolve) =>
      resolve(this.write(record) ? undefined : this.ready()),
    );
    // The transaction fails with the same error, so nothing is lost if this is not awaited.
    taken.catch(() => {});
    return taken;
  }

  /** The same at no cost of a promise. After false, wait for `ready`. */
  write(record: ProducerRecord<Key, Value>): boolean {
    this.#checkOpen();
    try {
      return this.#writes.add(this.#preparer.prepare(record));
    } catch (error) {
      this.#writes.fail(error as KeelsonError);
      throw error;
    }
  }

  ready(): Promise<void> {
    return this.#writes.ready();
  }

  /** Resolves once the records so far are in their partitions, where they wait for the commit. */
  async flush(): Promise<void> {
    this.#checkOpen();
    await this.#writes.flush();
  }

  #checkOpen(): void {
    if (!this.#writes.isEnded) return;
    const message = 'The transaction has ended. Await all of its work inside its function.';
    throw new KeelsonError('INVALID_TRANSACTION_STATE', message);
  }
}
