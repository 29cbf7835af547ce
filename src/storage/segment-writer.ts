import type { Ports } from '../platform/ports.ts';
import type { BatchCache } from './batch-cache.ts';
import { writeCheckpoint, type CheckpointHead } from './checkpoint.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { Journal } from './journal.ts';
import type { JournaledLog } from './journaled-log.ts';
import type { LogFolder, LogUpdate } from './log-folder.ts';
import type { FailureLatch } from './storage-failure.ts';

/** A sync per changed log is the costly part, so it waits until the journal has this many files. */
const FILES_PER_CHECKPOINT = 4;

/** How long a change waits for its segment on a quiet node. */
const CHECKPOINT_DELAY_MS = 30_000;

export interface SegmentWriterOptions {
  readonly ports: Pick<Ports, 'clock' | 'disk' | 'logger'>;
  readonly latch: FailureLatch;
  readonly journal: Journal;
  readonly cache: BatchCache;
  readonly lanes: DiskLanes;
  readonly root: string;
  readonly journalDirectory: string;
  /** How much gathers in memory before it is written. At twice this, the journal stalls. */
  readonly passBytes: number;
}

/** Every change up to one place in the journal that the folders do not have yet. */
interface Backlog {
  readonly deleted: readonly LogFolder[];
  readonly updates: ReadonlyMap<LogFolder, LogUpdate>;
  readonly cacheMark: number;
}

/**
 * Moves changes from memory to the logs' folders, in passes. A pass frees memory. Now and then one
 * also syncs the folders and writes a checkpoint, which frees journal files.
 */
export class SegmentWriter {
  readonly #options: SegmentWriterOptions;
  /** The logs that the next checkpoint lists. */
  readonly #folders = new Set<LogFolder>();
  readonly #changed = new Set<JournaledLog>();
  #deleted: LogFolder[] = [];
  #isRootUnsynced = false;
  #isRunning = false;
  #passes: Promise<void> | undefined;
  #timer: { readonly handle: unknown } | undefined;
  #isOverdue = false;

  constructor(options: SegmentWriterOptions) {
    this.#options = options;
  }

  get isBehind(): boolean {
    return this.#options.cache.unwrittenBytes >= 2 * this.#options.passBytes;
  }

  /** Takes on a log that the last checkpoint lists. */
  adopt(folder: LogFolder): void {
    this.#folders.add(folder);
  }

  changed(log: JournaledLog): void {
    this.#changed.add(log);
    if (!this.#isRunning || this.#timer) return;
    const handle = this.#options.ports.clock.setTimeout(() => {
      this.#isOverdue = true;
      this.wake();
    }, CHECKPOINT_DELAY_MS);
    this.#timer = { handle };
  }

  deleted(log: JournaledLog): void {
    this.#changed.delete(log);
    this.#deleted.push(log.folder);
    this.wake();
  }

  /** Starts a pass if one is due. */
  wake(): void {
    if (!this.#passes && this.#isPassDue) this.#passes = this.#runPasses();
  }

  /**
   * Checks every folder, writes and syncs again all that was replayed, and starts the journal in
   * this generation. The old journal counts until the checkpoint at the end, so a crash repeats it.
   */
  async start(generation: number): Promise<void> {
    const { journal, lanes } = this.#options;
    const backlog = this.#takeBacklog();
    await this.#removeFolders(backlog);
    await lanes.forEach(new Set([...this.#folders, ...backlog.updates.keys()]), (folder) =>
      folder.recover(backlog.updates.get(folder)),
    );
    await this.#updateFolders(backlog);
    await this.#checkpoint({ ...(await journal.start(generation)), isFinal: false });
    this.#isRunning = true;
  }

  /** Ends with a checkpoint that leaves nothing to replay, unless a write has failed. */
  async close(): Promise<void> {
    const { journal, lanes, latch } = this.#options;
    this.#isRunning = false;
    this.#clearTimer();
    await this.#passes;
    if (latch.failure) return;
    try {
      const [place, backlog] = await journal.barrier(() => {
        journal.stop();
        return this.#takeBacklog();
      });
      await this.#removeFolders(backlog);
      await this.#updateFolders(backlog);
      const unindexed = [...this.#folders].filter((folder) => folder.hasUnwrittenIndex);
      await lanes.forEach(unindexed, (folder) => folder.writeIndexes());
      await this.#checkpoint({ ...place, isFinal: true });
    } catch (error) {
      latch.trip(error);
    }
  }

  get #isCheckpointDue(): boolean {
    return this.#isOverdue || this.#options.journal.filesInUse >= FILES_PER_CHECKPOINT;
  }

  get #isPassDue(): boolean {
    const { cache, latch, passBytes } = this.#options;
    if (!this.#isRunning || latch.failure) return false;
    return cache.unwrittenBytes >= passBytes || this.#deleted.length > 0 || this.#isCheckpointDue;
  }

  async #runPasses(): Promise<void> {
    const { journal, latch } = this.#options;
    try {
      do {
        const [place, { backlog, isCheckpoint }] = await journal.barrier(() => {
          const isDue = this.#isCheckpointDue;
          if (isDue) this.#clearTimer();
          return { backlog: this.#takeBacklog(), isCheckpoint: isDue };
        });
        await this.#removeFolders(backlog);
        await this.#updateFolders(backlog);
        if (isCheckpoint) await this.#checkpoint({ ...place, isFinal: false });
      } while (this.#isPassDue);
    } catch (error) {
      latch.trip(error);
    }
    this.#passes = undefined;
  }

  #takeBacklog(): Backlog {
    const updates = new Map<LogFolder, LogUpdate>();
    for (const log of this.#changed) updates.set(log.folder, log.takeUpdate());
    const deleted = this.#deleted;
    this.#changed.clear();
    this.#deleted = [];
    return { deleted, updates, cacheMark: this.#options.cache.mark };
  }

  /** Comes before the updates, one at a time, since a later log may have the same folder name. */
  async #removeFolders({ deleted }: Backlog): Promise<void> {
    for (const folder of deleted) {
      await this.#options.lanes.forEach([folder], () => folder.remove());
      this.#folders.delete(folder);
      this.#isRootUnsynced = true;
    }
  }

  async #updateFolders({ updates, cacheMark }: Backlog): Promise<void> {
    const { cache, journal, lanes } = this.#options;
    await lanes.forEach(updates.keys(), (folder) => folder.update(updates.get(folder)!));
    for (const folder of updates.keys()) {
      this.#isRootUnsynced ||= !this.#folders.has(folder);
      this.#folders.add(folder);
    }
    cache.written(cacheMark);
    journal.resume();
  }

  async #checkpoint(head: CheckpointHead): Promise<void> {
    const { ports, journal, journalDirectory, lanes, root } = this.#options;
    const unsynced = [...this.#folders].filter((folder) => folder.files.isUnsynced);
    await lanes.forEach(unsynced, (folder) => folder.files.sync());
    if (this.#isRootUnsynced) await ports.disk.syncDirectory(root);
    this.#isRootUnsynced = false;
    await writeCheckpoint(ports, journalDirectory, head, this.#folders);
    ports.logger.debug('journal.checkpoint', { root, generation: head.generation });
    journal.release(head.generation);
  }

  #clearTimer(): void {
    if (this.#timer) this.#options.ports.clock.clearTimeout(this.#timer.handle);
    this.#timer = undefined;
    this.#isOverdue = false;
  }
}
