import type { Checkpoint, CheckpointHead, Doubt } from './checkpoint.ts';
import type { JournalPlace } from './journal-frame.ts';
import type { JournaledLog } from './journaled-log.ts';
import type { LogFolder } from './log-folder.ts';
import type { LogRecord } from './log-record.ts';
import type { StoreServices } from './store-services.ts';

/** A sync per changed log is the costly part, so it waits until the journal has this many files. */
const FILES_PER_CHECKPOINT = 4;

/** How long a change waits for its segment on a quiet node. */
const CHECKPOINT_DELAY_MS = 30_000;

/** Of the journal's room, what the pass before a checkpoint may use up. The syncs get the rest. */
const PASS_SHARE_OF_ROOM = 2 / 3;

export interface SegmentWriterOptions extends StoreServices {
  readonly root: string;
  readonly checkpoint: Checkpoint;
  readonly doubt: () => Doubt;
  /** How much gathers in memory before it is written. */
  readonly passBytes: number;
  /** At this much, commits wait. */
  readonly maxUnwrittenBytes: number;
}

/** A log's folder, and how it was at one place in the journal. */
export interface Written {
  readonly folder: LogFolder;
  readonly record: LogRecord;
}

export interface Recovered {
  readonly written: readonly Written[];
  readonly deletedIds: readonly number[];
  /** Gives the logs the replayed batches that are not in `written`. They fit in one journal file. */
  readonly appendAgain: () => void;
}

/** Every change up to one place in the journal that the folders do not have yet. */
interface Backlog {
  readonly deleted: readonly JournaledLog[];
  readonly updates: readonly (() => Promise<Written>)[];
  readonly isCheckpoint: boolean;
  readonly doubt: Doubt;
}

/**
 * Moves changes from memory to the logs' folders, in passes, which free memory as they go. Now and
 * then a pass is followed by a checkpoint, which frees journal files.
 *
 * Later passes go on while a checkpoint syncs. Its files may then be ahead of what it records, but
 * only by appends and by changes that the journal holds after its place, as at any time between two checkpoints.
 */
export class SegmentWriter {
  readonly #options: SegmentWriterOptions;
  /** Since the last pass, and since the last checkpoint. */
  readonly #changed = new Set<JournaledLog>();
  readonly #unrecorded = new Set<JournaledLog>();
  /** Until the remover has their folders. */
  #deleted: JournaledLog[] = [];
  readonly #deletedPaths = new Map<string, JournaledLog>();
  #deletedIds: number[] = [];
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

  isFolderTaken(log: JournaledLog): boolean {
    return this.#deletedPaths.has(log.folder.files.path);
  }

