/**
 * Adds to a map that callers could otherwise grow without bound. A full one starts over, which
 * costs a constant time for each entry.
 */
export function keepIn<Key, Value>(map: Map<Key, Value>, limit: number, key: Key, value: Value) {
  if (map.size >= limit) map.clear();
  map.set(key, value);
  return value;
}
