const SEED = 0x9747b28c;
const MULTIPLIER = 0x5bd1e995;

/** The partition in which Kafka's Java client puts a record with this key. */
export function partitionForKey(key: Uint8Array, partitionCount: number): number {
  return (murmur2(key) & 0x7fffffff) % partitionCount;
}

function murmur2(bytes: Uint8Array): number {
  const tailAt = bytes.length & ~3;
  let hash = SEED ^ bytes.length;
  for (let at = 0; at < tailAt; at += 4) {
    const word = Math.imul(littleEndian(bytes, at, at + 4), MULTIPLIER);
    hash = Math.imul(hash, MULTIPLIER) ^ Math.imul(word ^ (word >>> 24), MULTIPLIER);
  }
  if (tailAt < bytes.length) {
    hash = Math.imul(hash ^ littleEndian(bytes, tailAt, bytes.length), MULTIPLIER);
  }
  hash = Math.imul(hash ^ (hash >>> 13), MULTIPLIER);
  return hash ^ (hash >>> 15);
}

function littleEndian(bytes: Uint8Array, start: number, end: number): number {
  let word = 0;
  for (let at = end - 1; at >= start; at--) word = (word << 8) | bytes[at]!;
  return word;
}
