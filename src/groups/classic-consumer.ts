/**
 * A classic member's bytes are its own. Those of protocol type `consumer` have a known start in
 * every version, which is read here only to describe a group and to protect its offsets.
 */
import type { Group } from './group.ts';

const VERSION_BYTES = 2;

/** Undefined for bytes that are not a consumer's. */
function readTopics<Entry>(
  { terms }: Group,
  source: Uint8Array,
  entry: (name: string, int32: () => number) => Entry,
): Entry[] | undefined {
  if (terms.protocolType !== 'consumer') return undefined;
  const bytes = Buffer.from(source.buffer, source.byteOffset, source.length);
  let at = VERSION_BYTES;
  const skip = (length: number) => {
    if (length > bytes.length - at) throw new RangeError('The bytes end early.');
    return (at += length) - length;
  };
  const int32 = () => bytes.readInt32BE(skip(4));
  try {
    return listOf(int32, () => {
      const start = skip(bytes.readUInt16BE(skip(2)));
      return entry(bytes.toString('utf8', start, at), int32);
    });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function listOf<Item>(int32: () => number, item: () => Item): Item[] {
  const items: Item[] = [];
  for (let left = int32(); left > 0; left--) items.push(item());
  return items;
}

export const readSubscription = (group: Group, metadata: Uint8Array) =>
  readTopics(group, metadata, (name) => name);

export const readAssignment = (group: Group, assignment: Uint8Array) =>
  readTopics(group, assignment, (name, int32) => ({ name, partitions: listOf(int32, int32) }));