  changed(log: JournaledLog): void {
    this.#changed.add(log);
    this.#unrecorded.add(log);
    if (this.#isRunning && !this.#timer) this.#setTimer();
  }

  deleted(log: JournaledLog): void {
    this.#changed.delete(log);
    this.#unrecorded.delete(log);
    this.#deleted.push(log);
    this.#deletedPaths.set(log.folder.files.path, log);
    this.wake();
  }

  checkpointSoon(): void {
    this.#isOverdue = true;
    this.wake();
  }

  /** Starts a pass if one is due. */
  wake(): void {
    if (!this.#passes && this.#isPassDue) this.#passes = this.#runPasses();
  }

  /**
   * Starts the journal in this generation, with a checkpoint of what recovery has written. The old
   * journal counts until then, so a crash repeats the recovery.
   */
  async start(generation: number, { written, deletedIds, appendAgain }: Recovered): Promise<void> {
    const { doubt, journal, remover } = this.#options;
    const place = await journal.start(generation);
    appendAgain();
    await journal.committed();
    await journal.confirm();
    await this.#checkpoint({ ...place, isFinal: false, doubt: doubt() }, written, deletedIds);
    this.#isRunning = true;
    if (this.#unrecorded.size > 0) this.#setTimer();
    void remover.removeAll();
  }

  /** Ends with a checkpoint that leaves nothing to replay, unless a write has failed. */
  async close(logs: Iterable<JournaledLog>): Promise<void> {
    const { latch, remover } = this.#options;
    this.#isRunning = false;
    this.#clearTimer();
    await this.#passes;
    await this.#checkpointing;
    if (!latch.failure) await this.#runFinalPass(logs).catch((error: unknown) => latch.trip(error));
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
    const { journal, latch } = this.#options;
    try {
      do {
        const [place, backlog] = await journal.barrier(() =>
          this.#takeBacklog(this.#isCheckpointDue, async () => {}),
        );
        const written = await this.#updateFolders(backlog);
        if (backlog.isCheckpoint) this.#beginCheckpoint(place, backlog.doubt, written);
      } while (this.#isPassDue);
    } catch (error) {
      latch.trip(error);
    }
    this.#passes = undefined;
  }

  async #runFinalPass(logs: Iterable<JournaledLog>): Promise<void> {
    const { journal } = this.#options;
    const [place, backlog] = await journal.barrier(() => {
      for (const log of logs) {
        if (log.folder.segments.some(({ index }) => index.hasUnwritten)) this.changed(log);
      }
      const last = this.#takeBacklog(true, (folder) => folder.writeIndexes());
      journal.stop();
      return last;
    });
    const written = await this.#updateFolders(backlog);
    const head = { ...place, isFinal: true, doubt: backlog.doubt };
    await this.#checkpoint(head, written, this.#deletedIds);
  }

  #takeBacklog(isCheckpoint: boolean, finish: (folder: LogFolder) => Promise<void>): Backlog {
    const updates = Array.from(isCheckpoint ? this.#unrecorded : this.#changed, (log) =>
      log.takeJournaledUpdate(async () => {
        await finish(log.folder);
        return { folder: log.folder, record: log.folder.record };
      }),
    );
    this.#changed.clear();
    if (isCheckpoint) {
      this.#unrecorded.clear();
      this.#clearTimer();
    }
    const deleted = this.#deleted.splice(0);
    return { deleted, updates, isCheckpoint, doubt: this.#options.doubt() };
  }

  async #updateFolders({ deleted, updates, isCheckpoint }: Backlog): Promise<Written[]> {
    const { cache, lanes, remover } = this.#options;
    for (const log of deleted) {
      const { path } = log.folder.files;
      remover.add(log.folder);
      this.#deletedIds.push(log.id);
      if (this.#deletedPaths.get(path) === log) this.#deletedPaths.delete(path);
    }
    void remover.removeAll();

    const onUpdated = isCheckpoint ? this.#ration(PASS_SHARE_OF_ROOM, updates.length) : undefined;
    const written: Written[] = [];
    await lanes.forEach(updates, async (update) => {
      written.push(await update());
      onUpdated?.();
    });
    // A direct write outlives its log, and holds memory that no pass can take. If this one did not
    // wait for it, the next would be due at once, and so on until the write ended.
    for (const log of deleted) await log.finishUpdates();
    cache.passEnded();
    return written;
  }

  #beginCheckpoint(place: JournalPlace, doubt: Doubt, written: readonly Written[]): void {
    const head = { ...place, isFinal: false, doubt };
    this.#checkpointing = this.#checkpoint(head, written, this.#deletedIds.splice(0))
      .catch((error: unknown) => void this.#options.latch.trip(error))
      .then(() => {
        this.#checkpointing = undefined;
        this.wake();
      });
  }

  async #checkpoint(
    head: CheckpointHead,
    written: readonly Written[],
    deletedIds: readonly number[],
  ): Promise<void> {
    const { checkpoint, ports, journal, latch, remover, root } = this.#options;
    const { generation } = head;
    await this.#syncFolders(written.map(({ folder }) => folder));
    await remover.vacateAll();
    await ports.disk.syncDirectory(root);
    const logs = written.map(({ record }) => record);
    await latch.guard(() => checkpoint.write({ head, logs, deletedIds }));
    ports.logger.debug('journal.checkpoint', { root, generation });
    this.#maxFullness = Infinity;
    journal.release(generation);
  }

  async #syncFolders(folders: readonly LogFolder[]): Promise<void> {
    const { lanes } = this.#options;
    const unsynced = folders.filter((folder) => folder.files.isUnsynced);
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

  #setTimer(): void {
    const { clock } = this.#options.ports;
    this.#timer = { handle: clock.setTimeout(() => this.checkpointSoon(), CHECKPOINT_DELAY_MS) };
  }

  #clearTimer(): void {
    if (this.#timer) this.#options.ports.clock.clearTimeout(this.#timer.handle);
    this.#timer = undefined;
    this.#isOverdue = false;
  }
}
