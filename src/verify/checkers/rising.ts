import type { Operation } from '../history.ts';
import { highestBefore } from './sorted.ts';

export const endOf = ({ completed = Infinity }: Operation): number => completed;

export const precedes = (earlier: Operation, later: Operation): boolean =>
  endOf(earlier) < later.invoked;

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
  const highestAt = highestBefore(done, endOf, (one) => floorOf(one)!);
  for (const read of done.filter(isRead)) {
    const highest = highestAt(read.invoked);
    if (highest && floorOf(read)! < floorOf(highest)!) yield [highest, read];
  }
}
