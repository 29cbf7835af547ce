/** Reads what a store's checkpoint, journal and, if need be, folders say of its logs. It changes no file. */
import { invariant } from '../model/invariant.ts';
import type { LogName, SegmentLimits } from '../model/log.ts';
import type { Ports } from '../platform/ports.ts';
import type { Doubt, StoredCheckpoint } from './checkpoint.ts';
import { surveyFolder } from './folder-survey.ts';
import type { JournalEntry } from './journal-frame.ts';
import { replayJournal } from './journal-replay.ts';
import { logNameOf, type LogFiles } from './log-files.ts';
import { emptyRecord, logKeyOf, type LogRecord } from './log-record.ts';
import { ReplayedLog } from './replayed-log.ts';

export interface HistorySource {
  readonly ports: Pick<Ports, 'clock' | 'disk' | 'logger'>;
  readonly root: string;
  readonly segmentLimits: SegmentLimits;
  filesOf(name: LogName): LogFiles;
}

export const journalDirectoryOf = (root: string) => `${root}/journal`;

export class StoreHistory {
  /** By id. */
  readonly logs = new Map<number, ReplayedLog>();
  readonly deleted: LogRecord[] = [];
  readonly journalDamage: { readonly path: string; readonly position: number }[] = [];
  doubt: Doubt = 'none';
  nextGeneration = 0;
  nextId = 0;
  readonly #source: HistorySource;
  readonly #idsByKey = new Map<string, number>();
  #hasLostChanges = false;

  static async read(
    source: HistorySource,
    { head, logs }: StoredCheckpoint,
  ): Promise<StoreHistory> {
    const history = new StoreHistory(source);
    const { ports, root } = source;
    for (const record of logs) history.#add(record);
    if (head) {
      history.doubt = head.doubt === 'none' && !head.isFinal ? 'unclean' : head.doubt;
      history.nextGeneration = 1 + (head.isFinal ? head.generation : await history.#replay(head));
    } else {
      ports.logger.error('checkpoint.lost', { root });
      history.#hasLostChanges = true;
    }
    await history.#surveyKnown();
    if (history.#hasLostChanges) await history.#surveyUnknown();
    return history;
  }

  constructor(source: HistorySource) {
    this.#source = source;
  }

  /** The deleted logs whose folders no later log has taken over. */
  get abandoned(): LogRecord[] {
    return this.deleted.filter(({ name }) => !this.logs.has(this.#idsByKey.get(logKeyOf(name))!));
  }

  async #replay(head: NonNullable<StoredCheckpoint['head']>): Promise<number> {
    const { ports, root } = this.#source;
    let changes = 0;
    const lastGeneration = await replayJournal(ports, journalDirectoryOf(root), head, {
      change: (entry) => {
        changes++;
        this.#apply(entry);
      },
      damage: (path, position, isKnown) => {
        ports.logger.error('journal.damaged', { path, position });
        this.journalDamage.push({ path, position });
        if (isKnown) return;
        this.#hasLostChanges = true;
        for (const log of this.logs.values()) log.loseChanges();
      },
    });
    ports.logger.info('journal.replayed', { root, changes });
    return lastGeneration;
  }

  #apply({ logId, change }: JournalEntry): void {
    this.nextId = Math.max(this.nextId, logId + 1);
    if (!this.logs.has(logId) && (change.type === 'describe' || change.type === 'written')) {
      const { name, limits } = change.type === 'describe' ? change : change.record;
      const added = this.#add(emptyRecord(logId, name, limits));
      if (this.#hasLostChanges) added.loseChanges();
    }
    const log = this.logs.get(logId);
    invariant(log || this.#hasLostChanges, 'the journal describes a log before it changes it');
    if (change.type === 'delete') this.#delete(logId);
    else log?.apply(change);
  }

  #add(record: LogRecord): ReplayedLog {
    // A name is used again only after a deletion, even if the journal has lost that.
    this.#delete(this.#idsByKey.get(logKeyOf(record.name)) ?? -1);
    const log = new ReplayedLog(record);
    this.logs.set(record.id, log);
    this.#idsByKey.set(logKeyOf(record.name), record.id);
    this.nextId = Math.max(this.nextId, record.id + 1);
    return log;
  }

  #delete(id: number): void {
    const log = this.logs.get(id);
    if (this.logs.delete(id)) this.deleted.push(log!.record);
  }

  async #surveyKnown(): Promise<void> {
    const deletedKeys = new Set(this.deleted.map(({ name }) => logKeyOf(name)));
    for (const log of this.logs.values()) {
      // The folder may still be that of a deleted log with the same name.
      if (!log.needsSurvey || deletedKeys.has(logKeyOf(log.record.name))) continue;
      const found = await this.#survey({ ...log.update.state, segments: log.record.segments });
      if (found) log.consider(found);
    }
  }

  async #surveyUnknown(): Promise<void> {
    const { ports, root, segmentLimits } = this.#source;
    this.doubt = 'lost';
    for (const folderName of await ports.disk.list(root)) {
      const name = logNameOf(folderName);
      if (!name || this.#idsByKey.has(logKeyOf(name))) continue;
      const found = await this.#survey(emptyRecord(this.nextId, name, segmentLimits));
      if (found) this.#add(found).loseChanges();
    }
  }

  #survey(known: LogRecord): Promise<LogRecord | undefined> {
    return surveyFolder(this.#source.filesOf(known.name), known, this.#source.ports.clock.now());
  }
}
