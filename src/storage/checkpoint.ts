/**
 * The durable record of how far each log's own files are synced, and where the journal takes over.
 * With many logs, most rest in a base file, so a checkpoint costs about as much as has changed.
 */
import type { Ports } from '../platform/ports.ts';
import type { JournalPlace } from './journal-frame.ts';
import type { LogRecord } from './log-record.ts';
import { readSealedFile, writeSealedFile, type SealedFile } from './sealed-file.ts';
import { mapInSlices } from './slices.ts';

const MIN_CHANGES_PER_BASE = 64;

/** What is owed to an earlier stop: its last commit may have been cut, or whole logs lost. */
export type Doubt = 'none' | 'unclean' | 'lost';

export interface CheckpointHead extends JournalPlace {
  /** The node stopped here, so the journal holds nothing more. */
  readonly isFinal: boolean;
  readonly doubt: Doubt;
}

interface FirstLine extends CheckpointHead {
  /** Counts the base files. 0 if there is none. */
  readonly base: number;
  readonly deletedIds: readonly number[];
}

/** What is new since the last checkpoint. */
export interface CheckpointChanges {
  readonly head: CheckpointHead;
  readonly logs: readonly LogRecord[];
  readonly deletedIds: readonly number[];
}

export interface StoredCheckpoint {
  readonly files: readonly SealedFile[];
  /** Undefined if it is lost. */
  readonly head: CheckpointHead | undefined;
  readonly logs: readonly LogRecord[];
}

/** A base file of another time has a good checksum, but would have every log cut back to that time. */
const baseLineOf = (base: number) => JSON.stringify({ base });

export class Checkpoint {
  readonly #ports: Pick<Ports, 'clock' | 'disk'>;
  readonly #directory: string;
  /** Each log's line, by id. */
  readonly #lines = new Map<number, string>();
  /** The logs that the base file does not have as they are. */
  readonly #changedIds = new Set<number>();
  #base = 0;
  #linesSinceBase = 0;

  constructor(ports: Pick<Ports, 'clock' | 'disk'>, directory: string) {
    this.#ports = ports;
    this.#directory = directory;
  }

  async read(): Promise<StoredCheckpoint> {
    const { clock, disk } = this.#ports;
    const main = await readSealedFile(disk, `${this.#directory}/checkpoint`);
    if (!main.lines) return { files: [main], head: undefined, logs: [] };
    const [firstLine, ...changed] = main.lines;
    const { base, deletedIds, ...head } = JSON.parse(firstLine!) as FirstLine;
    const baseFile = base > 0 ? await readSealedFile(disk, this.#basePath(base)) : undefined;
    const files = baseFile ? [main, baseFile] : [main];
    const [baseLine, ...resting] = baseFile?.lines ?? [];
    if (baseFile && baseLine !== baseLineOf(base)) return { files, head: undefined, logs: [] };

    const logs = new Map<number, LogRecord>();
    const take = (line: string) => {
      const log = JSON.parse(line) as LogRecord;
      logs.set(log.id, log);
      this.#lines.set(log.id, line);
      return log.id;
    };
    await mapInSlices(clock, resting, take);
    for (const id of await mapInSlices(clock, changed, take)) this.#changedIds.add(id);
    for (const id of deletedIds) logs.delete(id);
    this.#forget(deletedIds);
    this.#base = base;
    return { files, head, logs: [...logs.values()] };
  }

  async write({ head, logs, deletedIds }: CheckpointChanges): Promise<void> {
    const { clock, disk } = this.#ports;
    await mapInSlices(clock, logs, (log) => {
      this.#lines.set(log.id, JSON.stringify(log));
      this.#changedIds.add(log.id);
    });
    this.#forget(deletedIds);

    // A new base is worth its cost once as much has gone into repeating lines that did not change.
    this.#linesSinceBase += this.#changedIds.size - logs.length;
    if (this.#linesSinceBase >= Math.max(this.#lines.size, MIN_CHANGES_PER_BASE)) {
      await this.#writeBase();
    }
    const ids = [...this.#changedIds];
    const first: FirstLine = {
      ...head,
      base: this.#base,
      deletedIds: this.#base > 0 ? ids.filter((id) => !this.#lines.has(id)) : [],
    };
    const lines = ids.flatMap((id) => this.#lines.get(id) ?? []);
    await writeSealedFile(disk, `${this.#directory}/checkpoint`, [JSON.stringify(first), ...lines]);
  }

  #forget(deletedIds: readonly number[]): void {
    for (const id of deletedIds) {
      this.#lines.delete(id);
      this.#changedIds.add(id);
    }
  }

  async #writeBase(): Promise<void> {
    const lines = [...this.#lines.values()];
    this.#base = lines.length > 0 ? this.#base + 1 : 0;
    if (this.#base > 0) {
      await writeSealedFile(this.#ports.disk, this.#basePath(this.#base), [
        baseLineOf(this.#base),
        ...lines,
      ]);
    }
    this.#changedIds.clear();
    this.#linesSinceBase = 0;
  }

  /** Two names take turns, so the one that the checkpoint on disk needs is never overwritten. */
  #basePath(base: number): string {
    return `${this.#directory}/base-${base % 2}`;
  }
}
