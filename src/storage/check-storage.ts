/** Verifies a stopped node's data folder, as it would be after recovery. */
import { KeelsonError } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';
import type { LogName, OffsetRange } from '../model/log.ts';
import type { Logger, Ports, StateStore } from '../platform/ports.ts';
import { checkedStateStore, isStateDamage, STATE_PATH } from './checked-state-store.ts';
import { Checkpoint } from './checkpoint.ts';
import { ELECTION_PATH, METADATA_ROOT, TOPICS_ROOT } from './data-folder.ts';
import { readIdentity } from './identity.ts';
import { LogFiles } from './log-files.ts';
import { clipRanges, overlaps } from './log-record.ts';
import { OpenFiles } from './open-files.ts';
import type { ReplayedLog } from './replayed-log.ts';
import { readSealedFile, type SealedFile } from './sealed-file.ts';
import { Segment } from './segment.ts';
import { journalDirectoryOf, StoreHistory } from './store-history.ts';

export interface LogReport extends LogName {
  readonly startOffset: number;
  readonly endOffset: number;
  readonly bytes: number;
  readonly damage: readonly OffsetRange[];
  /** It may have reached further than `endOffset`. */
  readonly isTailSuspect: boolean;
}

export interface FileProblem {
  readonly path: string;
  /** Completes a sentence that starts with the path. */
  readonly problem: string;
}

export interface StorageReport {
  readonly isHealthy: boolean;
  /** Undefined if the identity is lost. */
  readonly nodeId: number | undefined;
  readonly clusterId: Uuid | undefined;
  readonly wasCleanStop: boolean;
  /** The metadata log comes first. */
  readonly logs: readonly LogReport[];
  /** Damage outside the batches of a segment. */
  readonly files: readonly FileProblem[];
}

type CheckPorts = Pick<Ports, 'clock' | 'disk' | 'logger' | 'openStateStore'>;

const BAD_COPY = 'is missing or has a wrong checksum';
const ANY_LIMITS = { bytes: Infinity, ageMs: Infinity };

/**
 * Changes nothing, but that LevelDB tidies its own files when it takes the folder's lock. Rejects with
 * `DATA_FOLDER_UNUSABLE` if the folder is in use, newer, or no data folder. `name` is for those messages.
 */
export async function checkStorage(ports: CheckPorts, name: string): Promise<StorageReport> {
  const { disk } = ports;
  const { file, identity } = await readIdentity(disk, name);
  const names = await disk.list('');
  if (!identity && !names.includes(TOPICS_ROOT) && !names.includes(METADATA_ROOT)) {
    throw new KeelsonError('DATA_FOLDER_UNUSABLE', `${name} is not a Keelson data folder.`);
  }

  const check = new Check(ports);
  try {
    await check.lockState();
    check.noteCopies(file);
    check.noteCopies(await readSealedFile(disk, ELECTION_PATH));
    for (const root of [METADATA_ROOT, TOPICS_ROOT]) await check.checkStore(root);
  } finally {
    await check.close();
  }
  const { files, logs, wasCleanStop } = check;
  const isHealthy =
    files.length === 0 && logs.every((log) => log.damage.length === 0 && !log.isTailSuspect);
  const { nodeId, clusterId } = identity ?? {};
  return { isHealthy, nodeId, clusterId, wasCleanStop, logs, files };
}

class Check {
  readonly files: FileProblem[] = [];
  readonly logs: LogReport[] = [];
  wasCleanStop = true;
  readonly #ports: CheckPorts;
  readonly #openFiles: OpenFiles;
  #state: StateStore | undefined;

  constructor(ports: CheckPorts) {
    this.#ports = ports;
    this.#openFiles = new OpenFiles(ports.disk, 8);
  }

  async lockState(): Promise<void> {
    const note = (problem: string) => void this.files.push({ path: STATE_PATH, problem });
    const logger: Logger = {
      ...this.#ports.logger,
      warn: (_, fields) => note(`has a damaged value under ${JSON.stringify(fields?.key)}`),
    };
    try {
      this.#state = await this.#ports.openStateStore();
      await checkedStateStore(this.#state, (write) => write(), logger).entries('');
    } catch (error) {
      if (!isStateDamage(error)) throw error;
      note('cannot be read');
    }
  }

  noteCopies({ damagedPaths }: SealedFile): void {
    for (const path of damagedPaths) this.files.push({ path, problem: BAD_COPY });
  }

  async checkStore(root: string): Promise<void> {
    const ports = this.#ports;
    const filesOf = (name: LogName) => new LogFiles(ports.disk, this.#openFiles, root, name);
    const stored = await new Checkpoint(ports, journalDirectoryOf(root)).read();
    for (const file of stored.files) this.noteCopies(file);
    this.wasCleanStop &&= stored.head?.isFinal === true;

    const source = { ports, root, segmentLimits: ANY_LIMITS, filesOf };
    const history = await StoreHistory.read(source, stored);
    for (const { path, position } of history.journalDamage) {
      this.files.push({ path, problem: `is damaged or missing at byte ${position}` });
    }
    for (const log of history.logs.values()) await this.#checkLog(log, filesOf(log.record.name));
  }

  async close(): Promise<void> {
    await this.#openFiles.closeAll();
    await this.#state?.close();
  }

  async #checkLog(log: ReplayedLog, files: LogFiles): Promise<void> {
    const { state, cutOffset } = log.update;
    const { name, startOffset, endOffset, isTailSuspect } = state;
    const home = { files, epochs: log.record.epochs, indexRebuilt() {}, damageFound() {} };
    const present = new Set(await files.list());
    const holes: OffsetRange[] = [];
    let bytes = 0;
    for (const record of log.record.segments) {
      if (!overlaps(record, startOffset, cutOffset)) continue;
      const swapName = present.has(record.swapName ?? '') ? record.swapName : undefined;
      const segment = new Segment(home, { ...record, swapName });
      await segment.verify([segment.first], Math.min(record.endOffset, cutOffset));
      holes.push(...clipRanges(segment.holes, startOffset, cutOffset));
      bytes += record.bytes;
      // A crash may leave the indexes of a log that was changing ahead of their record.
      if (!log.isChanged && !(await segment.index.load())) {
        this.files.push({ path: segment.path, problem: 'has an index that must be rebuilt' });
      }
    }
    for (const appended of log.appended) {
      if (Buffer.isBuffer(appended)) bytes += appended.length;
      else holes.push(appended);
    }
    const damage = clipRanges(holes, startOffset, endOffset);
    this.logs.push({ ...name, startOffset, endOffset, bytes, damage, isTailSuspect });
  }
}
