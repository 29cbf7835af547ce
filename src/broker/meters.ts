import { recordCountOf } from '../model/batch-header.ts';
import type { ErrorCode, Result } from '../model/errors.ts';
import type { Fetched } from '../model/operations.ts';
import { TICK_MS } from '../model/uptime.ts';
import { Histogram, type Tally } from '../model/vitals.ts';
import type { Clock, LogFields, Logger } from '../platform/ports.ts';

const raise = <Name>(counts: Map<Name, number>, name: Name) =>
  counts.set(name, (counts.get(name) ?? 0) + 1);

const tallies = <Name extends string>(counts: Map<Name, number>): Tally<Name>[] =>
  Array.from(counts, ([name, count]) => ({ name, count }));

/** Counts a node's traffic and events as they happen. */
export class Meters {
  readonly #clock: Clock;
  readonly #startedMs: number;
  readonly #traffic = { appendedRecords: 0, appendedBytes: 0, fetchedRecords: 0, fetchedBytes: 0 };
  readonly #appendFailures = new Map<ErrorCode, number>();
  readonly #events = new Map<string, number>();
  readonly #appendTimes = new Histogram();
  readonly #eventLoopDelays = new Histogram();
  #tickedMs: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#startedMs = clock.monotonicMs();
  }

  /** A logger that also counts here. Event names are constants, so there are few. */
  counting(logger: Logger): Logger {
    const at = (level: keyof Logger) => (event: string, fields?: LogFields) => {
      if (level !== 'debug') raise(this.#events, event);
      logger[level](event, fields);
    };
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }

  appended(batch: Buffer, arrivedMs: number, result: Result<unknown>): void {
    if (!result.ok) return void raise(this.#appendFailures, result.code);
    this.#traffic.appendedRecords += recordCountOf(batch);
    this.#traffic.appendedBytes += batch.length;
    this.#appendTimes.add(this.#clock.monotonicMs() - arrivedMs);
  }

  fetched({ batches }: Fetched): void {
    for (const batch of batches) {
      this.#traffic.fetchedRecords += recordCountOf(batch);
      this.#traffic.fetchedBytes += batch.length;
    }
  }

  tick(): void {
    const nowMs = this.#clock.monotonicMs();
    if (this.#tickedMs !== undefined) {
      this.#eventLoopDelays.add(Math.max(0, nowMs - this.#tickedMs - TICK_MS));
    }
    this.#tickedMs = nowMs;
  }

  read() {
    return {
      ...this.#traffic,
      uptimeMs: this.#clock.monotonicMs() - this.#startedMs,
      appendFailures: tallies(this.#appendFailures),
      events: tallies(this.#events),
      appendTimes: this.#appendTimes,
      eventLoopDelays: this.#eventLoopDelays,
    };
  }
}
