import {
  baseOffsetOf,
  endOffsetOf,
  leaderEpochOf,
  producerIdOf,
  recordCountOf,
} from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { fillerBatch, isFiller } from '../model/filler.ts';
import type { Log, OffsetRange, ScratchFile, SegmentLimits, SegmentSummary } from '../model/log.ts';
import { isMarker, isTransactional } from '../model/markers.ts';
import type { AbortedTransaction } from '../model/operations.ts';
import { RecordCursor } from '../model/record-cursor.ts';
import { KeyLedger } from './key-ledger.ts';
import { mergeGroups } from './plan.ts';
import { KeptRecords, settled } from './thinning.ts';

type Aborted = AbortedTransaction & { readonly lastOffset: number };

/** A replica, as compaction sees it. */
export interface Compactable {
  readonly log: Log;
  readonly producers: { remembers(batch: Buffer): boolean };
  abortedBetween(fromOffset: number, toOffset: number): readonly Aborted[];
}

export interface PassOptions {
  readonly partition: Compactable;
  /** Sealed, from the start of the log, and with no undecided transaction among them. */
  readonly segments: readonly SegmentSummary[];
  /** Tombstones and markers before this go. */
  readonly purgeOffset: number;
  readonly mergeLimits: SegmentLimits;
  readonly memoryBytes: number;
  readonly openScratch: () => Promise<ScratchFile>;
  /** Awaited after each piece of work, with its size in records or their equal. It may throw. */
  readonly pace: (work: number) => Promise<void>;
}

const READ_BYTES = 256 * 1024;
const BYTES_PER_UNIT = 256;
const SLICE_RECORDS = 256;
/** Sorting or judging an entry costs much less than reading its record. */
const ENTRIES_PER_UNIT = 16;

const overtaken = () => new KeelsonError('CANCELLED', 'The log changed while it was compacted.');

/**
 * One compaction of a log. It reads the segments once to learn which records are superseded, and
 * then rewrites those that change, oldest first. Whatever it has done when it stops is valid: a
 * record goes only while a later one of its key stays, and a tombstone after all that it deletes.
 */
export class Pass {
  readonly #options: PassOptions;
  readonly #ledger: KeyLedger;
  readonly #endOffset: number;
  /** Those that change even if none of their records is superseded. */
  readonly #changing = new Set<SegmentSummary>();
  #scratch: ScratchFile | undefined;
  #removableOffset: number;

