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
  readonly #watchers = new Set<(event: LoggedEvent) => void>();

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  loggerFor(source: string): Logger {
    const at =
      (level: keyof Logger) =>
      (event: string, fields: LogFields = {}) => {
        const logged = { atMs: this.#scheduler.nowMs, source, level, event, fields };
        this.events.push(logged);
        for (const watcher of this.#watchers) watcher(logged);
      };
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }

  /** The next event that matches, or undefined if none comes in time. */
  next(
    matches: (event: LoggedEvent) => boolean,
    timeoutMs: number,
  ): Promise<LoggedEvent | undefined> {
    return new Promise((resolve) => {
      const finish = (event?: LoggedEvent) => {
        this.#watchers.delete(watcher);
        resolve(event);
      };
      const watcher = (event: LoggedEvent) => {
        if (matches(event)) finish(event);
      };
      this.#watchers.add(watcher);
      this.#scheduler.after(timeoutMs, finish);
    });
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
