import { failure, success, type Result } from '../model/errors.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Clock, Logger } from '../platform/ports.ts';

interface Options {
  readonly settings: NodeSettings;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Once it succeeds, the node's image holds every change committed before the call. */
  readonly refresh: (timeoutMs: number) => Promise<Result<void>>;
}

const RENEWALS_PER_TERM = 6;

export const notCurrent = failure(
  'UNAVAILABLE',
  'This node has not reached a controller lately, so it cannot tell what callers may do.',
);

/**
 * How long a node may decide by its image: for a term from the start of its last read of the quorum.
 * The controller outwaits that term for a broker that it cannot reach, so once a change has been
 * answered, no node decides by what was there before.
 */
export class Lease {
  readonly #options: Options;
  readonly #termMs: number;
  #confirmedMs = -Infinity;
  #isRenewing = false;
  #wasHeld = false;

  constructor(options: Options) {
    const { settings } = options;
    this.#options = options;
    this.#termMs =
      settings['controller.quorum.fetch.timeout.ms'] + settings['broker.session.timeout.ms'];
  }

  get isHeld(): boolean {
    return this.#ageMs < this.#termMs;
  }

  /** Renews it well before it runs out. */
  tick(): void {
    const { isHeld } = this;
    if (this.#wasHeld && !isHeld) this.#options.logger.warn('access.lease-lapsed');
    this.#wasHeld = isHeld;
    if (this.#isRenewing || this.#ageMs < this.#termMs / RENEWALS_PER_TERM) return;
    this.#isRenewing = true;
    void this.renew(this.#termMs / 2).then(() => (this.#isRenewing = false));
  }

  async renew(timeoutMs: number): Promise<Result<void>> {
    const beganMs = this.#options.clock.monotonicMs();
    const refreshed = await this.#options.refresh(timeoutMs);
    if (refreshed.ok) this.#confirmedMs = Math.max(this.#confirmedMs, beganMs);
    return refreshed;
  }

  async whenHeld(timeoutMs: number): Promise<Result<void>> {
    const { clock } = this.#options;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    // A read that had to wait for a controller began too long ago to count.
    while (!this.isHeld) {
      const renewed = await this.renew(Math.max(1, deadlineMs - clock.monotonicMs()));
      if (!renewed.ok) return failure('UNAVAILABLE', `${notCurrent.message} ${renewed.message}`);
    }
    return success(undefined);
  }

  get #ageMs(): number {
    return this.#options.clock.monotonicMs() - this.#confirmedMs;
  }
}
