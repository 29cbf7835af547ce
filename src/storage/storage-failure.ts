import { KeelsonError } from '../model/errors.ts';
import type { OffsetRange } from '../model/log.ts';

export function damaged(path: string, { baseOffset, endOffset }: OffsetRange): KeelsonError {
  const offsets = `Offsets ${baseOffset} to ${endOffset - 1}`;
  return new KeelsonError('DATA_DAMAGED', `${offsets} are damaged, in ${path} in the data folder.`);
}

/** Whether the disk or the state store gave this error. */
export const hasCode = (error: unknown, code: string): boolean =>
  error instanceof Error && 'code' in error && error.code === code;

export const closed = () => new KeelsonError('UNAVAILABLE', 'The data folder is closed.');

export function asStorageFailure(cause: unknown): KeelsonError {
  if (cause instanceof KeelsonError) return cause;
  const detail = cause instanceof Error ? cause.message : String(cause);
  return new KeelsonError('STORAGE_FAILED', `Storage failed: ${detail}`, 'unknown', { cause });
}

/**
 * After a failed sync the kernel may have dropped the data and will report success next time, so
 * the first failure ends all writing to the data folder.
 */
export class FailureLatch {
  readonly #onFailure: (error: KeelsonError) => void;
  #failure: KeelsonError | undefined;

  constructor(onFailure: (error: KeelsonError) => void) {
    this.#onFailure = onFailure;
  }

  get failure(): KeelsonError | undefined {
    return this.#failure;
  }

  trip(cause: unknown): KeelsonError {
    if (!this.#failure) {
      this.#failure = asStorageFailure(cause);
      this.#onFailure(this.#failure);
    }
    return this.#failure;
  }

  async guard(write: () => Promise<void>): Promise<void> {
    if (this.#failure) throw this.#failure;
    try {
      await write();
    } catch (error) {
      throw this.trip(error);
    }
  }
}
