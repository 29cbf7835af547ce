import type { Clock } from '../platform/ports.ts';

/** About 10 ms of events for replicas. */
const SLICE_ITEMS = 500;

/** Resolves once the event loop has had a turn. */
export const nextTurn = (clock: Pick<Clock, 'defer'>) =>
  new Promise<void>((resolve) => clock.defer(resolve));

/** Visits the first items at once, and lets the event loop turn before each further slice. */
export function inSlices<Item>(
  clock: Clock,
  items: Iterable<Item>,
  visit: (item: Item) => void,
): void {
  const iterator = items[Symbol.iterator]();
  const slice = () => {
    for (let count = 0; count < SLICE_ITEMS; count++) {
      const next = iterator.next();
      if (next.done) return;
      visit(next.value);
    }
    clock.defer(slice);
  };
  slice();
}
