import { baseOffsetOf } from '../model/batch-header.ts';
import type { LogFolder } from './log-folder.ts';
import type { LogRecord } from './log-record.ts';
import { Semaphore } from './semaphore.ts';
import { closed } from './storage-failure.ts';
import type { StoreServices } from './store-services.ts';

/**
 * Each log takes a sync of its own, and keeps a thread for that long. Past this many the journal,
 * which has one sync for all, is sooner done even though it writes each byte again.
 */
const MAX_LOGS_PER_THREAD = 4;

/** What a direct writer needs of its log. */
export interface WrittenLog {
  readonly folder: LogFolder;
  /** The journal has synced every change but appends, so the folder may be given them all. */
  readonly isSettled: boolean;
  readonly isDeleted: boolean;
  /** A deleted log of the same name may still have its folder. */
  readonly isFolderTaken: boolean;
  takeUpdate<Value>(isUrgent: boolean, then: () => Promise<Value>): () => Promise<Value>;
  journalBatch(batch: Buffer): void;
  journalRecord(record: LogRecord): void;
}

/**
 * Brings one log's folder up to date ahead of the next pass. That is how a large batch skips the
 * journal: it is withheld, written to its segment and synced, and the journal gets only a record of
 * the folder, which stands for every earlier change.
 *
 * Such a record must not follow a change that it does not include. So appends that come meanwhile
 * are withheld too, and anything else first calls `giveUp`, after which the journal has it all.
 */
export class DirectWriter {
  readonly #services: StoreServices;
  readonly #log: WrittenLog;
  readonly #turns = new Semaphore(1);
  #withheld: Buffer[] = [];
  #isRecording = false;
  #isWriteQueued = false;

  constructor(services: StoreServices, log: WrittenLog) {
    this.#services = services;
    this.#log = log;
  }

  /** Where the batches that the journal does not know of begin. */
  get withheldOffset(): number {
    return this.#withheld.length > 0 ? baseOffsetOf(this.#withheld[0]!) : Infinity;
  }

  /** Says whether it has taken on the batch. */
  withhold(batch: Buffer): boolean {
    const { directBytes, directWriters, lanes, ports } = this.#services;
    if (!this.#isRecording && this.#withheld.length === 0) {
      const log = this.#log;
      if (batch.length < directBytes) return false;
      if (directWriters.size >= MAX_LOGS_PER_THREAD * lanes.threadCount) return false;
      if (!log.isSettled || log.isFolderTaken) return false;
    }
    this.#withheld.push(batch);
    if (!directWriters.has(this)) {
      directWriters.add(this);
      ports.clock.defer(() => this.#inBackground(this.#drain()));
    }
    return true;
  }

  giveUp(): void {
    this.#isRecording = false;
    if (this.#withheld.length === 0) return;
    for (const batch of this.#withheld.splice(0)) this.#log.journalBatch(batch);
  }

  writeSoon(): void {
    if (this.#isWriteQueued || this.#log.isFolderTaken) return;
    this.#isWriteQueued = true;
    this.#inBackground(this.write());
  }

  /** Resolves when the folder has every change so far, unsynced. */
  async write(): Promise<void> {
    await this.#inTurn(() => {
      this.#isWriteQueued = false;
      return this.#log.takeUpdate(false, async () => true)();
    });
  }

  /** Resolves when the folder as it is now is what a restart would find, or the log is deleted. */
  async record(): Promise<void> {
    while (!this.#log.isDeleted && !(await this.#inTurn(() => this.#writeAndRecord())));
    await this.#services.journal.committed();
  }

  async #drain(): Promise<void> {
    while (this.#withheld.length > 0) {
      await this.#inTurn(async () => {
        const bytes = this.#withheld.reduce((sum, batch) => sum + batch.length, 0);
        if (bytes >= this.#services.directBytes) return this.#writeAndRecord();
        this.giveUp();
        return false;
      });
    }
    this.#services.directWriters.delete(this);
  }

  /** False if it was given up meanwhile. */
  async #writeAndRecord(): Promise<boolean> {
    const log = this.#log;
    const { folder } = log;
    const count = this.#withheld.length;
    this.#isRecording = true;
    const { changed, record } = await log.takeUpdate(true, async () => {
      await folder.files.syncWithName();
      const segments = folder.segments.filter((segment) => !segment.isRecorded);
      for (const segment of segments) segment.isRecorded = true;
      return { changed: segments, record: folder.recordOf(segments) };
    })();
    if (!this.#isRecording) {
      for (const segment of changed) segment.isRecorded = false;
      return false;
    }
    this.#isRecording = false;
    this.#withheld.splice(0, count);
    log.journalRecord(record);
    if (count > 0) this.#services.ports.logger.debug('log.written-directly', { batches: count });
    return true;
  }

  #inTurn(work: () => Promise<boolean>): Promise<boolean> {
    const { journal, latch } = this.#services;
    return this.#turns.run(async () => {
      while (!this.#log.isSettled) await journal.committed();
      if (latch.failure || !journal.isRunning) throw latch.failure ?? closed();
      if (this.#log.isDeleted) return false;
      return work().catch((error: unknown) => {
        throw journal.isRunning ? latch.trip(error) : closed();
      });
    });
  }

  /** A failure has tripped the latch, or else the store has closed. */
  #inBackground(work: Promise<void>): void {
    work.catch(() => {});
  }
}
