/**
 * The signed integers inside a record: zigzag, then seven bits to a byte, lowest first. The sign is
 * kept apart from the magnitude, since the zigzag of a safe integer may not be one.
 */

const magnitudeOf = (value: number): number => (value < 0 ? -value - 1 : value);

export function varintBytes(value: number): number {
  const magnitude = magnitudeOf(value);
  let count = 1;
  for (let limit = 64; magnitude >= limit; limit *= 128) count++;
  return count;
}

/** Returns where the next field starts. */
export function writeVarint(bytes: Buffer, value: number, at: number): number {
  const magnitude = magnitudeOf(value);
  let low = ((magnitude & 63) << 1) | (value < 0 ? 1 : 0);
  for (let rest = Math.floor(magnitude / 64); rest > 0; rest = Math.floor(rest / 128)) {
    bytes[at++] = low | 128;
    low = rest & 127;
  }
  bytes[at] = low;
  return at + 1;
}
