import type { Disk, DiskFile, DiskSpace, StateStore } from '../../platform/ports.ts';
import { QUIET, type Scheduler, type SimulatedClock } from './scheduler.ts';
import type { SeededRandom } from './seeded-random.ts';
import { diskError, SimulatedFileTree } from './simulated-file-tree.ts';
import { SECTOR_BYTES, type SimulatedFile } from './simulated-file.ts';

export interface Mount {
  readonly disk: Disk;
  readonly openStateStore: () => Promise<StateStore>;
}

/** Carries out `effect` at some moment, then `flush` if there is one, and reports at a later one. */
type Perform = <Value>(effect: () => Value, flush?: () => void) => Promise<Value>;

/** Sees each write before it takes effect, and may refuse it. */
type Admit = (path: string, bytes: Buffer, growthBytes: number, durable: boolean) => void;

const CACHE_MS = 0.4;
const TOTAL_BYTES = 2 ** 40;

const nothing = () => {};

/**
 * A disk that keeps exactly the promises of the `Disk` port. Operations in flight take effect and
 * finish in any order. After a fault, the promises of earlier mounts never settle.
 */
export class SimulatedDisk {
  /** Of later mounts: as many as the command has, or as few as an embedded node. */
  threads: number;
  readonly #scheduler: Scheduler;
  readonly #random: SeededRandom;
  readonly #syncMs: number;
  #tree = new SimulatedFileTree();
  #state = new Map<string, Buffer>();
  #locked = false;
  #faults = 0;
  #stalledUntilMs = 0;
  /** What the folder's files may take in all. */
  #capacityBytes = TOTAL_BYTES;
  readonly #awaitingLongWrite = new Set<(hasBegun: boolean) => void>();

  constructor(scheduler: Scheduler, random: SeededRandom) {
    this.#scheduler = scheduler;
    this.#random = random;
    this.#syncMs = random.pick([0.5, 2, 8]);
    this.threads = this.#syncMs > 2 ? 16 : 4;
  }

