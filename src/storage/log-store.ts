import type { Log, LogName, ScratchFile, SegmentLimits } from '../model/log.ts';
import type { Durations } from '../model/vitals.ts';
import type { DiskSpace, Ports } from '../platform/ports.ts';
import { BatchCache } from './batch-cache.ts';
import { Checkpoint, type Doubt } from './checkpoint.ts';
import { DiskLanes } from './disk-lanes.ts';
import { recoverFolders } from './folder-recovery.ts';
import { FolderRemover } from './folder-remover.ts';
import { Journal } from './journal.ts';
import { JournaledLog, type LogServices } from './journaled-log.ts';
import { LogFiles } from './log-files.ts';
import { LogFolder } from './log-folder.ts';
import { emptyRecord, logKeyOf, type LogRecord } from './log-record.ts';
import { OpenFiles } from './open-files.ts';
import { ReadAhead } from './read-ahead.ts';
import { ScratchSpace } from './scratch-space.ts';
import { Scrubber, type ScrubOptions } from './scrubber.ts';
import { mendSealedFile } from './sealed-file.ts';
import { SegmentWriter } from './segment-writer.ts';
import { SpaceGauge } from './space-gauge.ts';
import type { FailureLatch } from './storage-failure.ts';
import { journalDirectoryOf, StoreHistory } from './store-history.ts';
import { TimedDisk } from './timed-disk.ts';

const TICK_MS = 1000;
const STEPS_PER_PASS = 8;

/** From about this size, writing a batch twice costs more than a sync of its own. */
const MAX_DIRECT_BYTES = 128 * 1024;

export interface LogStoreOptions {
  readonly ports: Pick<Ports, 'clock' | 'disk' | 'logger' | 'random'>;
  readonly latch: FailureLatch;
  /** The folder that holds the journal and a folder for each log. */
  readonly root: string;
  /** There is no checkpoint yet. */
  readonly isNew: boolean;
  readonly segmentLimits: SegmentLimits;
  readonly journalFileBytes: number;
  readonly cacheBytes: number;
  readonly minFreeBytes: number;
  readonly scrub: ScrubOptions;
  /** How many threads each kind of work on the segments may keep busy. */
  readonly threads: number;
  readonly openFiles: number;
}

/** Logs that share one journal, one cache and one writer of segments. */
export class LogStore {
  /** Called when a read or the scrub has added to a log's `damage`, in a turn of its own. */
  onDamage: (log: Log) => void = () => {};
  readonly #options: LogStoreOptions;
  readonly #disk: TimedDisk;
  readonly #services: LogServices;
  readonly #checkpoint: Checkpoint;
  readonly #writer: SegmentWriter;
  readonly #openFiles: OpenFiles;
  readonly #gauge: SpaceGauge;
  readonly #scrubber: Scrubber;
  readonly #logs = new Map<string, JournaledLog>();
  #nextId = 0;
  #doubt: Doubt = 'none';
  #timer: unknown;

  static async recover(options: LogStoreOptions): Promise<LogStore> {
    const store = new LogStore(options);
    try {
      await store.#recover();
      store.#scheduleTick();
      return store;
    } catch (error) {
      await store.abandon();
      throw error;
    }
  }
  #appendedBytes = 0;

