import type { Ports } from '../platform/ports.ts';
import type { BatchCache } from './batch-cache.ts';
import { writeCheckpoint, type Checkpoint, type CheckpointHead } from './checkpoint.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { FolderRemover } from './folder-remover.ts';
import type { Journal } from './journal.ts';
import type { JournaledLog, PendingUpdate } from './journaled-log.ts';
import type { LogFolder } from './log-folder.ts';
import type { UnwrittenRun } from './log-tail.ts';
import { mapInSlices } from './slices.ts';
import type { FailureLatch } from './storage-failure.ts';

/** A sync per changed log is the costly part, so it waits until the journal has this many files. */
const FILES_PER_CHECKPOINT = 4;

/** How long a change waits for its segment on a quiet node. */
const CHECKPOINT_DELAY_MS = 30_000;

/** Of the journal's room, what the pass before a checkpoint may use up. The syncs get the rest. */
const PASS_SHARE_OF_ROOM = 2 / 3;

/** A log that fills a pass by itself is written, and its memory freed, in this many steps. */
const STEPS_PER_PASS = 8;

export interface SegmentWriterOptions {
  readonly ports: Pick<Ports, 'clock' | 'disk' | 'logger'>;
  readonly latch: FailureLatch;
  readonly journal: Journal;
  readonly cache: BatchCache;
  readonly lanes: DiskLanes;
  readonly remover: FolderRemover;
  readonly root: string;
  readonly journalDirectory: string;
  /** How much gathers in memory before it is written. */
  readonly passBytes: number;
  /** At this much, commits wait. */
  readonly maxUnwrittenBytes: number;
}

/** Every change up to one place in the journal that the folders do not have yet. */
interface Backlog {
  readonly deleted: readonly LogFolder[];
  readonly updates: ReadonlyMap<LogFolder, PendingUpdate>;
}

/** There is always one, since an update with no batches may still cut or trim. */
function inSteps(runs: readonly UnwrittenRun[], stepBytes: number): UnwrittenRun[][] {
  const steps: UnwrittenRun[][] = [[]];
  let filledBytes = 0;
  for (const run of runs) {
    if (filledBytes >= stepBytes) {
      steps.push([]);
      filledBytes = 0;
    }
    steps.at(-1)!.push(run);
    filledBytes += run.bytes.length;
  }
  return steps;
}

/**
 * Moves changes from memory to the logs' folders, in passes, which free memory as they go. Now and
 * then a pass is followed by a checkpoint, which frees journal files.
 *
 * Later passes go on while a checkpoint syncs. Its files may then be ahead of what it records, but
 * only by changes that the journal holds after its place, as at any time between two checkpoints.
 */
export class SegmentWriter {
  readonly #options: SegmentWriterOptions;
  /** The logs that the next checkpoint lists. */
  readonly #folders = new Set<LogFolder>();
  readonly #changed = new Set<JournaledLog>();
  #deleted: LogFolder[] = [];
  #isRunning = false;
  #passes: Promise<void> | undefined;
  #checkpointing: Promise<void> | undefined;
  /** How full the journal may get, for now. */
  #maxFullness = Infinity;
  #timer: { readonly handle: unknown } | undefined;
  #isOverdue = false;

  constructor(options: SegmentWriterOptions) {
    this.#options = options;
  }