  /** Results arrive on `clock`, so pausing it holds them. */
  mount(clock: SimulatedClock = this.#scheduler.clock()): Mount {
    const perform = this.#performer(clock);
    const tree = this.#tree;
    const admit: Admit = (path, bytes, growthBytes, durable) => {
      const isLimited = this.#capacityBytes < TOTAL_BYTES && growthBytes > 0;
      if (isLimited && growthBytes > this.#space.freeBytes) throw diskError('ENOSPC', path);
      for (const finish of durable ? this.#awaitingLongWrite : []) {
        if (bytes.subarray(SECTOR_BYTES).some(Boolean))
          this.#scheduler.after(0, () => finish(true));
      }
    };
    return {
      disk: {
        threads: this.threads,
        open: (path, options) =>
          perform(() => {
            const file = tree.open(path);
            return file && openFile(file, path, perform, admit, options?.durable);
          }),
        create: (path) => perform(() => openFile(tree.create(path), path, perform, admit)),
        list: (path) => perform(() => tree.list(path)),
        makeDirectory: (path) => perform(() => tree.makeDirectory(path)),
        rename: (from, to) => perform(() => tree.rename(from, to)),
        remove: (path) => perform(() => tree.remove(path)),
        syncDirectory: (path) => perform(nothing, tree.beginSync(path)),
        space: () => perform(() => this.#space),
      },
      openStateStore: () => perform(() => this.#lockStateStore(perform)),
    };
  }

  /** The process dies. The page cache stays, synced or not. */
  crash(): void {
    this.#faults++;
    this.#locked = false;
  }

  /** Each unsynced change is kept, dropped or torn. */
  losePower(): void {
    this.crash();
    this.#stalledUntilMs = 0;
    this.#tree.losePower(this.#random, this.#random.pick([0, 0.5, 0.5, 0.9]));
  }

  /** Resolves in the midst of the next durable write that spans sectors, or else with false. */
  nextLongWrite(timeoutMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (hasBegun: boolean) => {
        this.#awaitingLongWrite.delete(finish);
        resolve(hasBegun);
      };
      this.#awaitingLongWrite.add(finish);
      this.#scheduler.after(timeoutMs, () => finish(false));
    });
  }

  wipe(): void {
    this.crash();
    this.#tree = new SimulatedFileTree();
    this.#state = new Map();
  }

  /** Operations that begin from now on wait until this long has passed. 0 ends a stall for new ones. */
  stall(durationMs: number): void {
    this.#stalledUntilMs = this.#scheduler.nowMs + durationMs;
  }

  files(directory?: string): { readonly path: string; readonly bytes: number }[] {
    return this.#tree.files(directory).map(([path, file]) => ({ path, bytes: file.size }));
  }

  /** As the page cache has it. Empty if it is missing. */
  contentOf(path: string): Buffer {
    return this.#tree.open(path)?.read(0, Infinity) ?? Buffer.alloc(0);
  }

  /** The faults from here on strike at once and for good, whether or not the node is running. */
  flipBit(path: string, position: number, bit = 0): void {
    this.#tree.open(path)?.flipBit(position, bit);
  }

  cut(path: string, length: number): void {
    this.#tree.open(path)?.cut(length);
  }

  /** A file, or a directory with all that it holds. */
  remove(path: string): void {
    this.#tree.destroy(path);
  }

  stateKeys(): string[] {
    return [...this.#state.keys()].sort();
  }

  loseState(keys: readonly string[] = this.stateKeys()): void {
    for (const key of keys) this.#state.delete(key);
  }

  /** Something else takes all but this much of the disk. A write that needs more fails with ENOSPC. */
  fill(freeBytes: number): void {
    this.#capacityBytes = this.#usedBytes + freeBytes;
  }

  free(): void {
    this.#capacityBytes = TOTAL_BYTES;
  }

  get #usedBytes(): number {
    let usedBytes = 0;
    for (const [, file] of this.#tree.files()) usedBytes += file.size;
    return usedBytes;
  }

  /** Adding up the files takes time, so it is done only on a disk that has been filled. */
  get #space(): DiskSpace {
    const usedBytes = this.#capacityBytes < TOTAL_BYTES ? this.#usedBytes : 0;
    return { freeBytes: Math.max(this.#capacityBytes - usedBytes, 0), totalBytes: TOTAL_BYTES };
  }

  #performer(clock: SimulatedClock): Perform {
    const faults = this.#faults;
    const random = this.#random;
    const latencyMs = (usualMs: number) =>
      usualMs * random.fraction() * (random.chance(0.02) ? 20 : 1);
    return (effect, flush) =>
      new Promise((resolve, reject) => {
        const after = (delayMs: number, step: () => unknown) =>
          clock.after(delayMs, () => {
            try {
              return faults === this.#faults ? step() : QUIET;
            } catch (error) {
              return reject(error);
            }
          });
        const stalledMs = Math.max(0, this.#stalledUntilMs - this.#scheduler.nowMs);
        after(stalledMs + latencyMs(CACHE_MS), () => {
          const value = effect();
          after(latencyMs(flush ? this.#syncMs : CACHE_MS), () => {
            flush?.();
            resolve(value);
          });
          return QUIET;
        });
      });
  }

  #lockStateStore(perform: Perform): StateStore {
    if (this.#locked) throw diskError('LEVEL_LOCKED', 'the state store');
    this.#locked = true;
    const state = this.#state;
    const { whileOpen, close } = handle(perform, 'the state store');
    return {
      get: (key) =>
        whileOpen(() => {
          const value = state.get(key);
          return value && Buffer.from(value);
        }),
      entries: (prefix) =>
        whileOpen(() =>
          [...state]
            .filter(([key]) => key.startsWith(prefix))
            .sort(([left], [right]) => (left < right ? -1 : 1))
            .map(([key, value]): [string, Buffer] => [key, Buffer.from(value)]),
        ),
      write: (changes) =>
        whileOpen(() => {
          for (const [key, value] of changes) {
            if (value) state.set(key, Buffer.from(value));
            else state.delete(key);
          }
        }, nothing),
      close: () => close(() => void (this.#locked = false)),
    };
  }
}

function openFile(
  file: SimulatedFile,
  path: string,
  perform: Perform,
  admit: Admit,
  durable = false,
): DiskFile {
  const { whileOpen, close } = handle(perform, path);
  return {
    size: () => whileOpen(() => file.size),
    read: (position, length) => whileOpen(() => file.read(position, length)),
    // The bytes are taken late, which exposes a caller that reuses them too early.
    write(position, pieces) {
      let force = nothing;
      const write = () => {
        const bytes = Buffer.concat(pieces);
        admit(path, bytes, position + bytes.length - file.size, durable);
        force = file.change({ position, bytes });
      };
      return whileOpen(write, durable ? () => force() : undefined);
    },
    truncate: (length) => whileOpen(() => void file.change({ position: length })),
    sync() {
      const { version } = file;
      return whileOpen(nothing, () => file.syncThrough(version));
    },
    close: () => close(),
  };
}

/** As in Node, closing waits for the operations in flight, and refuses later ones. */
function handle(perform: Perform, name: string) {
  const inFlight = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;
  const whileOpen: Perform = (effect, flush) => {
    if (closing) return Promise.reject(diskError('EBADF', name));
    const operation = perform(effect, flush);
    inFlight.add(operation);
    const forget = () => inFlight.delete(operation);
    operation.then(forget, forget);
    return operation;
  };
  const close = (release = nothing) =>
    (closing ??= Promise.allSettled(inFlight).then(() => perform(release)));
  return { whileOpen, close };
}
