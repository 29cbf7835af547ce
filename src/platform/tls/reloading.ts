import type { Logger } from '../ports.ts';
import { readSecretFile, type SecretFile } from './secret-files.ts';

/** Reading sees every kind of change, a swapped link above the file too, which watching does not. */
const POLL_MS = 1000;

/** A change must hold still for this long, so that a file is not taken between two writes. */
const SETTLE_MS = 100;

/** Each file, by the setting that names it. An empty path stands for no file. */
type Paths = Readonly<Record<string, string>>;
type Files = Readonly<Partial<Record<string, SecretFile>>>;

/** A value that is made from files, and made again when they change. Bad files keep the old one. */
export class Reloading<Value> {
  readonly #paths: Paths;
  readonly #make: (files: Files) => Value;
  readonly #logger: Logger;
  #current!: Value;
  #lastSeen = '';
  #lastTaken = '';
  #lastFault: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  private constructor(paths: Paths, make: (files: Files) => Value, logger: Logger) {
    this.#paths = Object.fromEntries(Object.entries(paths).filter(([, path]) => path !== ''));
    this.#make = make;
    this.#logger = logger;
  }

  /** Rejects if the files are bad from the start. */
  static async from<Value>(
    paths: Paths,
    make: (files: Files) => Value,
    logger: Logger,
  ): Promise<Reloading<Value>> {
    const reloading = new Reloading(paths, make, logger);
    const files = await reloading.#read();
    reloading.#current = make(files);
    reloading.#lastSeen = reloading.#lastTaken = stateOf(files);
    if (Object.keys(files).length > 0) reloading.#pollIn(POLL_MS);
    return reloading;
  }

  get current(): Value {
    return this.#current;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  async #read(): Promise<Files> {
    const files: Record<string, SecretFile> = {};
    for (const [name, path] of Object.entries(this.#paths)) {
      files[name] = await readSecretFile(name, path);
    }
    return files;
  }

  #pollIn(delayMs: number): void {
    this.#timer = setTimeout(() => void this.#poll(), delayMs).unref();
  }

  async #poll(): Promise<void> {
    const files = await this.#read().catch((error: Error) => error);
    if (this.#isClosed) return;
    const state = files instanceof Error ? files.message : stateOf(files);
    const isSettled = state === this.#lastSeen;
    this.#lastSeen = state;
    if (isSettled && state !== this.#lastTaken) this.#try(files, state);
    this.#pollIn(isSettled ? POLL_MS : SETTLE_MS);
  }

  #try(files: Files | Error, state: string): void {
    const fields = { files: Object.values(this.#paths) };
    try {
      if (files instanceof Error) throw files;
      this.#current = this.#make(files);
      this.#lastTaken = state;
      this.#lastFault = undefined;
      this.#logger.info('secrets.reloaded', fields);
    } catch (error) {
      // It is tried again at every poll, since a certificate that is not valid yet will be.
      this.#lastTaken = '';
      const reason = `${(error as Error).message} What was read before stays in use.`;
      if (reason !== this.#lastFault)
        this.#logger.warn('secrets.reload.failed', { ...fields, reason });
      this.#lastFault = reason;
    }
  }
}

const stateOf = (files: Files) =>
  Object.values(files)
    .map((file) => file?.content.toString('base64'))
    .join();
