import { appendFileSync, existsSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname } from 'node:path';

export const MAX_LOG_FILES = 5;

/**
 * A log file that moves to `path.1`, `path.2` and so on as it fills. Each line is in the kernel's
 * hands when `write` returns, so no exit or kill loses one, and there is nothing to close.
 */
export class LogFiles {
  readonly path: string;
  readonly #maxFileBytes: number;
  readonly #maxFiles: number;
  #fileBytes = 0;
  #held: string[] | undefined = [];

  constructor(path: string, maxFileBytes = 10 * 1024 * 1024, maxFiles = MAX_LOG_FILES) {
    this.path = path;
    this.#maxFileBytes = maxFileBytes;
    this.#maxFiles = maxFiles;
  }

  /** Lines wait in memory until this is called: the folder may yet turn out to be another node's. */
  open(): void {
    mkdirSync(dirname(this.path), { recursive: true });
    appendFileSync(this.path, this.#held?.join('') ?? '');
    this.#fileBytes = statSync(this.path).size;
    this.#held = undefined;
  }

  write(line: string): void {
    if (this.#held) return void this.#held.push(line);
    try {
      if (this.#fileBytes >= this.#maxFileBytes) this.#rotate();
      appendFileSync(this.path, line);
      this.#fileBytes += Buffer.byteLength(line);
    } catch {
      // A full disk costs log lines. It must not throw into whichever actor was logging.
    }
  }

  #rotate(): void {
    for (let age = this.#maxFiles - 1; age > 0; age--) {
      const newer = age === 1 ? this.path : `${this.path}.${age - 1}`;
      if (existsSync(newer)) renameSync(newer, `${this.path}.${age}`);
    }
    this.#fileBytes = 0;
  }
}