  get isBehind(): boolean {
    const { cache, journal, maxUnwrittenBytes } = this.#options;
    return cache.unwrittenBytes >= maxUnwrittenBytes || journal.fullness > this.#maxFullness;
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
    const { journal, lanes, remover } = this.#options;
    const backlog = this.#takeBacklog();
    await remover.recover();
    this.#forgetDeleted(backlog);
    await remover.vacateAll();
    await lanes.forEach(new Set([...this.#folders, ...backlog.updates.keys()]), (folder) =>
      lanes.run(folder, () => folder.recover(backlog.updates.get(folder))),
    );
    await this.#updateFolders(backlog);
    const place = await journal.start(generation);
    await this.#checkpoint(await this.#capture({ ...place, isFinal: false }));
    this.#isRunning = true;
    void remover.removeAll();
  }

  /** Ends with a checkpoint that leaves nothing to replay, unless a write has failed. */
  async close(): Promise<void> {
    const { latch, remover } = this.#options;
    this.#isRunning = false;
    this.#clearTimer();
    await this.#passes;
    await this.#checkpointing;
    if (!latch.failure) await this.#runFinalPass().catch((error: unknown) => latch.trip(error));
    await remover.removeAll();
  }

  get #isCheckpointDue(): boolean {
    if (this.#checkpointing) return false;
    return this.#isOverdue || this.#options.journal.filesInUse >= FILES_PER_CHECKPOINT;
  }

  get #isPassDue(): boolean {
    const { cache, latch, passBytes } = this.#options;
    if (!this.#isRunning || latch.failure) return false;
    return cache.unwrittenBytes >= passBytes || this.#deleted.length > 0 || this.#isCheckpointDue;
  }

  async #runPasses(): Promise<void> {
    const { journal, latch, remover } = this.#options;
    try {
      do {
        const [place, { backlog, isCheckpoint }] = await journal.barrier(() => {
          const isDue = this.#isCheckpointDue;
          if (isDue) this.#clearTimer();
          return { backlog: this.#takeBacklog(), isCheckpoint: isDue };
        });
        this.#forgetDeleted(backlog);
        void remover.removeAll();
        const onUpdated = isCheckpoint
          ? this.#ration(PASS_SHARE_OF_ROOM, backlog.updates.size)
          : undefined;
        await this.#updateFolders(backlog, onUpdated);
        if (isCheckpoint) this.#beginCheckpoint(await this.#capture({ ...place, isFinal: false }));
      } while (this.#isPassDue);
    } catch (error) {
      latch.trip(error);
    }
    this.#passes = undefined;
  }

  async #runFinalPass(): Promise<void> {
    const { journal, lanes } = this.#options;
    const [place, backlog] = await journal.barrier(() => {
      journal.stop();
      return this.#takeBacklog();
    });
    this.#forgetDeleted(backlog);
    await this.#updateFolders(backlog);
    const unindexed = [...this.#folders].filter((folder) => folder.hasUnwrittenIndex);
    await lanes.forEach(unindexed, (folder) => lanes.run(folder, () => folder.writeIndexes()));
    await this.#checkpoint(await this.#capture({ ...place, isFinal: true }));
  }

  #takeBacklog(): Backlog {
    const updates = new Map<LogFolder, PendingUpdate>();
    for (const log of this.#changed) updates.set(log.folder, log.takeUpdate());
    const deleted = this.#deleted;
    this.#changed.clear();
    this.#deleted = [];
    return { deleted, updates };
  }

  #forgetDeleted({ deleted }: Backlog): void {
    for (const folder of deleted) {
      this.#folders.delete(folder);
      this.#options.remover.add(folder);
    }
  }

  async #updateFolders({ updates }: Backlog, onUpdated?: () => void): Promise<void> {
    const { cache, journal, lanes, passBytes, remover } = this.#options;
    await lanes.forEach(updates, async ([folder, { state, cutOffset, runs }]) => {
      await remover.vacate(folder.files.path);
      this.#folders.add(folder);
      for (const [index, step] of inSteps(runs, passBytes / STEPS_PER_PASS).entries()) {
        const update = { state, cutOffset: index === 0 ? cutOffset : Infinity };
        const batches = step.map((run) => run.bytes);
        await lanes.run(folder, () => folder.update(update, batches));
        cache.written(step.map((run) => run.entry));
        journal.resume();
      }
      onUpdated?.();
    });
    cache.passEnded();
  }

  /** Between two passes, when the folders are as they were at the head's place. */
  async #capture(head: CheckpointHead): Promise<Checkpoint> {
    const { clock } = this.#options.ports;
    return { head, logs: await mapInSlices(clock, this.#folders, (folder) => folder.record) };
  }

  #beginCheckpoint(checkpoint: Checkpoint): void {
    this.#checkpointing = this.#checkpoint(checkpoint)
      .catch((error: unknown) => void this.#options.latch.trip(error))
      .then(() => {
        this.#checkpointing = undefined;
        this.wake();
      });
  }

  async #checkpoint(checkpoint: Checkpoint): Promise<void> {
    const { ports, journal, journalDirectory, latch, remover, root } = this.#options;
    const { generation } = checkpoint.head;
    await this.#syncFolders();
    await remover.vacateAll();
    await ports.disk.syncDirectory(root);
    await latch.guard(() => writeCheckpoint(ports, journalDirectory, checkpoint));
    ports.logger.debug('journal.checkpoint', { root, generation });
    this.#maxFullness = Infinity;
    journal.release(generation);
  }

  async #syncFolders(): Promise<void> {
    const { lanes } = this.#options;
    const unsynced = [...this.#folders].filter((folder) => folder.files.isUnsynced);
    const onSynced = this.#ration(1, unsynced.length);
    await lanes.forEach(unsynced, async (folder) => {
      await lanes.runInBackground(folder, () => folder.files.sync());
      onSynced();
    });
  }

  /**
   * Commits that outrun a checkpoint would fill the journal, and then wait for all the rest of it. So
   * of this share of the room they get half now, and a little more with each call of the result.
   */
  #ration(share: number, folderCount: number): () => void {
    const { journal } = this.#options;
    const half = (share * (1 - journal.fullness)) / 2;
    this.#maxFullness = journal.fullness + half;
    journal.resume();
    return () => {
      this.#maxFullness += half / folderCount;
      journal.resume();
    };
  }

  #clearTimer(): void {
    if (this.#timer) this.#options.ports.clock.clearTimeout(this.#timer.handle);
    this.#timer = undefined;
    this.#isOverdue = false;
  }
}
