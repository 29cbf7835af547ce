import type { Operation } from '../history.ts';

export const precedes = (earlier: Operation, later: Operation): boolean =>
  (earlier.completed ?? Infinity) < later.invoked;

/**
 * For a number that only rises: each read that gave less than an operation that had ended before it
 * began. `floorOf` says how high an operation shows the number to be.
 */
export function* findDrops<Step extends Operation>(
  operations: readonly Step[],
  floorOf: (operation: Step) => number | undefined,
  isRead: (operation: Step) => boolean,
): Iterable<[higher: Step, lower: Step]> {
  const done = operations.filter((one) => one.outcome === 'ok' && floorOf(one) !== undefined);
  const byEnd = done.toSorted((left, right) => left.completed! - right.completed!);
  let highest: Step | undefined;
  let next = 0;
  for (const read of done.filter(isRead)) {
    for (; byEnd[next] && precedes(byEnd[next]!, read); next++) {
      if (!highest || floorOf(byEnd[next]!)! > floorOf(highest)!) highest = byEnd[next];
    }
    if (highest && floorOf(read)! < floorOf(highest)!) yield [highest, read];
  }
}
