/** An image of the metadata as bytes, and back. */
import { wire } from '#generated/internal';
import type { ClusterImage } from '../../metadata/image.ts';
import type { NewRecord } from '../../metadata/records.ts';
import { nextTurn } from '../../model/in-slices.ts';
import type { EpochStart } from '../../model/log.ts';
import type { Clock } from '../../platform/ports.ts';

export type Snapshot = wire.MetadataSnapshot & { readonly bytes: Buffer };

/** About 10 ms of encoding. */
const SLICE_RECORDS = 5000;

/** The image must not change meanwhile. Protobuf messages end to end read as one. */
export async function encodeSnapshot(
  image: ClusterImage,
  history: readonly EpochStart[],
  clock: Clock,
): Promise<Buffer> {
  const endOffset = image.offset;
  const epochs = history.filter(({ startOffset }) => startOffset < endOffset);
  const pieces = [wire.MetadataSnapshot.encode({ endOffset, epochs }).finish()];
  const records: NewRecord[] = [];
  const encodeSlice = () => wire.MetadataSnapshot.encode({ records: records.splice(0) }).finish();
  for (const record of image.toRecords()) {
    if (records.push(record) < SLICE_RECORDS) continue;
    pieces.push(encodeSlice());
    await nextTurn(clock);
  }
  return Buffer.concat([...pieces, encodeSlice()]);
}

export const decodeSnapshot = (bytes: Buffer): Snapshot =>
  Object.assign(wire.MetadataSnapshot.decode(bytes), { bytes });
