import type { wire } from '#generated/internal';
import { ClusterImage, votersOf, type TopicChange } from '../../metadata/image.ts';
import { decodeRecords } from '../../metadata/records.ts';
import { endOffsetOf } from '../../model/batch-header.ts';
import type { Voter } from '../../model/cluster.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Uuid } from '../../model/ids.ts';
import { invariant } from '../../model/invariant.ts';
import type { Log } from '../../model/log.ts';
import type { Clock, Logger, StateStore } from '../../platform/ports.ts';
import { epochBefore } from '../../replication/epochs.ts';
import { describeDamage, isDamage } from '../../replication/mending.ts';
import { WaitQueue, type Settle } from '../../replication/wait-queue.ts';
import { decodeSnapshot, encodeSnapshot, type Snapshot } from './snapshot.ts';

interface Options {
  readonly log: Log;
  readonly state: StateStore;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly bytesBetweenSnapshots: number;
  readonly fail: (error: unknown) => void;
}

interface Entry {
  readonly endOffset: number;
  readonly bytes: number;
  readonly records: readonly wire.MetadataRecord[];
  readonly voters: readonly Voter[] | undefined;
}

/** Used in turn. The log reaches back to the older snapshot, so either is enough. */
const SNAPSHOT_KEYS = ['metadata/snapshot/0', 'metadata/snapshot/1'];
/** A quiet log is snapshotted too, so that a restart depends on no single copy of it. */
const SNAPSHOT_DELAY_MS = 30_000;
const READ_BYTES = 1024 * 1024;

/** The metadata log, its snapshot, and the image of what has committed. */
export class MetadataLog {
  readonly log: Log;
  readonly image = new ClusterImage();
  /** Runs after the image has changed, with what did of its topics. */
  onChange = (_changes: readonly TopicChange[]): void => {};
  /** Runs when an empty log gets its first record, or a snapshot. */
  onFounding = (): void => {};
  readonly #options: Options;
  readonly #waiters = new WaitQueue();
  /** The rest of the log, after the image. */
  #tail: Entry[] = [];
  #bytesSinceSnapshot = 0;
  #foundingId: Uuid = '';
  #flaw: string | undefined;
  #imageAtStart = new ClusterImage();
  #latestSnapshot: Buffer | undefined;
  #savedOffset = 0;
  #savedSlot = 0;
  #snapshotTimer: unknown;
  #saving = Promise.resolve();

  private constructor(options: Options) {
    this.log = options.log;
    this.#options = options;
  }

  /** Reads as much as it can. If that is not all, `flaw` says why, and it must not be used. */
  static async open(options: Options): Promise<MetadataLog> {
    const metadata = new MetadataLog(options);
    metadata.#flaw = await metadata.#restore();
    metadata.#imageAtStart = metadata.imageAtEnd();
    return metadata;
  }

  /** All that this node had heard when it last stopped, committed or not. */
  get imageAtStart(): ClusterImage {
    return this.#imageAtStart;
  }

  get flaw(): string | undefined {
    return this.#flaw;
  }

