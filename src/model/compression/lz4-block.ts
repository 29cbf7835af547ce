const MIN_MATCH_BYTES = 4;

/** A length that fills its half of the token goes on in the bytes that follow. */
const LONG = 15;

/** From this length on, a call into the runtime beats a loop. */
const BULK_COPY_BYTES = 256;

/** Short copies move this much at a time, and so may run past their end by almost as much. */
const STRIDE_BYTES = 8;

/** How much room `inflateBlock` needs beyond its limit. */
export const SPARE_BYTES = STRIDE_BYTES;

const viewOf = (bytes: Buffer) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * Inflates one LZ4 block to the start of `output`, and returns its length. A block is a run of
 * literals, then any number of times a copy of earlier output and another run. In text both are a
 * few bytes long, so this is one loop over local variables.
 */
export function inflateBlock(block: Buffer, output: Buffer, limit: number): number {
  const source = viewOf(block);
  const target = viewOf(output);
  const blockEnd = block.length;
  let to = 0;
  for (let at = 0; at < blockEnd;) {
    const token = source.getUint8(at++);
    let literals = token >> 4;
    if (literals === LONG)
      do literals += source.getUint8(at);
      while (source.getUint8(at++) === 255);
    if (at + literals > blockEnd) break;
    if (to + literals > limit) throw new Error('a block inflates past its limit');
    if (literals < BULK_COPY_BYTES && at + literals + STRIDE_BYTES <= blockEnd)
      copyShort(source, at, target, to, literals);
    else block.copy(output, to, at, at + literals);
    at += literals;
    to += literals;
    if (at === blockEnd) return to;

    const distance = source.getUint16(at, true);
    at += 2;
    let match = token & LONG;
    if (match === LONG)
      do match += source.getUint8(at);
      while (source.getUint8(at++) === 255);
    match += MIN_MATCH_BYTES;
    if (distance === 0 || distance > to) throw new Error('a match starts outside its block');
    if (to + match > limit) throw new Error('a block inflates past its limit');
    if (match < BULK_COPY_BYTES && distance >= 4)
      copyShort(target, to - distance, target, to, match);
    else repeat(output, to, distance, match);
    to += match;
  }
  throw new Error('a block is cut short');
}

/** It goes a word at a time, so `to` may be as little as four bytes ahead of `from`. */
function copyShort(source: DataView, from: number, target: DataView, to: number, count: number) {
  const end = to + count;
  do {
    target.setInt32(to, source.getInt32(from, true), true);
    target.setInt32(to + 4, source.getInt32(from + 4, true), true);
    from += STRIDE_BYTES;
    to += STRIDE_BYTES;
  } while (to < end);
}

/** A match longer than its distance repeats itself. */
function repeat(output: Buffer, to: number, distance: number, count: number): void {
  const from = to - distance;
  const end = to + count;
  for (; end - to >= BULK_COPY_BYTES; to += to - from) {
    output.copyWithin(to, from, Math.min(to, from + end - to));
  }
  for (; to < end; to++) output[to] = output[to - distance]!;
}
