/**
 * One LZ4 frame. It is decoded here, since the library sets no bound on its output, and frees that
 * only on a later turn of the event loop: one request of many small batches could fill the memory.
 */
import { handOut, loadOnFirstUse, type Codec, type Tenure } from './codec.ts';
import { inflateBlock, SPARE_BYTES } from './lz4-block.ts';
import { Workspace } from './workspace.ts';

const library = loadOnFirstUse<typeof import('lz4-napi')>('lz4-napi');
const xxhash = loadOnFirstUse<typeof import('@node-rs/xxhash')>('@node-rs/xxhash');

const MAGIC = 0x184d2204;

/** Set in the length of a block that is stored as it is. */
const STORED = 0x80000000;

const flag = { blockChecksums: 0x10, contentSize: 0x08, contentChecksum: 0x04 } as const;

/**
 * The other flags: version 1, independent blocks, no dictionary. Kafka's Java consumer reads nothing
 * else, and would be stuck at such a batch for good.
 */
const FIXED_FLAGS = { mask: 0xe3, value: 0x60 };

const blockLimits = new Map([
  [0x40, 64 << 10],
  [0x50, 256 << 10],
  [0x60, 1 << 20],
  [0x70, 4 << 20],
]);

export const lz4: Codec = { compress: (plain) => library().compressFrameSync(plain), decompress };

function decompress(frame: Buffer, maxBytes: number, tenure?: Tenure): Buffer | undefined {
  if (frame.readUInt32LE(0) !== MAGIC) throw new Error('this is not a frame');
  const flags = frame.readUInt8(4);
  const blockLimit = blockLimits.get(frame.readUInt8(5));
  if ((flags & FIXED_FLAGS.mask) !== FIXED_FLAGS.value || !blockLimit) {
    throw new Error('the frame must have independent blocks of a standard size, and no dictionary');
  }
  let at = flags & flag.contentSize ? 14 : 6;
  if (((xxhash().xxh32(frame.subarray(4, at)) >> 8) & 255) !== frame.readUInt8(at++)) {
    throw new Error('the header’s checksum is wrong');
  }
  const readWord = () => frame.readUInt32LE((at += 4) - 4);
  const readChecksumOf = (bytes: Buffer) => {
    if (readWord() !== xxhash().xxh32(bytes)) throw new Error('a checksum is wrong');
  };

  const output = new Workspace();
  for (let word = readWord(); word !== 0; word = readWord()) {
    const length = word & ~STORED;
    if (length > blockLimit || at + length > frame.length) throw new Error('a block is too long');
    const block = frame.subarray(at, (at += length));
    if (flags & flag.blockChecksums) readChecksumOf(block);
    if (word & STORED) output.add(block);
    else output.length += inflateBlock(block, output.room(blockLimit + SPARE_BYTES), blockLimit);
    if (output.length > maxBytes) return undefined;
  }

  const plain = output.bytes();
  if (flags & flag.contentChecksum) readChecksumOf(plain);
  if (flags & flag.contentSize && frame.readBigUInt64LE(6) !== BigInt(plain.length)) {
    throw new Error('the frame is not of the size that it declares');
  }
  if (at !== frame.length) throw new Error('bytes follow the frame');
  return handOut(plain, tenure);
}
