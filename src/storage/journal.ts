import { KeelsonError } from '../model/errors.ts';
import { invariant } from '../model/invariant.ts';
import { Histogram } from '../model/vitals.ts';
import type { Ports } from '../platform/ports.ts';
import { JOURNAL_FILE_COUNT, JournalFile } from './journal-file.ts';
import { Frame, type Change, type JournalPlace } from './journal-frame.ts';
import { asStorageFailure, closed, type FailureLatch } from './storage-failure.ts';

/** Recovery begins a generation before it lets go of the old ones, so one file stays spare. */
const MAX_FILES_IN_USE = JOURNAL_FILE_COUNT - 1;

/** A log with changes in the next commit. */
export interface Committer {
  commitBegan(): void;
  commitEnded(): void;
}

export interface JournalOptions {
  readonly ports: Pick<Ports, 'clock' | 'disk' | 'logger' | 'random'>;
  readonly latch: FailureLatch;
  readonly directory: string;
  readonly fileBytes: number;
  /** While this holds, commits wait. `resume` says that it may have changed. */
  readonly isBackedUp: () => boolean;
  readonly onNewFile: () => void;
}

interface Barrier {
  reached(): void;
  resolve(place: JournalPlace): void;
  reject(error: unknown): void;
}

/**
 * The changes to many logs, in one order, with one write in flight. Whatever arrives meanwhile goes
 * into the next. It records nothing before `start`, nor after `stop`.
 */
export class Journal {
  readonly syncTimes = new Histogram();
  readonly #options: JournalOptions;
  readonly #frame = new Frame();
  #committers: Committer[] = [];
  readonly #waiters = new Set<(error: unknown) => void>();
  #barrier: Barrier | undefined;
  #file: JournalFile | undefined;
  #oldestGeneration = 0;
  #state: 'stopped' | 'idle' | 'busy' | 'stalled' = 'stopped';
  #commit: Promise<void> | undefined;
  /** Whether a frame follows the last one with changes, or is about to. */
  #confirmation: 'missing' | 'wanted' | 'written' = 'written';

  constructor(options: JournalOptions) {
    this.#options = options;
  }

  get isRunning(): boolean {
    return this.#state !== 'stopped';
  }

  get filesInUse(): number {
    return this.#file ? this.#file.place.generation - this.#oldestGeneration + 1 : 0;
  }

