import type { SeenRecord } from '../history.ts';
import type { Player } from './player.ts';
import type { Theatre } from './theatre.ts';

export interface LedgerRequest {
  /** The input that a job made it from. */
  readonly from: string;
  /** An idempotency key. A second request with it has no effect. */
  readonly key?: string | undefined;
}

const ROUND_TRIP_MS = 20;

/**
 * A system outside the cluster, which does at once what it is asked and keeps a list of that. To the
 * checkers the list is one more log, and an output of the job that is named after it.
 */
export class Ledger {
  readonly name: string;
  readonly #theatre: Theatre;
  readonly #done: SeenRecord[] = [];
  readonly #byKey = new Map<string | undefined, string>();

  constructor(theatre: Theatre, name: string) {
    theatre.admit({ finish: () => this.#readBack() }, { name, kind: 'outside' });
    this.name = name;
    this.#theatre = theatre;
  }

  /** Has it do something, such as `charge the card`. */
  async ask(caller: Player, what: string, { from, key }: LedgerRequest): Promise<void> {
    const { name } = this;
    const { cluster, recorder } = this.#theatre;
    const detail = key === undefined ? 'no idempotency key' : `idempotency key “${key}”`;
    recorder.add({ kind: 'message', from: caller.name, to: name, text: what, detail });
    const before = this.#byKey.get(key);
    const entry = before ?? `#${this.#done.length + 1}`;
    if (!before) {
      if (key !== undefined) this.#byKey.set(key, entry);
      const value = `${what} (${entry})`;
      const offset = this.#done.push([this.#done.length, value]) - 1;
      const append = { type: 'append', log: name, values: [value], acks: 'all' } as const;
      const source = { value: from, role: name };
      await this.#theatre.attempt(name, { ...append, source }, () => Promise.resolve({ offset }));
    }
    await cluster.sleep(ROUND_TRIP_MS);
    const text = before ? `already done, as ${entry}` : `done, as ${entry}`;
    recorder.add({ kind: 'message', from: name, to: caller.name, text, tone: 'good' });
  }

  async #readBack(): Promise<void> {
    const request = { type: 'final-read', log: this.name } as const;
    await this.#theatre.attempt(this.name, request, () => Promise.resolve({ records: this.#done }));
  }
}
