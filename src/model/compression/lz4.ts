/**
 * One LZ4 frame. A frame need not declare its size and the library inflates without bound, so the
 * blocks are measured first.
 */
import { loadOnFirstUse, type Codec } from './codec.ts';

const library = loadOnFirstUse<typeof import('lz4-napi')>('lz4-napi');

const MAGIC = 0x184d2204;
const FLAGS_AT = 4;
const SHORTEST_HEADER_BYTES = 7;
const CHECKSUM_BYTES = 4;
const MIN_MATCH_BYTES = 4;

/** Set in the length of a block that is stored as it is. */
const STORED = 0x80000000;

const flag = {
  independentBlocks: 0x20,
  blockChecksums: 0x10,
  contentSize: 0x08,
  contentChecksum: 0x04,
  dictionary: 0x01,
} as const;

export const lz4: Codec = {
  compress: (plain) => library().compressFrameSync(plain),
  decompress: (packed, maxBytes) =>
    frameBytes(packed) > maxBytes ? undefined : library().decompressFrameSync(packed),
};

function frameBytes(frame: Buffer): number {
  if (frame.readUInt32LE(0) !== MAGIC) throw new Error('this is not a frame');
  const flags = frame.readUInt8(FLAGS_AT);
  // Kafka's Java consumer cannot read such a frame, and would be stuck at it for good.
  if (!(flags & flag.independentBlocks) || flags & flag.dictionary) {
    throw new Error('blocks may not depend on each other, or on a dictionary');
  }

  let total = 0;
  let at = SHORTEST_HEADER_BYTES + (flags & flag.contentSize ? 8 : 0);
  for (let word; (word = frame.readUInt32LE(at)) !== 0;) {
    const start = at + 4;
    const length = word & ~STORED;
    // The library takes a block with nothing in it for the end of the frame.
    const inflated = word & STORED ? length : blockBytes(frame, start, start + length);
    if (inflated === 0) throw new Error('a block is empty');
    total += inflated;
    at = start + length + (flags & flag.blockChecksums ? CHECKSUM_BYTES : 0);
  }
  at += 4 + (flags & flag.contentChecksum ? CHECKSUM_BYTES : 0);
  if (at !== frame.length) throw new Error('the frame and the batch do not end together');
  return total;
}

/** A block is a run of literals, then a match and a run of literals any number of times. */
function blockBytes(frame: Buffer, start: number, end: number): number {
  if (end > frame.length) throw new Error('a block runs past the end');
  let at = start;
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15; more && at < end; at++) {
      length += frame[at]!;
      more = frame[at] === 255;
    }
    return length;
  };

  let total = 0;
  while (at < end) {
    const token = frame[at++]!;
    const literals = lengthFrom(token >> 4);
    total += literals;
    at += literals;
    if (at === end) return total;
    at += 2; // How far back the match starts.
    total += lengthFrom(token & 15) + MIN_MATCH_BYTES;
  }
  throw new Error('a block does not end with literals');
}
