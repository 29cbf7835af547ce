import type { Client } from '../client/index.ts';
import { baseOffsetOf, endOffsetOf, recordCountOf } from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { copyOf, fillersBetween } from './copies.ts';

/** A topic on one cluster. The id keeps a namesake from being taken for it. */
export interface TopicEnd {
  readonly client: Client;
  readonly name: string;
  readonly id: string;
}

export interface CopyListener {
  copied(records: number, bytes: number): void;
  /** The source deleted these before they were copied. */
  missed(fromOffset: number, toOffset: number): void;
}

/** Reading waits for the write in flight once this much is ready for the next. */
const MAX_WAITING_BYTES = 1024 * 1024;
const MAX_WAITING_BATCHES = 1000;

/**
 * Copies one partition, offset for offset. Each write is conditional on where the target ends, so
 * that end is all the state there is: a repeat, a late write or a second mirror is only refused.
 */
export class PartitionCopier {
  /** The target is known to hold all of the source before this. */
  copiedOffset = 0;
  readonly #source: TopicEnd;
  readonly #target: TopicEnd;
  readonly #partition: number;
  readonly #listener: CopyListener;

  constructor(source: TopicEnd, target: TopicEnd, partition: number, listener: CopyListener) {
    this.#source = source;
    this.#target = target;
    this.#partition = partition;
    this.#listener = listener;
  }

  /** After an error, call it again. */
  async copy(until: 'end' | undefined, signal: AbortSignal): Promise<void> {
    const [source, target, partition] = [this.#source, this.#target, this.#partition];
    const [startOffset, targetEnd] = await Promise.all([
      source.client.findOffset(source.name, partition, 'start', { signal }),
      target.client.findOffset(target.name, partition, 'end', { signal }),
    ]);
    this.copiedOffset = targetEnd;
    if (startOffset > targetEnd && targetEnd > 0) this.#listener.missed(targetEnd, startOffset);

    const failed = new AbortController();
    const reader = source.client.readBatches(source.name, partition, {
      from: Math.max(startOffset, targetEnd),
      until,
      topicId: source.id,
      isolation: 'read_committed',
      signal: AbortSignal.any([signal, failed.signal]),
    });
    const writer = new Writer((batches) => this.#write(batches, signal), failed);
    let nextOffset = targetEnd;
    try {
      for await (const batch of reader) {
        if (baseOffsetOf(batch) < nextOffset) throw this.#diverged(nextOffset);
        const copies = [
          ...fillersBetween(nextOffset, baseOffsetOf(batch)),
          copyOf(batch, startOffset),
        ];
        nextOffset = endOffsetOf(batch);
        if (!writer.add(copies)) await writer.room();
      }
      if (until && !failed.signal.aborted)
        writer.add(fillersBetween(nextOffset, reader.nextOffset ?? 0));
    } finally {
      await writer.finish();
    }
  }

  async #write(batches: readonly Buffer[], signal: AbortSignal): Promise<void> {
    const { client, name, id } = this.#target;
    await client.appendCopies(name, this.#partition, batches, { topicId: id, signal });
    this.copiedOffset = endOffsetOf(batches.at(-1)!);
    for (const batch of batches) this.#listener.copied(recordCountOf(batch), batch.length);
  }

  #diverged(offset: number): KeelsonError {
    const message = `The target ends at ${offset}, inside a batch of the source, so their logs differ.`;
    return new KeelsonError('POLICY_VIOLATION', message);
  }
}

/** One write in flight. What is read meanwhile goes into the next. */
class Writer {
  readonly #write: (batches: readonly Buffer[]) => Promise<void>;
  readonly #failed: AbortController;
  #waiting: Buffer[] = [];
  #waitingBytes = 0;
  #inFlight: Promise<void> | undefined;

  constructor(write: (batches: readonly Buffer[]) => Promise<void>, failed: AbortController) {
    this.#write = write;
    this.#failed = failed;
  }

  /** Says whether there is room for more. */
  add(batches: readonly Buffer[]): boolean {
    for (const batch of batches) {
      this.#waiting.push(batch);
      this.#waitingBytes += batch.length;
    }
    if (!this.#inFlight) this.#writeWaiting();
    return this.#waitingBytes < MAX_WAITING_BYTES && this.#waiting.length < MAX_WAITING_BATCHES;
  }

  async room(): Promise<void> {
    await this.#inFlight;
  }

  /** Rejects if a write failed. */
  async finish(): Promise<void> {
    while (this.#inFlight) await this.#inFlight;
    this.#failed.signal.throwIfAborted();
  }

  #writeWaiting(): void {
    const batches = this.#waiting;
    this.#waiting = [];
    this.#waitingBytes = 0;
    this.#inFlight = undefined;
    if (batches.length === 0 || this.#failed.signal.aborted) return;
    this.#inFlight = this.#write(batches)
      .catch((error: unknown) => this.#failed.abort(error))
      .then(() => this.#writeWaiting());
  }
}
