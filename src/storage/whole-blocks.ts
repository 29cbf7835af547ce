/** A durable write is cheapest in whole blocks, which go from memory to the medium in one call. */

export const BLOCK_BYTES = 4096;

const ZEROS = Buffer.alloc(BLOCK_BYTES);

export const padded = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;

/** What fills the last block after this many bytes. */
export const paddingAfter = (bytes: number): Buffer => ZEROS.subarray(0, padded(bytes) - bytes);

/** A copy of what the pieces, which come to this many bytes, put in a block that they do not fill. */
export function lastBlockOf(pieces: readonly Buffer[], bytes: number): Buffer {
  const block = Buffer.allocUnsafe(bytes % BLOCK_BYTES);
  for (let index = pieces.length - 1, missing = block.length; missing > 0; index--) {
    const piece = pieces[index]!;
    const count = Math.min(missing, piece.length);
    piece.copy(block, (missing -= count), piece.length - count);
  }
  return block;
}
