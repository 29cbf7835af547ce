/**
 * Counts the parts of an encoded request before it is decoded, when two bytes would become an object
 * of a hundred. Both checks throw if it is malformed.
 */
import protobuf from 'protobufjs/minimal.js';
import { failure, type Failure } from '../../model/errors.ts';

/** A result takes at most 48 bytes without its message, so this many fit in a response. */
const MAX_ITEMS = 65_536;

const limits = {
  'records or batches': MAX_ITEMS,
  headers: 4 * MAX_ITEMS,
  'writes or offsets': MAX_ITEMS,
};

/** An empty part: a tag and a length. */
const MIN_PART_BYTES = 2;

const LENGTH_DELIMITED = 2;

/** The fields of a message that count, by number. */
type Shape = Readonly<Record<number, { counts: keyof typeof limits; holds?: Shape }>>;

/** A `ProduceRequest` or a `Write`. */
const writeShape: Shape = {
  2: { counts: 'records or batches', holds: { 3: { counts: 'headers' } } },
  3: { counts: 'records or batches' },
};

const transactShape: Shape = {
  3: { counts: 'writes or offsets', holds: writeShape },
  5: { counts: 'writes or offsets' },
};

export const checkProduceCounts = (request: Buffer) => checkCounts(request, writeShape);

export const checkTransactCounts = (request: Buffer) => checkCounts(request, transactShape);

function checkCounts(request: Buffer, outermost: Shape): Failure | undefined {
  if (request.length <= MAX_ITEMS * MIN_PART_BYTES) return undefined;
  const reader = protobuf.Reader.create(request);
  const left = { ...limits };
  const scan = (shape: Shape, end: number): Failure | undefined => {
    while (reader.pos < end) {
      const tag = reader.uint32();
      const part = (tag & 7) === LENGTH_DELIMITED ? shape[tag >>> 3] : undefined;
      if (part && --left[part.counts] < 0) {
        const message = `A request may hold at most ${limits[part.counts]} ${part.counts}.`;
        return failure('REQUEST_TOO_LARGE', message);
      }
      if (!part?.holds) {
        reader.skipType(tag & 7);
        continue;
      }
      const partBytes = reader.uint32();
      const excess = scan(part.holds, reader.pos + partBytes);
      if (excess) return excess;
    }
    return undefined;
  };
  return scan(outermost, reader.len);
}