  private constructor(options: LogStoreOptions) {
    const { latch, root, journalFileBytes } = options;
    this.#disk = new TimedDisk(options.ports.disk, options.ports.clock);
    const ports = { ...options.ports, disk: this.#disk };
    const maxUnwrittenBytes = 2 * journalFileBytes;
    const stepBytes = journalFileBytes / STEPS_PER_PASS;
    const wake = () => this.#writer.wake();
    const cache = new BatchCache(options.cacheBytes, maxUnwrittenBytes, wake);
    const lanes = new DiskLanes(options.threads);
    // No commit waits for these, so a slow one must not count as a stall.
    const untimed = { ports: options.ports, latch, lanes, root };
    const gauge = new SpaceGauge(options.ports, options.minFreeBytes, () => cache.unwrittenBytes);
    this.#services = {
      ports,
      latch,
      cache,
      lanes,
      readAhead: new ReadAhead(lanes, ports.logger),
      stepBytes,
      directBytes: Math.min(stepBytes, MAX_DIRECT_BYTES),
      directWriters: new Set(),
      remover: new FolderRemover(untimed),
      scratch: new ScratchSpace({ ...untimed, gauge }),
      journal: new Journal({
        ports,
        latch,
        directory: journalDirectoryOf(root),
        fileBytes: journalFileBytes,
        isBackedUp: () => this.#writer.isBehind,
        onNewFile: wake,
      }),
      changed: (log) => this.#writer.changed(log),
      appended: (byteCount) => {
        this.#appendedBytes += byteCount;
        gauge.appended(byteCount);
      },
      isFolderTaken: (log) => this.#writer.isFolderTaken(log),
      suspects: new Set(),
    };
    this.#options = { ...options, ports };
    this.#gauge = gauge;
    this.#openFiles = new OpenFiles(ports.disk, options.openFiles);
    this.#checkpoint = new Checkpoint(ports, journalDirectoryOf(root));
    this.#scrubber = new Scrubber(this.#services, options.scrub, () => [...this.#logs.values()]);
    this.#writer = new SegmentWriter({
      ...this.#services,
      root,
      checkpoint: this.#checkpoint,
      doubt: () => this.#doubt,
      passBytes: journalFileBytes,
      maxUnwrittenBytes,
    });
  }

  /** How long the oldest operation in flight that a commit may have to wait for has taken. */
  get stalledMs(): number {
    return this.#disk.stalledMs;
  }

  /** To all logs, since the store was opened. */
  get appendedBytes(): number {
    return this.#appendedBytes;
  }

  /** The memory held by appended batches that are not yet in segments. */
  get unwrittenBytes(): number {
    return this.#services.cache.unwrittenBytes;
  }

  /** Writers should stop. Every method still works, on the room that is kept in reserve. */
  get isFull(): boolean {
    return this.#gauge.isFull;
  }

  /** As it was up to a second ago. */
  get space(): DiskSpace {
    return this.#gauge.space;
  }

  get syncTimes(): Durations {
    return this.#services.journal.syncTimes;
  }

  /** Some log's tail is suspect, or there has been an unclean stop since `trustUnopened`. */
  get isInDoubt(): boolean {
    return this.#doubt !== 'none' || this.#services.suspects.size > 0;
  }

  /**
   * Damage to the journal or the checkpoint may have taken whole logs, so until this is called each
   * that opens empty has a suspect tail. A crash may undo it.
   */
  trustUnopened(): void {
    if (this.#doubt === 'lost') this.#writer.checkpointSoon();
    this.#doubt = 'none';
  }

  /** The recovered log, or an empty one that costs no I/O until it changes. */
  open(name: LogName): Log {
    const known = this.#logs.get(logKeyOf(name));
    if (known) return known;
    const record = emptyRecord(this.#nextId++, name, this.#options.segmentLimits);
    const log = this.#add(this.#folderOf(record), false);
    log.setTailSuspect(this.#doubt === 'lost');
    return log;
  }

  all(): Iterable<Log> {
    return this.#logs.values();
  }

  /** A crash before the next commit ends may undo it. */
  delete(log: Log): void {
    const key = logKeyOf(log.name);
    const own = this.#logs.get(key);
    if (own !== log) return;
    this.#logs.delete(key);
    if (!own.delete()) return;
    this.#writer.deleted(own);
    this.#options.ports.logger.info('log.deleted', { ...log.name });
  }

  scratchFile(): Promise<ScratchFile> {
    return this.#services.scratch.create();
  }

  async close(): Promise<void> {
    this.#stopTicking();
    await this.#writer.close(this.#logs.values());
    await this.abandon();
  }

  /** Lets go of every file, and writes nothing more. */
  async abandon(): Promise<void> {
    this.#stopTicking();
    await this.#services.journal.close();
    await this.#services.lanes.close();
    await this.#services.scratch.close();
    await this.#openFiles.closeAll();
  }

  async #recover(): Promise<void> {
    const { remover, scratch, directBytes } = this.#services;
    const history = await this.#readHistory();
    this.#nextId = history.nextId;
    this.#doubt = history.doubt;
    await scratch.recover();
    await remover.recover();
    for (const record of history.abandoned) remover.add(this.#folderOf(record));
    await remover.vacateAll();

    const limits = { journalFileBytes: this.#options.journalFileBytes, directBytes };
    const folderOf = (record: LogRecord) => this.#folderOf(record);
    const recovered = await recoverFolders([...history.logs.values()], folderOf, limits);
    const logs = recovered.map(({ folder }) => this.#add(folder, true));
    await this.#writer.start(history.nextGeneration, {
      written: recovered
        .filter(({ isChanged }) => isChanged)
        .map(({ folder }) => ({ folder, record: folder.record })),
      deletedIds: history.deleted.map(({ id }) => id),
      appendAgain() {
        for (const [index, { carried }] of recovered.entries()) {
          for (const batch of carried.splice(0)) logs[index]!.append(batch);
        }
      },
    });
    await this.#gauge.measure();
  }

  async #readHistory(): Promise<StoreHistory> {
    const { ports, root, isNew, segmentLimits } = this.#options;
    const { disk } = ports;
    const source = { ports, root, segmentLimits, filesOf: (name: LogName) => this.#filesOf(name) };
    const stored = isNew ? undefined : await this.#checkpoint.read();
    if (!stored?.head) {
      await disk.makeDirectory(root);
      await disk.makeDirectory(journalDirectoryOf(root));
      await disk.syncDirectory(root);
      await disk.syncDirectory('');
    }
    if (!stored) return new StoreHistory(source);
    // A killed process may have left a rename that only the page cache knows of.
    await disk.syncDirectory(journalDirectoryOf(root));
    for (const file of stored.files) await mendSealedFile(ports, file);
    return StoreHistory.read(source, stored);
  }

  #filesOf(name: LogName): LogFiles {
    return new LogFiles(this.#disk, this.#openFiles, this.#options.root, name);
  }

  #folderOf(record: LogRecord): LogFolder {
    return new LogFolder(this.#options.ports, this.#filesOf(record.name), record);
  }

  #add(folder: LogFolder, isRecorded: boolean): JournaledLog {
    const log = new JournaledLog(this.#services, folder, folder.recordOf([]), isRecorded);
    folder.onFinding = (isDamage) => {
      if (log.isDeleted) return;
      this.#writer.changed(log);
      if (!isDamage) return;
      this.#options.ports.clock.defer(() => {
        if (this.#services.journal.isRunning && log.damage.length > 0) this.onDamage(log);
      });
    };
    this.#logs.set(logKeyOf(log.name), log);
    return log;
  }

  #scheduleTick(): void {
    const { clock } = this.#options.ports;
    this.#timer = clock.setTimeout(() => {
      this.#scheduleTick();
      this.#services.readAhead.expire();
      if (this.#options.latch.failure) return;
      const nowMs = clock.now();
      for (const log of this.#logs.values()) log.rollIfOld(nowMs);
      // If it fails, the latch has been told.
      this.#services.journal.confirm().catch(() => {});
      void this.#gauge.measure();
      void this.#scrubber.tick();
    }, TICK_MS);
  }

  #stopTicking(): void {
    if (this.#timer !== undefined) this.#options.ports.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
