import type { keelson } from '#generated/api';
import { KeelsonError } from '../model/errors.ts';
import { encodeBatch } from '../model/records.ts';
import type { Accumulator } from './accumulator.ts';
import type { Identity } from './partition-queue.ts';
import type { ProducerSettings } from './producer-options.ts';
import type { PreparedRecord } from './record-preparer.ts';
import type { SendBuffer } from './send-buffer.ts';

/** Beyond this, it pays to send records while more are being made. */
const MAX_ONE_CALL_BYTES = 1024 * 1024;

/**
 * The records of one transaction. They are held for as long as they may fit in one `Transact` call.
 * After that the transaction is begun, and they stream through the producer's buffer.
 */
export class TransactionWrites {
  /** Set once its function has returned or thrown. */
  isEnded = false;
  readonly #buffer: SendBuffer;
  readonly #settings: ProducerSettings;
  readonly #begin: () => Promise<Identity>;
  readonly #held: PreparedRecord[] = [];
  #heldBytes = 0;
  /** The batches of the one call, in its order. */
  readonly #packed: { readonly partition: number; readonly members: PreparedRecord[] }[] = [];
  /** Never rejects. */
  #beginning: Promise<void> | undefined;
  #transaction: string | undefined;
  #failure: KeelsonError | undefined;

  constructor(buffer: SendBuffer, settings: ProducerSettings, begin: () => Promise<Identity>) {
    this.#buffer = buffer;
    this.#settings = settings;
    this.#begin = begin;
  }

  /** Returns whether there is room for more. Throws once anything has failed. */
  add(prepared: PreparedRecord): boolean {
    this.#check();
    if (this.#transaction !== undefined) {
      this.#buffer.write(prepared);
      return this.#buffer.hasRoom;
    }
    this.#held.push(prepared);
    this.#heldBytes += prepared.bytes;
    if (this.#heldBytes > Math.min(MAX_ONE_CALL_BYTES, this.#settings.bufferBytes))
      void this.#stream();
    return !this.#beginning;
  }

  async ready(): Promise<void> {
    await this.#beginning;
    await this.#buffer.ready();
    this.#check();
  }

  /** Resolves to the transaction's handle, once all of its records are acknowledged. */
  async flush(): Promise<string> {
    await this.#stream();
    await this.#buffer.drain();
    this.#check();
    return this.#transaction!;
  }

  /** All of its records as a batch for each partition. Undefined if they do not fit in one call. */
  async pack(): Promise<keelson.v1.Write.$Properties[] | undefined> {
    this.#check();
    if (this.#beginning) return undefined;
    const writes = [];
    for (const [topic, records] of groupBy(this.#held, ({ topic }) => topic)) {
      const write = this.#packTopic(await this.#buffer.accumulatorOf(topic), records);
      if (!write) return undefined;
      writes.push(write);
    }
    return writes;
  }

  fail(error: KeelsonError): void {
    this.#failure ??= error;
  }

  /** Sends nothing more. Resolves to the transaction's handle, if it was begun. */
  async abandon(reason: KeelsonError): Promise<string | undefined> {
    this.fail(reason);
    await this.#beginning;
    if (this.#transaction !== undefined) this.#buffer.fail(reason);
    return this.#transaction;
  }

  /** Tells the interceptors where the packed records are. */
  acknowledge(baseOffsets: readonly number[]): void {
    this.#packed.forEach(({ partition, members }, index) => {
      members.forEach(({ topic, listener }, delta) =>
        listener?.(undefined, { topic, partition, offset: baseOffsets[index]! + delta }),
      );
    });
  }

  /** Tells them that the records that were never streamed have failed. */
  reject(error: KeelsonError): void {
    for (const { listener } of this.#held) listener?.(error);
  }

  #check(): void {
    const { failure, stopped } = this.#buffer;
    const error =
      this.#failure ??
      (this.#transaction === undefined ? undefined : failure) ??
      (stopped && KeelsonError.from(stopped));
    // A write may have reached its partition, but no reader will see it.
    if (error) throw asFailed(error);
  }

  #packTopic(accumulator: Accumulator, records: PreparedRecord[]) {
    const { compression } = this.#settings;
    const keyless = accumulator.rotate();
    const byPartition = groupBy(
      records,
      (prepared) => accumulator.partitionOf(prepared) ?? keyless,
    );
    const batches = [];
    for (const [partition, members] of byPartition) {
      if (members.reduce((total, { bytes }) => total + bytes, 0) > accumulator.maxBatchBytes)
        return undefined;
      this.#packed.push({ partition, members });
      batches.push({
        partition,
        data: encodeBatch(
          members.map(({ record }) => record),
          { compression },
        ),
      });
    }
    const { name, id } = accumulator.routes.topic;
    accumulator.routes.refreshIfOld();
    return { topic: name, topicId: id, batches };
  }

  #stream(): Promise<void> {
    return (this.#beginning ??= this.#begin()
      .then((identity) => {
        this.#buffer.restart(identity);
        this.#transaction = identity.transaction;
        if (this.#failure) return;
        for (const prepared of this.#held.splice(0)) this.#buffer.write(prepared);
      })
      .catch((error: KeelsonError) => this.fail(error)));
  }
}

export const asFailed = (error: KeelsonError): KeelsonError =>
  error.outcome === 'failed'
    ? error
    : new KeelsonError(error.code, error.message, 'failed', { cause: error });

function groupBy<Key, Item>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
