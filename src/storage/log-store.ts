import { invariant } from '../model/invariant.ts';
import type { Log, LogName, SegmentLimits } from '../model/log.ts';
import type { Ports } from '../platform/ports.ts';
import { BatchCache } from './batch-cache.ts';
import { readCheckpoint } from './checkpoint.ts';
import { DiskLanes } from './disk-lanes.ts';
import { FolderRemover } from './folder-remover.ts';
import type { JournalEntry } from './journal-frame.ts';
import { replayJournal } from './journal-replay.ts';
import { Journal } from './journal.ts';
import { JournaledLog, type LogServices } from './journaled-log.ts';
import { LogFiles } from './log-files.ts';
import { LogFolder, type LogRecord } from './log-folder.ts';
import { OpenFiles } from './open-files.ts';
import { SegmentWriter } from './segment-writer.ts';
import { mapInSlices } from './slices.ts';
import type { FailureLatch } from './storage-failure.ts';
import { TimedDisk } from './timed-disk.ts';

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
  /** How many threads each kind of work on the segments may keep busy. */
  readonly threads: number;
  readonly openFiles: number;
}

const keyOf = ({ topicId, partition }: LogName) => `${topicId}/${partition}`;

/** Logs that share one journal, one cache and one writer of segments. */
export class LogStore {
  readonly #options: LogStoreOptions;
  readonly #disk: TimedDisk;
  readonly #journalDirectory: string;
  readonly #services: LogServices;
  readonly #writer: SegmentWriter;
  readonly #openFiles: OpenFiles;
  readonly #logs = new Map<string, JournaledLog>();
  #nextId = 0;

  static async recover(options: LogStoreOptions): Promise<LogStore> {
    const store = new LogStore(options);
    try {
      const generation = options.isNew ? await store.#layOut() : await store.#replay();
      await store.#writer.start(generation);
      for (const log of store.#logs.values()) {
        log.commitBegan();
        log.commitEnded();
      }
      return store;
    } catch (error) {
      await store.abandon();
      throw error;
    }
  }

  private constructor(options: LogStoreOptions) {
    const { latch, root, journalFileBytes } = options;
    this.#disk = new TimedDisk(options.ports.disk, options.ports.clock);
    const ports = { ...options.ports, disk: this.#disk };
    const journalDirectory = `${root}/journal`;
    const maxUnwrittenBytes = 2 * journalFileBytes;
    const wake = () => this.#writer.wake();
    const journal = new Journal({
      ports,
      latch,
      directory: journalDirectory,
      fileBytes: journalFileBytes,
      isBackedUp: () => this.#writer.isBehind,
      onNewFile: wake,
    });
    const shared = {
      journal,
      cache: new BatchCache(options.cacheBytes, maxUnwrittenBytes, wake),
      lanes: new DiskLanes(options.threads),
    };
    this.#options = { ...options, ports };
    this.#journalDirectory = journalDirectory;
    this.#openFiles = new OpenFiles(ports.disk, options.openFiles);
    this.#writer = new SegmentWriter({
      ...shared,
      ports,
      latch,
      root,
      journalDirectory,
      passBytes: journalFileBytes,
      maxUnwrittenBytes,
      // No commit waits for a removal, so a slow one must not count as a stall.
      remover: new FolderRemover({ ports: options.ports, latch, lanes: shared.lanes, root }),
    });
    this.#services = {
      ...shared,
      logger: ports.logger,
      changed: (log) => this.#writer.changed(log),
    };
  }

  /** How long the oldest operation in flight that a commit may have to wait for has taken. */
  get stalledMs(): number {
    return this.#disk.stalledMs;
  }

  /** The memory held by appended batches that are not yet in segments. */
  get unwrittenBytes(): number {
    return this.#services.cache.unwrittenBytes;
  }

  /** The recovered log, or an empty one that costs no I/O until it changes. */
  open(name: LogName): Log {
    return this.#logs.get(keyOf(name)) ?? this.#addEmpty(this.#nextId, name, false);
  }

  all(): Iterable<Log> {
    return this.#logs.values();
  }

  /** A crash before the next commit ends may undo it. */
  delete(log: Log): void {
    const key = keyOf(log.name);
    const own = this.#logs.get(key);
    if (own !== log) return;
    this.#logs.delete(key);
    if (!own.delete()) return;
    this.#writer.deleted(own);
    this.#options.ports.logger.info('log.deleted', { ...log.name });
  }

  async close(): Promise<void> {
    await this.#writer.close();
    await this.abandon();
  }

  /** Lets go of every file, and writes nothing more. */
  async abandon(): Promise<void> {
    await this.#services.journal.close();
    await this.#services.lanes.close();
    await this.#openFiles.closeAll();
  }

  /** This and `#replay` resolve with the generation that the journal goes on in. */
  async #layOut(): Promise<number> {
    const { ports, root } = this.#options;
    await ports.disk.makeDirectory(root);
    await ports.disk.makeDirectory(this.#journalDirectory);
    await ports.disk.syncDirectory(root);
    await ports.disk.syncDirectory('');
    return 0;
  }

  async #replay(): Promise<number> {
    const { ports } = this.#options;
    const { head, logs } = await readCheckpoint(ports, this.#journalDirectory);
    const byId = new Map<number, JournaledLog>();
    await mapInSlices(ports.clock, logs, (record) => {
      const log = this.#add(record, true);
      byId.set(log.id, log);
      this.#writer.adopt(log.folder);
    });
    if (head.isFinal) return head.generation + 1;

    let changes = 0;
    const last = await replayJournal(ports, this.#journalDirectory, head, (entry) => {
      changes++;
      this.#apply(byId, entry);
    });
    ports.logger.info('journal.replayed', { root: this.#options.root, changes });
    return last + 1;
  }

  #apply(byId: Map<number, JournaledLog>, { logId, change }: JournalEntry): void {
    if (change.type === 'describe' && !byId.has(logId)) {
      byId.set(logId, this.#addEmpty(logId, change.name, true));
    }
    const log = byId.get(logId);
    invariant(log, 'the journal describes a log before it changes it');
    switch (change.type) {
      case 'describe':
        log.segmentLimits = change.limits;
        return;
      case 'append':
        return log.append(change.batch);
      case 'truncate':
        return log.truncate(change.offset);
      case 'trim':
        return log.trim(change.offset);
      case 'reset':
        return log.reset(change.offset, change.epochs);
      case 'delete':
        return this.delete(log);
    }
  }

  #addEmpty(id: number, { topicId, topic, partition }: LogName, isRecorded: boolean): JournaledLog {
    const name = { topicId, topic, partition };
    const limits = this.#options.segmentLimits;
    const empty = { startOffset: 0, endOffset: 0, epochs: [], segments: [] };
    return this.#add({ id, name, limits, ...empty }, isRecorded);
  }

  #add(record: LogRecord, isRecorded: boolean): JournaledLog {
    const { ports, root } = this.#options;
    const files = new LogFiles(ports.disk, this.#openFiles, root, record.name);
    const folder = new LogFolder(ports, files, record, () => {
      if (this.#logs.get(keyOf(log.name)) === log) this.#writer.changed(log);
    });
    const log: JournaledLog = new JournaledLog(this.#services, folder, record, isRecorded);
    this.#logs.set(keyOf(record.name), log);
    this.#nextId = Math.max(this.#nextId, record.id + 1);
    return log;
  }
}
