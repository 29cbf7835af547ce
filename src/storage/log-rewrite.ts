/**
 * Replaces sealed segments by a new one. It is made in a scratch file, moved into the log's folder
 * under a name of its own, and recorded in the journal. Only then do the old files go.
 */
import { baseOffsetOf, endOffsetOf } from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { invariant } from '../model/invariant.ts';
import type { BatchStream, Log, OffsetRange } from '../model/log.ts';
import type { DirectWriter } from './direct-writer.ts';
import type { LogFolder } from './log-folder.ts';
import type { LogReader } from './log-reader.ts';
import { clipRanges, MAX_SEGMENT_OFFSETS, overlaps } from './log-record.ts';
import type { Scratch } from './scratch-space.ts';
import { timestampAt } from './segment-index.ts';
import { isIntact } from './segment-scan.ts';
import { emptySegment, Segment, stemOf } from './segment.ts';
import { hasCode } from './storage-failure.ts';
import type { StoreServices } from './store-services.ts';

const WRITE_BYTES = 1024 * 1024;
const MAX_SEGMENT_BYTES = 2 ** 31 - 1;

/** One long sync at the end would hold up the journal's syncs on the same filesystem. */
const SYNC_INTERVAL_BYTES = 2 * 1024 * 1024;

export interface RewrittenLog {
  readonly services: StoreServices;
  readonly log: Log;
  readonly folder: LogFolder;
  readonly reader: LogReader;
  readonly writer: DirectWriter;
  /** The folder has changed, and memory must let go of its batches before this offset. */
  replaced(endOffset: number): void;
}

export async function rewrite(
  target: RewrittenLog,
  range: OffsetRange,
  batches: BatchStream,
): Promise<boolean> {
  const isDone = await replace(target, range, batches, false);
  if (isDone) report(target, 'segment.rewritten', range);
  return isDone;
}

export async function patch(
  target: RewrittenLog,
  range: OffsetRange,
  batches: BatchStream,
): Promise<boolean> {
  const { log } = target;
  const holds = (outer: OffsetRange) =>
    outer.baseOffset <= range.baseOffset && range.endOffset <= outer.endOffset;
  const segment = log.damage.some(holds) && log.segments.find(holds);
  if (!segment) return false;

  async function* patched({ baseOffset, endOffset }: OffsetRange) {
    yield* salvage(target, baseOffset, range.baseOffset);
    for await (const some of batches) {
      const stranger = some.find((batch) => !holdsBatch(range, batch));
      if (stranger) throw unfit(stranger);
      yield some;
    }
    yield* salvage(target, range.endOffset, endOffset);
  }
  const isDone = await replace(target, segment, patched(segment), true);
  if (isDone) report(target, 'segment.patched', range);
  return isDone;
}

const holdsBatch = (range: OffsetRange, batch: Buffer) =>
  baseOffsetOf(batch) >= range.baseOffset && endOffsetOf(batch) <= range.endOffset;

function unfit(batch: Buffer): KeelsonError {
  const message = `The batch offered for offset ${baseOffsetOf(batch)} is damaged, or is not this log’s.`;
  return new KeelsonError('DATA_DAMAGED', message);
}

function report({ services, log }: RewrittenLog, event: string, range: OffsetRange): void {
  const { topic, partition } = log.name;
  const { baseOffset, endOffset } = range;
  services.ports.logger.info(event, { topic, partition, baseOffset, endOffset });
}

/** The log's own good batches between two offsets. */
async function* salvage({ log }: RewrittenLog, baseOffset: number, endOffset: number) {
  for (let offset = baseOffset; offset < endOffset;) {
    try {
      const batches = await log.readInBackground(offset, endOffset, WRITE_BYTES);
      if (batches.length === 0) return;
      yield batches;
      offset = endOffsetOf(batches.at(-1)!);
    } catch (error) {
      const [hole] = clipRanges(log.damage, offset, endOffset);
      if (!hasCode(error, 'DATA_DAMAGED') || hole?.baseOffset !== offset) throw error;
      offset = hole.endOffset;
    }
  }
}