  constructor(options: PassOptions) {
    const { segments, memoryBytes, openScratch, pace } = options;
    this.#options = options;
    this.#endOffset = this.#removableOffset = segments.at(-1)!.endOffset;
    this.#ledger = new KeyLedger({
      memoryBytes,
      maxRecords: this.#endOffset - segments[0]!.baseOffset,
      openScratch: async () => (this.#scratch = await openScratch()),
      pace: (entries) => pace(entries / ENTRIES_PER_UNIT),
    });
  }

  /** Rejects with a `KeelsonError` if the log is damaged or changes, or the disk is full. */
  async run(): Promise<{ cleanedOffset: number; removableOffset: number }> {
    const { partition, segments, mergeLimits } = this.#options;
    // Retention may take the oldest ones more often than a long pass can end.
    const isKept = ({ endOffset }: SegmentSummary) => endOffset > partition.log.startOffset;
    try {
      for (const segment of segments) if (isKept(segment)) await this.#survey(segment);
      await this.#ledger.judge();
      for (const group of mergeGroups(segments.filter(isKept), mergeLimits)) {
        const range = { baseOffset: group[0]!.baseOffset, endOffset: group.at(-1)!.endOffset };
        const changes =
          group.length > 1 ||
          this.#changing.has(group[0]!) ||
          (await this.#ledger.nextSuperseded(range.baseOffset)) < range.endOffset;
        if (changes && !(await partition.log.rewrite(range, this.#sift(range)))) throw overtaken();
      }
    } finally {
      await this.#scratch?.remove();
    }
    return { cleanedOffset: this.#endOffset, removableOffset: this.#removableOffset };
  }

  async #survey(segment: SegmentSummary): Promise<void> {
    const { partition, purgeOffset, pace } = this.#options;
    const ledger = this.#ledger;
    const noteRemovable = (offset: number) => {
      if (offset < purgeOffset) this.#changing.add(segment);
      else this.#removableOffset = Math.min(this.#removableOffset, offset);
    };
    for await (const { batches, isAborted } of this.#read(segment)) {
      for (const batch of batches) {
        const baseOffset = baseOffsetOf(batch);
        if (recordCountOf(batch) === 0) {
          if (!isFiller(batch) && !partition.producers.remembers(batch))
            this.#changing.add(segment);
        } else if (isMarker(batch)) {
          if (baseOffset >= purgeOffset || !partition.producers.remembers(batch))
            noteRemovable(baseOffset);
        } else {
          if (isTransactional(batch)) this.#changing.add(segment);
          if (isAborted(batch)) continue;
          for (const cursor = new RecordCursor(batch); cursor.next();) {
            if (!cursor.hasKey) continue;
            const offset = baseOffset + cursor.offsetDelta;
            if (!ledger.hasRoomFor(offset)) await ledger.spill();
            ledger.add(cursor.keyText(), offset);
            if (!cursor.hasValue) noteRemovable(offset);
            if ((cursor.index + 1) % SLICE_RECORDS === 0) await pace(SLICE_RECORDS);
          }
        }
        await pace(workIn(batch));
      }
    }
  }

  /** What stays of the range. Each run of removed batches in one epoch becomes a filler. */
  async *#sift(range: OffsetRange): AsyncIterable<Buffer[]> {
    let gap: [baseOffset: number, endOffset: number, epoch: number] | undefined;
    for await (const { batches, isAborted } of this.#read(range)) {
      const output: Buffer[] = [];
      for (const batch of batches) {
        const kept = await this.#keep(batch, isAborted(batch));
        if (gap && (kept || gap[2] !== leaderEpochOf(batch))) {
          output.push(fillerBatch(...gap));
          gap = undefined;
        }
        if (kept) output.push(kept);
        else gap = [gap?.[0] ?? baseOffsetOf(batch), endOffsetOf(batch), leaderEpochOf(batch)];
        await this.#options.pace(workIn(batch));
      }
      if (output.length > 0) yield output;
    }
    if (gap) yield [fillerBatch(...gap)];
  }

  /** A record with no key dates from before the topic was compacted, and nothing supersedes it. */
  async #keep(batch: Buffer, isAborted: boolean): Promise<Buffer | undefined> {
    const { partition, purgeOffset, pace } = this.#options;
    const ledger = this.#ledger;
    const baseOffset = baseOffsetOf(batch);
    const count = recordCountOf(batch);
    // Some clients cannot read an emptied marker, so one stays whole or not at all.
    if (isMarker(batch)) {
      return baseOffset >= purgeOffset || partition.producers.remembers(batch) ? batch : undefined;
    }
    const kept = new KeptRecords();
    if (!isAborted) {
      for (const cursor = new RecordCursor(batch); cursor.next();) {
        if ((cursor.index + 1) % SLICE_RECORDS === 0) await pace(SLICE_RECORDS);
        const offset = baseOffset + cursor.offsetDelta;
        const superseded = ledger.nextLoaded(offset) ?? (await ledger.nextSuperseded(offset));
        const isPurged = cursor.hasKey && !cursor.hasValue && offset < purgeOffset;
        if (superseded !== offset && !isPurged) kept.add(cursor);
      }
    }
    // An empty header still tells a replica that copies the log where its producer had got to.
    if (kept.count === 0 && (isFiller(batch) || !partition.producers.remembers(batch))) return;
    if (kept.count < count) return kept.asBatch(batch);
    return isTransactional(batch) ? settled(batch) : batch;
  }

  async *#read({ baseOffset, endOffset }: OffsetRange) {
    const { partition } = this.#options;
    const { log } = partition;
    for (let offset = baseOffset; offset < endOffset;) {
      const isHeld = offset >= log.startOffset && endOffset <= log.endOffset;
      const batches = isHeld ? await log.readInBackground(offset, endOffset, READ_BYTES) : [];
      if (batches.length === 0 || baseOffsetOf(batches[0]!) !== offset) throw overtaken();
      const nextOffset = endOffsetOf(batches.at(-1)!);
      yield { batches, isAborted: abortTest(partition.abortedBetween(offset, nextOffset)) };
      offset = nextOffset;
    }
  }
}

const workIn = (batch: Buffer) =>
  1 + (recordCountOf(batch) % SLICE_RECORDS) + batch.length / BYTES_PER_UNIT;

/** The test is for batches in order. */
function abortTest(aborted: readonly Aborted[]): (batch: Buffer) => boolean {
  const waiting = aborted.toSorted((left, right) => right.firstOffset - left.firstOffset);
  const abortedUntil = new Map<number, number>();
  return (batch) => {
    if (!isTransactional(batch) || isMarker(batch)) return false;
    const offset = baseOffsetOf(batch);
    while ((waiting.at(-1)?.firstOffset ?? Infinity) <= offset) {
      const { producerId, lastOffset } = waiting.pop()!;
      abortedUntil.set(producerId, lastOffset);
    }
    return offset < (abortedUntil.get(producerIdOf(batch)) ?? 0);
  };
}
