import type { Clock, Disk, DiskFile, DiskSpace } from '../platform/ports.ts';

/** A disk that knows how long its slowest operation has been in flight. */
export class TimedDisk implements Disk {
  readonly #disk: Disk;
  readonly #clock: Clock;
  /** Oldest first. */
  readonly #inFlight = new Set<{ readonly beganMs: number }>();

  constructor(disk: Disk, clock: Clock) {
    this.#disk = disk;
    this.#clock = clock;
  }

  get threads(): number {
    return this.#disk.threads;
  }

  get stalledMs(): number {
    const [oldest] = this.#inFlight;
    return oldest ? this.#clock.monotonicMs() - oldest.beganMs : 0;
  }

  async open(path: string, options?: { readonly durable: boolean }): Promise<DiskFile | undefined> {
    const file = await this.#time(this.#disk.open(path, options));
    return file && this.#timedFile(file);
  }

  async create(path: string): Promise<DiskFile> {
    return this.#timedFile(await this.#time(this.#disk.create(path)));
  }

  list(directory: string): Promise<string[]> {
    return this.#time(this.#disk.list(directory));
  }

  makeDirectory(path: string): Promise<void> {
    return this.#time(this.#disk.makeDirectory(path));
  }

  rename(from: string, to: string): Promise<void> {
    return this.#time(this.#disk.rename(from, to));
  }

  remove(path: string): Promise<void> {
    return this.#time(this.#disk.remove(path));
  }

  syncDirectory(path: string): Promise<void> {
    return this.#time(this.#disk.syncDirectory(path));
  }

  space(): Promise<DiskSpace> {
    return this.#disk.space();
  }

  #timedFile(file: DiskFile): DiskFile {
    return {
      size: () => this.#time(file.size()),
      read: (position, length) => this.#time(file.read(position, length)),
      write: (position, pieces) => this.#time(file.write(position, pieces)),
      sync: () => this.#time(file.sync()),
      truncate: (length) => this.#time(file.truncate(length)),
      close: () => this.#time(file.close()),
    };
  }

  #time<Value>(operation: Promise<Value>): Promise<Value> {
    const timing = { beganMs: this.#clock.monotonicMs() };
    this.#inFlight.add(timing);
    return operation.finally(() => this.#inFlight.delete(timing));
  }
}
