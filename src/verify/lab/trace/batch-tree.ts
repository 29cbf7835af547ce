import {
  baseOffsetOf,
  batchField,
  endOffsetOf,
  leaderEpochOf,
} from '../../../model/batch-header.ts';
import type { Log } from '../../../model/log.ts';
import { epochBefore } from '../../../replication/epochs.ts';
import type { BatchWords } from './batch-words.ts';
import type { Batch } from './trace.ts';

/** Every batch that any replica has appended. Each names the one before it, so a log is one index. */
export class BatchTree {
  readonly batches: Batch[] = [];
  readonly #words: BatchWords;
  readonly #byContent = new Map<string, number>();
  /** An epoch and an end offset name a batch, which is how a log is known after a restart. */
  readonly #byEnd = new Map<string, number>();

  constructor(words: BatchWords) {
    this.#words = words;
  }

  /** Hears of each append to the log. Returns what gives the index of its last batch, or -1. */
  follow(log: Log, name: string): () => number {
    const id = `${log.name.topicId}/${log.name.partition}`;
    let tip = -1;
    let endOffset = 0;
    const moveTo = (offset: number) => {
      if (offset === endOffset) return tip;
      endOffset = offset;
      while ((this.batches[tip]?.endOffset ?? 0) > offset) tip = this.batches[tip]!.previous;
      if (this.batches[tip]?.endOffset === offset) return tip;
      return (tip = this.#byEnd.get(`${id} ${epochBefore(log, offset)} ${offset}`) ?? -1);
    };
    const append = log.append.bind(log);
    log.append = (batch) => {
      tip = this.#add(id, name, moveTo(baseOffsetOf(batch)), batch);
      endOffset = endOffsetOf(batch);
      append(batch);
    };
    return () => moveTo(log.endOffset);
  }

  #add(id: string, name: string, previous: number, bytes: Buffer): number {
    const end = `${id} ${leaderEpochOf(bytes)} ${endOffsetOf(bytes)}`;
    const content = `${end} ${previous} ${bytes.readUInt32BE(batchField.checksum)}`;
    const index =
      this.#byContent.get(content) ??
      this.batches.push({ ...this.#words.describe(name, bytes), previous }) - 1;
    this.#byContent.set(content, index);
    this.#byEnd.set(end, index);
    return index;
  }
}
