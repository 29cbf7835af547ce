import type { Clock } from '../platform/ports.ts';

/** Ends early if `watch` calls back, which it must not do at once. It returns what withdraws it. */
export function sleep(
  clock: Clock,
  delayMs: number,
  watch?: (wake: () => void) => () => void,
): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clock.clearTimeout(timer);
      withdraw?.();
      resolve();
    };
    const timer = clock.setTimeout(wake, delayMs);
    const withdraw = watch?.(wake);
  });
}