  /** Of this node's own image. Once the log has been trimmed there is one, and it reaches the log. */
  get latestSnapshot(): Buffer {
    invariant(this.#latestSnapshot, 'a log that starts late has a snapshot');
    return this.#latestSnapshot;
  }

  /** The latest set in the log, committed or not. */
  get voters(): readonly Voter[] {
    return this.#tail.findLast(({ voters }) => voters)?.voters ?? this.image.voters;
  }

  /** The set before the latest, for as long as the latest is not known to be committed. */
  get outgoingVoters(): readonly Voter[] {
    const sets = [
      this.image.voters,
      ...this.#tail.flatMap(({ voters }) => (voters ? [voters] : [])),
    ];
    return sets.at(-2) ?? [];
  }

  /** Known before it commits: nobody founds a cluster while any node holds such a record. */
  get foundingId(): Uuid {
    return this.#foundingId;
  }

  get hasUncommittedVoters(): boolean {
    return this.#tail.some(({ voters }) => voters);
  }

  /** What the whole log says, committed or not. */
  imageAtEnd(): ClusterImage {
    const image = this.image.clone();
    for (const { records } of this.#tail) for (const record of records) image.apply(record);
    return image;
  }

  /** Takes note of the next batch of the log, and returns its records. */
  track(batch: Buffer): readonly wire.MetadataRecord[] {
    const records = decodeRecords(batch);
    const change = records.findLast(({ voters }) => voters)?.voters;
    const voters = change ? votersOf(change) : undefined;
    this.#tail.push({ endOffset: endOffsetOf(batch), bytes: batch.length, records, voters });
    this.#learnFounding(records[0]?.founding?.foundingId);
    return records;
  }

  truncate(offset: number): void {
    if (offset < this.image.offset) {
      const message = `The quorum has lost offsets ${offset} to ${this.image.offset - 1} of the metadata log, to damage or in a forced recovery, which this node knows were committed. To give them up and rejoin with its partitions, delete the folder "metadata" from its data folder.`;
      throw new KeelsonError('STORAGE_FAILED', message);
    }
    this.log.truncate(offset);
    this.#tail = this.#tail.filter(({ endOffset }) => endOffset <= offset);
  }

  commit(highWatermark: number): void {
    const count = this.#tail.findLastIndex(({ endOffset }) => endOffset <= highWatermark) + 1;
    if (count === 0) return;
    const changes: TopicChange[] = [];
    for (const { endOffset, bytes, records } of this.#tail.splice(0, count)) {
      for (const record of records) {
        const change = this.image.apply(record);
        if (change) changes.push(change);
      }
      this.image.offset = endOffset;
      this.#bytesSinceSnapshot += bytes;
    }
    if (this.#bytesSinceSnapshot >= this.#options.bytesBetweenSnapshots) this.#compact();
    this.#snapshotTimer ??= this.#options.clock.setTimeout(
      () => this.#saveImage(),
      SNAPSHOT_DELAY_MS,
    );
    this.#announce(changes);
  }

  whenApplied(offset: number, deadlineMs: number, settle: Settle): void {
    if (offset <= this.image.offset) settle();
    else this.#waiters.add(offset, deadlineMs, settle);
  }

  expire(...reason: Parameters<WaitQueue['expire']>): void {
    this.#waiters.expire(...reason);
  }

  saveSnapshot(endOffset: number, bytes: Buffer, onSaved: () => void): void {
    this.#inTurn(() => this.#store(endOffset, bytes).then(onSaved));
  }

  /** The snapshot has been saved, and reaches past the end of the log. */
  install(snapshot: Snapshot): void {
    const { topicsById, deletedTopics } = this.image;
    this.#load(snapshot);
    this.#announce([...topicsById.keys(), ...deletedTopics.keys()].map((topicId) => ({ topicId })));
  }

  /**
   * The image holds all that the damaged batches said, so a snapshot takes their place, here and for
   * followers. Damage beyond the image is left to the next start, which discards the log.
   */
  mend(): void {
    const { log, image } = this;
    const damagedUntil = log.damage.at(-1)?.endOffset;
    if (damagedUntil === undefined) return;
    const offsets = describeDamage(log.damage);
    if (damagedUntil > image.offset) {
      const message = `Offsets ${offsets} of the metadata log are damaged. Start the node again.`;
      return this.#options.fail(new KeelsonError('STORAGE_FAILED', message));
    }
    this.#takeSnapshot(() => {
      if (damagedUntil > log.startOffset) log.trim(damagedUntil);
      this.#options.logger.warn('metadata.mended', { offsets });
    });
  }

  /** Takes a last snapshot, and waits for the saves under way. */
  async close(): Promise<void> {
    this.#bytesSinceSnapshot = -Infinity;
    if (this.#snapshotTimer !== undefined) this.#saveImage();
    await this.#saving;
  }

  #saveImage(): void {
    this.#options.clock.clearTimeout(this.#snapshotTimer);
    this.#snapshotTimer = undefined;
    this.#takeSnapshot(() => {});
  }

