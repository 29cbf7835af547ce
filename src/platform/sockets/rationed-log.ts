import type { LogFields, Logger } from '../ports.ts';

const WINDOW_MS = 10_000;
const WARNINGS_PER_WINDOW = 20;

export type Warn = (event: string, fields: LogFields) => void;

/** For warnings that strangers can cause, which must not fill the disk or bury the rest of the log. */
export function rationed(logger: Logger): Warn {
  const windows = new Map<string, { endMs: number; count: number }>();
  return (event, fields) => {
    const nowMs = performance.now();
    const last = windows.get(event);
    if (last && nowMs < last.endMs) {
      if (++last.count <= WARNINGS_PER_WINDOW) logger.warn(event, fields);
      return;
    }
    windows.set(event, { endMs: nowMs + WINDOW_MS, count: 1 });
    const omitted = (last?.count ?? 0) - WARNINGS_PER_WINDOW;
    logger.warn(event, omitted > 0 ? { ...fields, omitted } : fields);
  };
}
