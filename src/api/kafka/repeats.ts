import { failure, type Result } from '../../model/errors.ts';

/** The keys that more than one item has. */
export function repeatedKeys<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => string,
): Set<string> {
  const seen = new Set<string>();
  return new Set(items.map(keyOf).filter((key) => seen.size === seen.add(key).size));
}

/** One item for each key, in the order in which the keys first appear. */
export const distinct = <Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];

/**
 * Carries out the changes that one request lists, side by side. Two changes to the same thing have
 * no order, so neither is made, and they share one refusal.
 */
export function changeEach<Item, Value>(
  pace: () => Promise<void>,
  items: readonly Item[],
  keyOf: (item: Item) => string,
  change: (item: Item) => Result<Value> | Promise<Result<Value>>,
): Promise<{ item: Item; result: Result<Value> }[]> {
  const repeated = repeatedKeys(items, keyOf);
  const refusal = failure('INVALID_REQUEST', 'The request names this more than once.');
  return Promise.all(
    distinct(items, keyOf).map(async (item) => ({
      item,
      result: repeated.has(keyOf(item)) ? refusal : await pace().then(() => change(item)),
    })),
  );
}

/** Answers for each id once, side by side. A few bytes of a request may ask for megabytes. */
export const answerEach = <Answer>(
  pace: () => Promise<void>,
  ids: readonly string[],
  answer: (id: string) => Promise<Answer>,
): Promise<Answer[]> => Promise.all([...new Set(ids)].map((id) => pace().then(() => answer(id))));