function replace(
  target: RewrittenLog,
  { baseOffset, endOffset }: OffsetRange,
  batches: BatchStream,
  mayHaveHoles: boolean,
): Promise<boolean> {
  const { services, log, folder, reader, writer } = target;
  const { lanes, latch, ports, scratch } = services;
  const inRange = <Range extends OffsetRange>(ranges: readonly Range[]) =>
    ranges.filter((range) => overlaps(range, baseOffset, endOffset));
  const inFolder = (task: () => Promise<void>) => lanes.run(folder, () => latch.guard(task));

  return reader.watching(endOffset, async (watch) => {
    // The folder must have made every cut and trim so far, and any later one shows in the watch.
    await writer.write();
    const old = inRange(folder.segments);
    const isCurrent = () =>
      log.startOffset <= baseOffset &&
      watch.endOffset === endOffset &&
      old.every((segment) => folder.segmentAt(segment.baseOffset) === segment);
    const isWhole =
      old.at(-1)?.endOffset === endOffset &&
      Math.max(old[0]!.baseOffset, log.startOffset) === baseOffset &&
      old.every((segment) => segment.isSealed);
    if (!isWhole || !isCurrent()) return false;
    invariant(endOffset - baseOffset <= MAX_SEGMENT_OFFSETS, 'a segment’s offsets fit its index');

    const segment = new Segment(folder, {
      ...emptySegment(baseOffset, old[0]!.createdMs),
      writtenMs: old.reduce((latestMs, { record }) => Math.max(latestMs, record.writtenMs), 0),
      swapName: `${stemOf(baseOffset)}.${ports.random.bytes(8).toString('hex')}.swap`,
    });
    const skipTo = (offset: number) => {
      if (offset === segment.endOffset) return;
      invariant(mayHaveHoles, 'a rewrite covers its whole range');
      segment.skipTo(offset);
    };
    const draft = new Draft(await scratch.create());
    let isReplaced = false;
    try {
      for await (const some of batches) {
        if (!isCurrent()) return false;
        for (const batch of some) {
          const fits = holdsBatch({ baseOffset: segment.endOffset, endOffset }, batch);
          if (!fits || !isIntact(batch, log.epochs)) throw unfit(batch);
          skipTo(baseOffsetOf(batch));
          segment.add(batch.length, endOffsetOf(batch), timestampAt(batch));
        }
        invariant(segment.bytes <= MAX_SEGMENT_BYTES, 'a segment’s positions fit its index');
        await draft.add(some);
      }
      if (!isCurrent()) return false;
      skipTo(endOffset);
      segment.seal();
      await draft.finish();
      await inFolder(async () => {
        if (!isCurrent()) return;
        await folder.replace(old, segment, draft.file.path);
        target.replaced(endOffset);
        isReplaced = true;
      });
    } finally {
      await draft.file.remove();
    }
    if (!isReplaced) return false;
    await writer.record();
    await inFolder(() => folder.finishReplacing(old, segment));
    return true;
  });
}

/** Gathers batches into large writes. */
class Draft {
  readonly file: Scratch;
  #pieces: Buffer[] = [];
  #bytes = 0;
  #writtenBytes = 0;
  #syncedBytes = 0;

  constructor(file: Scratch) {
    this.file = file;
  }

  async add(batches: readonly Buffer[]): Promise<void> {
    if (batches.length === 0) return;
    // A copy, since a few small batches may be slices that each pin a whole read.
    const piece = Buffer.concat(batches);
    this.#pieces.push(piece);
    this.#bytes += piece.length;
    if (this.#bytes - this.#syncedBytes >= SYNC_INTERVAL_BYTES) await this.finish();
    else if (this.#bytes - this.#writtenBytes >= WRITE_BYTES) await this.#write();
  }

  async finish(): Promise<void> {
    await this.#write();
    await this.file.sync();
    this.#syncedBytes = this.#bytes;
  }

  async #write(): Promise<void> {
    await this.file.write(this.#writtenBytes, this.#pieces.splice(0));
    this.#writtenBytes = this.#bytes;
  }
}
