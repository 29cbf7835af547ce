import { baseOffsetOf, endOffsetOf, leaderEpochOf, recordCountOf } from '../model/batch-header.ts';
import { copyOf, fillersBetween } from './copies.ts';
import { checkSeam, diverged, type TopicEnd } from './seam.ts';

export interface CopyListener {
  copied(records: number, bytes: number): void;
  /** The source deleted these before they were copied. */
  missed(fromOffset: number, toOffset: number): void;
  /** What has committed lies behind a transaction that is open from this offset. */
  waits(offset: number): void;
}

/** What all of a mirror's copiers have read and not yet written. */
export interface Backlog {
  bytes: number;
  readonly maxBytes: number;
}

/** Reading waits for the write in flight once this much is ready for the next. */
const MAX_WAITING_BYTES = 1024 * 1024;
const MAX_WAITING_BATCHES = 1000;

/**
 * Copies one partition, offset for offset. Each write is conditional on where the target ends, so
 * that end is all the state there is: a repeat, a late write or a second mirror is only refused.
 */
export class PartitionCopier {
  /** The target holds all of the source before this. Undefined unless the logs were seen to agree. */
  copiedOffset: number | undefined;
  readonly #source: TopicEnd;
  readonly #target: TopicEnd;
  readonly #partition: number;
  readonly #backlog: Backlog;
  readonly #listener: CopyListener;

  constructor(
    source: TopicEnd,
    target: TopicEnd,
    partition: number,
    backlog: Backlog,
    listener: CopyListener,
  ) {
    this.#source = source;
    this.#target = target;
    this.#partition = partition;
    this.#backlog = backlog;
    this.#listener = listener;
  }

  /** Copies all that has been acknowledged, however long an open transaction holds some of it back. */
  async copyAll(signal: AbortSignal): Promise<void> {
    const endOffset = await this.#find(this.#source, 'end', signal);
    await this.copy('end', signal);
    if (signal.aborted || this.copiedOffset! >= endOffset) return;
    this.#listener.waits(this.copiedOffset!);
    await this.copy(endOffset, signal);
  }

  /** With no `until`, it ends when the backlog is full. After that or an error, call it again. */
  async copy(until: 'end' | number | undefined, signal: AbortSignal): Promise<void> {
    const [source, backlog] = [this.#source, this.#backlog];
    const [startOffset, targetEnd] = await Promise.all([
      this.#find(source, 'start', signal),
      this.#find(this.#target, 'end', signal),
    ]);
    await this.#checkSeam(targetEnd, signal);
    if (startOffset > targetEnd && targetEnd > 0) this.#listener.missed(targetEnd, startOffset);

    const failed = new AbortController();
    const from = Math.max(startOffset, targetEnd);
    const reader = source.client.readBatches(source.name, this.#partition, {
      from,
      until: typeof until === 'number' ? Math.max(from, until) : until,
      topicId: source.id,
      isolation: 'read_committed',
      signal: AbortSignal.any([signal, failed.signal]),
    });
    const writer = new Writer((batches) => this.#write(batches, signal), backlog, failed);
    let nextOffset = targetEnd;
    let leaderEpoch: number | undefined;
    try {
      for await (const batch of reader) {
        // The reader carries on by itself under a new leader, which a forced recovery may have made.
        if (leaderEpochOf(batch) !== leaderEpoch) {
          leaderEpoch = leaderEpochOf(batch);
          await writer.finish();
          await this.#checkSeam(nextOffset, signal);
        }
        if (until === undefined && backlog.bytes > backlog.maxBytes) return;
        if (baseOffsetOf(batch) < nextOffset)
          throw diverged(`the target ends at ${nextOffset}, inside a batch of the source`);
        const copies = [
          ...fillersBetween(nextOffset, baseOffsetOf(batch)),
          copyOf(batch, startOffset),
        ];
        nextOffset = endOffsetOf(batch);
        if (!writer.add(copies)) await writer.room();
      }
      if (until !== undefined && !failed.signal.aborted)
        writer.add(fillersBetween(nextOffset, reader.nextOffset ?? 0));
    } finally {
      await writer.finish();
    }
  }

  #find({ client, name }: TopicEnd, at: 'start' | 'end', signal: AbortSignal): Promise<number> {
    return client.findOffset(name, this.#partition, at, { isolation: 'read_uncommitted', signal });
  }

  async #checkSeam(offset: number, signal: AbortSignal): Promise<void> {
    const [source, target, partition] = [this.#source, this.#target, this.#partition];
    this.copiedOffset = undefined;
    await checkSeam({ source, target, partition, offset }, signal);
    this.copiedOffset = offset;
  }

  async #write(batches: readonly Buffer[], signal: AbortSignal): Promise<void> {
    const { client, name, id } = this.#target;
    await client.appendCopies(name, this.#partition, batches, { topicId: id, signal });
    this.copiedOffset = endOffsetOf(batches.at(-1)!);
    for (const batch of batches) this.#listener.copied(recordCountOf(batch), batch.length);
  }
}

/** One write in flight. What is read meanwhile goes into the next. */
class Writer {
  readonly #write: (batches: readonly Buffer[]) => Promise<void>;
  readonly #backlog: Backlog;
  readonly #failed: AbortController;
  #waiting: Buffer[] = [];
  #waitingBytes = 0;
  #inFlightBytes = 0;
  #inFlight: Promise<void> | undefined;

  constructor(
    write: (batches: readonly Buffer[]) => Promise<void>,
    backlog: Backlog,
    failed: AbortController,
  ) {
    this.#write = write;
    this.#backlog = backlog;
    this.#failed = failed;
  }

  /** Says whether there is room for more. */
  add(batches: readonly Buffer[]): boolean {
    for (const batch of batches) {
      this.#waiting.push(batch);
      this.#waitingBytes += batch.length;
      this.#backlog.bytes += batch.length;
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
    this.#backlog.bytes -= this.#inFlightBytes;
    this.#inFlightBytes = this.#waitingBytes;
    this.#waiting = [];
    this.#waitingBytes = 0;
    this.#inFlight = undefined;
    if (batches.length === 0) return;
    if (this.#failed.signal.aborted) return this.#writeWaiting();
    this.#inFlight = this.#write(batches)
      .catch((error: unknown) => this.#failed.abort(error))
      .then(() => this.#writeWaiting());
  }
}
