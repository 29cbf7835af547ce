import {
  errorTable,
  KeelsonError,
  type ErrorCode,
  type Failure,
  type Outcome,
} from '../model/errors.ts';
import type { Random } from '../platform/ports.ts';

/**
 * What a repeat of an operation would do. `reads`: nothing. `idempotent`: nothing more than the
 * first attempt did. `writes`: the same again, so it is repeated only when it surely failed.
 * `settles`: get the first attempt's outcome, so a final refusal speaks for every attempt.
 */
export type Effect = 'reads' | 'idempotent' | 'writes' | 'settles';

/** A call that ends so may not have reached the coordinator, and says nothing of an earlier one. */
const unheard = new Set<ErrorCode>([
  'INTERNAL',
  'UNAUTHENTICATED',
  'TLS_FAILED',
  'TRANSACTIONAL_ID_AUTHORIZATION_FAILED',
]);

const FIRST_BACKOFF_MS = 10;
const MAX_BACKOFF_MS = 250;

/** The failed attempts at one operation, and what they add up to. */
export class Attempts {
  readonly #effect: Effect;
  #outcome: Outcome = 'failed';
  #count = 0;

  constructor(effect: Effect) {
    this.#effect = effect;
  }

  /** Takes note of a failure, and says whether another attempt is both useful and safe. */
  allowRetryAfter({ code, outcome }: Failure): boolean {
    this.#count++;
    if (outcome === 'unknown' && this.#effect !== 'reads') this.#outcome = 'unknown';
    if (this.#effect === 'settles' && !errorTable[code].retriable && !unheard.has(code)) {
      this.#outcome = outcome;
    }
    return errorTable[code].retriable && (this.#effect !== 'writes' || this.#outcome === 'failed');
  }

  backoffMs(random: Random): number {
    const ceilingMs = Math.min(FIRST_BACKOFF_MS * 2 ** (this.#count - 1), MAX_BACKOFF_MS);
    return Math.ceil((ceilingMs * (1 + random.fraction())) / 2);
  }

  /** Once one attempt may have happened, the operation may have, however the last one ended. */
  error({ code, message }: Pick<Failure, 'code' | 'message'>): KeelsonError {
    return new KeelsonError(code, message, this.#outcome);
  }
}
