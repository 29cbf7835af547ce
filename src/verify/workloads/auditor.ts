import { KeelsonError } from '../../model/errors.ts';
import { sleep } from '../../model/sleep.ts';
import { ofType } from '../history.ts';
import type { Stub } from './stub.ts';
import { orRefusal } from './recorder.ts';
import { Worker } from './worker.ts';

const PATIENCE_MS = 60_000;
/** For what has no good copy left, and so is not expected to come back. */
const SHORT_PATIENCE_MS = 6000;
const RETRY_MS = 250;
const CALL_TIMEOUT_MS = 5000;

export const notYet = (why: string) => new KeelsonError('TIMED_OUT', why);

/** A client that demands progress of a healed cluster. */
export class Auditor extends Worker {
  override stub(address?: string): Stub {
    return super.stub(address, CALL_TIMEOUT_MS);
  }

  /** Whether no good copy is left of some of this log, or of the metadata. */
  isRuined(log?: string): boolean {
    const ruined = ofType(this.history.operations, 'damage').flatMap(({ ruins }) => ruins ?? []);
    return ruined.some((what) => what === log || what === 'quorum');
  }

  /** Tries until it succeeds or patience runs out, and notes which in the history. */
  async demand<Value>(
    goal: string,
    attempt: () => Promise<Value>,
    subject?: string,
  ): Promise<Value | undefined> {
    const { history, name } = this;
    const { clock } = this.host;
    const operation = history.invoke(name, { type: 'progress', goal, subject });
    const patienceMs = this.isRuined(subject) ? SHORT_PATIENCE_MS : PATIENCE_MS;
    const deadlineMs = clock.monotonicMs() + patienceMs;
    for (;;) {
      const result = await orRefusal(attempt());
      if (!(result instanceof KeelsonError)) {
        history.end(operation);
        return result;
      }
      if (clock.monotonicMs() > deadlineMs) {
        history.fail(operation, result);
        return undefined;
      }
      await sleep(clock, RETRY_MS);
    }
  }
}
