import { nextTurn } from '../model/in-slices.ts';
import type { Clock } from '../platform/ports.ts';

const SLICE_MS = 10;

/** Like `map`, but lets the event loop turn now and then, so that the node is not taken for dead. */
export async function mapInSlices<Item, Value>(
  clock: Clock,
  items: Iterable<Item>,
  convert: (item: Item) => Value,
): Promise<Value[]> {
  const values: Value[] = [];
  let sliceStartMs = clock.monotonicMs();
  for (const item of items) {
    values.push(convert(item));
    if (clock.monotonicMs() - sliceStartMs >= SLICE_MS) {
      await nextTurn(clock);
      sliceStartMs = clock.monotonicMs();
    }
  }
  return values;
}