  /** How much of its room it has used: at 1, commits wait for `release`. */
  get fullness(): number {
    const lastFileShare = Math.min((this.#file?.place.position ?? 0) / this.#options.fileBytes, 1);
    return (this.filesInUse - 1 + lastFileShare) / MAX_FILES_IN_USE;
  }

  async start(generation: number): Promise<JournalPlace> {
    const { ports, directory, fileBytes } = this.#options;
    const salt = ports.random.bytes(4).readUInt32BE();
    this.#file = await JournalFile.begin(ports.disk, directory, { salt, generation }, fileBytes);
    this.#oldestGeneration = generation;
    this.#state = 'idle';
    return this.#file.place;
  }

  /** A log does this once per commit, with its first change. */
  join(committer: Committer): void {
    if (this.#state === 'stopped') return;
    this.#committers.push(committer);
    this.#schedule();
  }

  append(logId: number, batch: Buffer): void {
    if (this.#state !== 'stopped') this.#frame.addBatch(logId, batch);
  }

  record(logId: number, change: Change): void {
    if (this.#state !== 'stopped') this.#frame.addChange(logId, change);
  }

  /** Resolves when all that it has been given so far is durable. */
  committed(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.isRunning) throw closed();
      this.#waiters.add(reject);
      const commitEnded = () => {
        this.#waiters.delete(reject);
        resolve();
      };
      this.join({ commitBegan() {}, commitEnded });
    });
  }

  /** Damage to the last frame passes for a torn write, so this puts an empty one after it. */
  async confirm(): Promise<void> {
    if (this.#confirmation !== 'missing') return;
    this.#confirmation = 'wanted';
    await this.committed();
  }

  /**
   * Calls `capture` between two commits, and resolves with that place once every change before it
   * is durable. It goes through a stall, since whoever ends the stall is waiting for it.
   */
  barrier<Captured>(capture: () => Captured): Promise<[JournalPlace, Captured]> {
    invariant(!this.#barrier && this.#state !== 'stopped', 'a running journal has one barrier');
    return new Promise((resolve, reject) => {
      let captured: Captured;
      this.#barrier = {
        reached: () => (captured = capture()),
        resolve: (place) => resolve([place, captured]),
        reject,
      };
      this.resume();
    });
  }

  /** The files before this generation may be overwritten. */
  release(generation: number): void {
    this.#oldestGeneration = generation;
    this.resume();
  }

  resume(): void {
    if (this.#state === 'stalled') this.#state = 'idle';
    this.#schedule();
  }

  /** A commit that has begun still ends. */
  stop(reason = closed()): void {
    this.#state = 'stopped';
    for (const reject of this.#waiters) reject(reason);
    this.#waiters.clear();
  }

  async close(): Promise<void> {
    this.stop();
    await this.#commit;
    await this.#file?.close();
  }

  #schedule(): void {
    if (this.#state !== 'idle' || (this.#committers.length === 0 && !this.#barrier)) return;
    this.#state = 'busy';
    this.#options.ports.clock.defer(this.#beginCommit);
  }

  readonly #beginCommit = (): void => {
    if (this.#state === 'stopped') return;
    const { isBackedUp, ports } = this.#options;
    const isFull = !this.#file!.hasRoomFor(this.#frame);
    const canRoll = this.filesInUse < MAX_FILES_IN_USE;
    if (!this.#barrier && (isBackedUp() || (isFull && !canRoll))) {
      this.#state = 'stalled';
      ports.logger.debug('journal.stalled', { filesInUse: this.filesInUse });
    } else {
      this.#commit = this.#runCommit(isFull && canRoll);
    }
  };

  async #runCommit(shouldRoll: boolean): Promise<void> {
    const { latch, ports } = this.#options;
    let barrier: Barrier | undefined;
    try {
      if (latch.failure) throw latch.failure;
      if (shouldRoll) await this.#roll();

      const committers = this.#committers;
      barrier = this.#barrier;
      this.#committers = [];
      this.#barrier = undefined;
      for (const committer of committers) committer.commitBegan();
      barrier?.reached();
      if (!this.#frame.isEmpty || this.#confirmation === 'wanted') {
        this.#confirmation = this.#frame.isEmpty ? 'written' : 'missing';
        const beganMs = ports.clock.monotonicMs();
        await this.#file!.write(this.#frame);
        this.syncTimes.add(ports.clock.monotonicMs() - beganMs);
      }

      if (latch.failure) throw latch.failure;
      barrier?.resolve(this.#file!.place);
      announce(committers);
      if (this.#state === 'busy') this.#state = 'idle';
      this.#schedule();
    } catch (error) {
      this.stop(asStorageFailure(error));
      const failure = latch.trip(error);
      barrier?.reject(failure);
      this.#barrier?.reject(failure);
    }
  }

  /** The old file points to the new one only when that exists, so a missing file is always damage. */
  async #roll(): Promise<void> {
    const { ports, directory, fileBytes, onNewFile } = this.#options;
    const full = this.#file!;
    const generation = full.place.generation + 1;
    const next = { salt: full.place.salt, generation };
    this.#file = await JournalFile.begin(ports.disk, directory, next, fileBytes);
    await full.write(new Frame(), true).finally(() => full.close());
    if (generation >= JOURNAL_FILE_COUNT) ports.logger.debug('journal.reused', { generation });
    onNewFile();
  }
}

/** A listener's bug stops the node too, but must not be blamed on the disk. */
function announce(committers: readonly Committer[]): void {
  try {
    for (const committer of committers) committer.commitEnded();
  } catch (cause) {
    throw new KeelsonError('INTERNAL', String(cause), 'unknown', { cause });
  }
}