  /** Of the image as it is now, which may move on while that is encoded. */
  #takeSnapshot(onSaved: (previousOffset: number) => void): void {
    const [image, { epochs }] = [this.image.clone(), this.log];
    this.#inTurn(async () => {
      const bytes = await encodeSnapshot(image, epochs, this.#options.clock);
      // One that was installed meanwhile is later, and the log now starts there.
      if (image.offset >= this.log.startOffset) this.#latestSnapshot = bytes;
      const previousOffset = this.#savedOffset;
      await this.#store(image.offset, bytes);
      onSaved(previousOffset);
    });
  }

  #inTurn(save: () => Promise<void>): void {
    this.#saving = this.#saving.then(save).catch(this.#options.fail);
  }

  /** It never replaces a snapshot by an older one. */
  async #store(endOffset: number, bytes: Buffer): Promise<void> {
    if (endOffset <= this.#savedOffset) return;
    this.#savedSlot = 1 - this.#savedSlot;
    await this.#options.state.write([[SNAPSHOT_KEYS[this.#savedSlot]!, bytes]]);
    this.#savedOffset = endOffset;
  }

  async #restore(): Promise<string | undefined> {
    const { log, state } = this.#options;
    const stored = await Promise.all(SNAPSHOT_KEYS.map((key) => state.get(key)));
    const snapshots = stored.map((bytes) => bytes && decodeSnapshot(bytes));
    this.#savedSlot = (snapshots[1]?.endOffset ?? 0) > (snapshots[0]?.endOffset ?? 0) ? 1 : 0;
    const snapshot = snapshots[this.#savedSlot];
    if (snapshot) this.#load(snapshot);
    this.#savedOffset = this.image.offset;
    if (this.image.offset < log.startOffset) {
      return `the snapshot of the metadata before offset ${log.startOffset} is damaged or missing`;
    }
    try {
      for (let offset = this.image.offset; offset < log.endOffset;) {
        const batches = await log.read(offset, log.endOffset, READ_BYTES);
        for (const batch of batches) this.track(batch);
        offset = endOffsetOf(batches.at(-1)!);
      }
    } catch (error) {
      if (!isDamage(error)) throw error;
      return `offsets ${describeDamage(log.damage)} of the metadata log are damaged`;
    }
    if (!log.isTailSuspect) return undefined;
    return `the metadata log may have lost its offsets from ${log.endOffset} on`;
  }

  /** A log that stops short of the snapshot, or disagrees with it, holds nothing of use. */
  #load(snapshot: Snapshot): void {
    const { endOffset } = snapshot;
    const epochs = snapshot.epochs.map(({ epoch, startOffset }) => ({ epoch, startOffset }));
    const agrees = epochBefore(this.log, endOffset) === epochBefore({ epochs }, endOffset);
    if (this.log.endOffset < endOffset || !agrees) this.log.reset(endOffset, epochs);
    this.#tail = [];
    this.image.load(snapshot);
    this.#latestSnapshot = snapshot.bytes;
    this.#learnFounding(this.image.foundingId);
  }

  #learnFounding(foundingId: Uuid | undefined): void {
    if (!foundingId || foundingId === this.#foundingId) return;
    this.#foundingId = foundingId;
    this.onFounding();
  }

  /** The log is kept back to the snapshot before, so a follower that is a little behind needs none. */
  #compact(): void {
    const { log, image } = this;
    const endOffset = image.offset;
    this.#bytesSinceSnapshot = 0;
    this.#takeSnapshot((previousOffset) => {
      const startOffset = Math.min(previousOffset, endOffset, log.syncedOffset);
      if (startOffset > log.startOffset) log.trim(startOffset);
      this.#options.logger.info('metadata.snapshot-taken', { endOffset });
    });
  }

  #announce(changes: readonly TopicChange[]): void {
    this.onChange(changes);
    this.#waiters.release(this.image.offset);
  }
}
