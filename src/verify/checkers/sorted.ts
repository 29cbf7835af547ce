/** How many items at the start pass the test. They must all come before those that fail it. */
export function countWhile<Item>(items: readonly Item[], test: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Gives a function that finds the highest of the items whose time is before a given one. */
export function highestBefore<Item>(
  items: readonly Item[],
  timeOf: (item: Item) => number,
  heightOf: (item: Item) => number,
): (time: number) => Item | undefined {
  const records: Item[] = [];
  for (const item of items.toSorted((left, right) => timeOf(left) - timeOf(right))) {
    if (records.length === 0 || heightOf(item) > heightOf(records.at(-1)!)) records.push(item);
  }
  return (time) => records[countWhile(records, (item) => timeOf(item) < time) - 1];
}
