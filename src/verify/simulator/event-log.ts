import { inspect } from 'node:util';
import type { LogFields, Logger } from '../../platform/ports.ts';
import type { Scheduler } from './scheduler.ts';

export interface LoggedEvent {
  readonly atMs: number;
  /** The host that logged it, or `nemesis`. */
  readonly source: string;
  readonly level: keyof Logger;
  readonly event: string;
  readonly fields: LogFields;
}

/** What every node of a simulation logged, in order. */
export class EventLog {
  readonly events: LoggedEvent[] = [];
  readonly #scheduler: Scheduler;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  loggerFor(source: string): Logger {
    const at =
      (level: keyof Logger) =>
      (event: string, fields: LogFields = {}) =>
        void this.events.push({ atMs: this.#scheduler.nowMs, source, level, event, fields });
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }

  named(name: string): LoggedEvent[] {
    return this.events.filter(({ event }) => event === name);
  }

  toString(): string {
    return this.events.map(formatEvent).join('\n');
  }
}

export function formatEvent({ atMs, source, level, event, fields }: LoggedEvent): string {
  const details = inspect(fields, { breakLength: Infinity, compact: true, depth: 4 });
  return `${atMs.toFixed(3).padStart(10)} ${source.padEnd(8)} ${level.padEnd(5)} ${event} ${details}`;
}
