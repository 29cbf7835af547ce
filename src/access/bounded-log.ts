import type { Clock, LogFields, Logger } from '../platform/ports.ts';

const WINDOW_MS = 10_000;
const MAX_LINES = 100;
const MAX_LINES_PER_PRINCIPAL = 10;

/** Warnings that callers can cause. One caller that keeps on does not hide the others. */
export class BoundedLog {
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #linesOf = new Map<string, number>();
  #lines = 0;
  #omitted = 0;
  #windowEndMs = -Infinity;

  constructor(clock: Clock, logger: Logger) {
    this.#clock = clock;
    this.#logger = logger;
  }

  warn(event: string, fields: LogFields & { readonly principal: string }): void {
    this.tick();
    const own = this.#linesOf.get(fields.principal) ?? 0;
    if (this.#lines >= MAX_LINES || own >= MAX_LINES_PER_PRINCIPAL) {
      this.#omitted++;
      return;
    }
    if (this.#lines++ === 0) this.#windowEndMs = this.#clock.monotonicMs() + WINDOW_MS;
    this.#linesOf.set(fields.principal, own + 1);
    this.#logger.warn(event, fields);
  }

  tick(): void {
    if (this.#lines === 0 || this.#clock.monotonicMs() < this.#windowEndMs) return;
    if (this.#omitted > 0) this.#logger.warn('access.refusals-omitted', { count: this.#omitted });
    this.#lines = this.#omitted = 0;
    this.#linesOf.clear();
  }
}
