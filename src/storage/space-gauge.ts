import type { DiskSpace, Ports } from '../platform/ports.ts';

/** Writes resume this much above the limit, so that they are not let in and shut out by turns. */
const RESUME_FACTOR = 1.125;

/** Compaction frees room and repair mends data, so they may use this much of the reserve. */
const UPKEEP_SHARE = 0.5;

/** Says when the disk is too full for more writes, counting those that it has yet to be given. */
export class SpaceGauge {
  isFull = false;
  readonly #ports: Pick<Ports, 'disk' | 'logger'>;
  readonly #reserveBytes: number;
  readonly #unwrittenBytes: () => number;
  #space: DiskSpace = { freeBytes: Infinity, totalBytes: Infinity };
  /** What was free at the last look, less all that has been promised since. */
  #roomBytes = Infinity;
  #measuring: Promise<void> | undefined;

  constructor(
    ports: Pick<Ports, 'disk' | 'logger'>,
    reserveBytes: number,
    unwrittenBytes: () => number,
  ) {
    this.#ports = ports;
    this.#reserveBytes = reserveBytes;
    this.#unwrittenBytes = unwrittenBytes;
  }

  get space(): DiskSpace {
    return this.#space;
  }

  measure(): Promise<void> {
    return (this.#measuring ??= this.#measure().finally(() => (this.#measuring = undefined)));
  }

  /** A batch may need its size twice: in its segment, and in a journal that is still growing. */
  appended(byteCount: number): void {
    this.#roomBytes -= 2 * byteCount;
    if (this.#roomBytes < this.#reserveBytes && !this.isFull) void this.measure();
  }

  claimForUpkeep(byteCount: number): boolean {
    if (this.#roomBytes - byteCount < this.#reserveBytes * (1 - UPKEEP_SHARE)) return false;
    this.#roomBytes -= byteCount;
    return true;
  }

  async #measure(): Promise<void> {
    const { disk, logger } = this.#ports;
    try {
      this.#space = await disk.space();
    } catch (error) {
      return logger.warn('disk.unmeasured', { cause: String(error) });
    }
    const { freeBytes } = this.#space;
    this.#roomBytes = freeBytes - this.#unwrittenBytes();
    const wasFull = this.isFull;
    this.isFull = this.#roomBytes < this.#reserveBytes * (wasFull ? RESUME_FACTOR : 1);
    if (this.isFull && !wasFull) logger.warn('disk.full', { freeBytes });
    if (wasFull && !this.isFull) logger.info('disk.has-room', { freeBytes });
  }
}
