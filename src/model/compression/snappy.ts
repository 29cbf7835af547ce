/** Snappy, either one raw block (librdkafka) or blocks in the framing of xerial's snappy-java. */
import { handOut, loadOnFirstUse, type Codec } from './codec.ts';
import { Workspace } from './workspace.ts';

const library = loadOnFirstUse<typeof import('snappy')>('snappy');

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');

/** The magic, and two version numbers. */
const XERIAL_HEADER_BYTES = 16;

/** The library's own buffers are freed only on a later turn of the event loop, and would pile up. */
const OWN_COPY = { copyOutputData: true };

const inflate = (block: Buffer) => library().uncompressSync(block, OWN_COPY) as Buffer;

export const snappy: Codec = {
  // Every client reads the raw form.
  compress: (plain) => library().compressSync(plain, OWN_COPY),
  decompress(packed, maxBytes, tenure) {
    const framed = XERIAL_MAGIC.equals(packed.subarray(0, XERIAL_MAGIC.length));
    const blocks = framed ? xerialBlocks(packed) : [packed];
    if (blocks.reduce((sum, block) => sum + declaredBytes(block), 0) > maxBytes) return undefined;
    if (blocks.length === 1) return inflate(blocks[0]!);
    const output = new Workspace();
    for (const block of blocks) output.add(inflate(block));
    return handOut(output.bytes(), tenure);
  },
};

function xerialBlocks(packed: Buffer): Buffer[] {
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < packed.length;) {
    const start = at + 4;
    at = start + packed.readUInt32BE(at);
    if (at > packed.length) throw new Error('a block runs past the end');
    if (at === start) throw new Error('a block is empty');
    blocks.push(packed.subarray(start, at));
  }
  return blocks;
}

/** A block opens with its inflated length as an unsigned varint, and the library holds it to that. */
function declaredBytes(block: Buffer): number {
  let length = 0;
  for (let at = 0; at < 5; at++) {
    const byte = block.readUInt8(at);
    length += (byte & 127) * 128 ** at;
    if (byte < 128) return length;
  }
  throw new Error('a block’s length is too long');
}
