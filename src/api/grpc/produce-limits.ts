import protobuf from 'protobufjs/minimal.js';
import { failure, type Failure } from '../../model/errors.ts';

/** A result takes at most 48 bytes without its message, so this many fit in a response. */
const MAX_ITEMS = 65_536;
const MAX_HEADERS = 4 * MAX_ITEMS;

/** An empty record, batch or header: a tag and a length. */
const MIN_ITEM_BYTES = 2;

const LENGTH_DELIMITED = 2;
const tagOf = (field: number) => field * 8 + LENGTH_DELIMITED;
const RECORDS_TAG = tagOf(2);
const BATCHES_TAG = tagOf(3);
const HEADERS_TAG = tagOf(3);

/**
 * Counts the parts of an encoded `ProduceRequest` before it is decoded, when two bytes would become
 * an object of a hundred. Throws if it is malformed.
 */
export function checkProduceCounts(request: Buffer): Failure | undefined {
  if (request.length <= MAX_ITEMS * MIN_ITEM_BYTES) return undefined;
  const reader = protobuf.Reader.create(request);
  let items = 0;
  let headers = 0;
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    if ((tag === RECORDS_TAG || tag === BATCHES_TAG) && ++items > MAX_ITEMS) {
      return tooMany(MAX_ITEMS, 'records or batches');
    }
    if (tag !== RECORDS_TAG) {
      reader.skipType(tag & 7);
      continue;
    }
    const recordBytes = reader.uint32();
    const recordEnd = reader.pos + recordBytes;
    while (reader.pos < recordEnd) {
      const inner = reader.uint32();
      if (inner === HEADERS_TAG && ++headers > MAX_HEADERS) return tooMany(MAX_HEADERS, 'headers');
      reader.skipType(inner & 7);
    }
  }
  return undefined;
}

const tooMany = (limit: number, what: string) =>
  failure('REQUEST_TOO_LARGE', `A request may hold at most ${limit} ${what}.`);
