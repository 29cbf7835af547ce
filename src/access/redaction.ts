import { wire } from '#generated/internal';
import { seal } from '../model/batch-header.ts';
import { decodeBatch } from '../model/records.ts';

/** A copy of a batch of the metadata log, with zeros for every salt and key. */
export function withoutCredentials(batch: Buffer): Buffer {
  const copy = Buffer.from(batch);
  // The batch is not compressed, so what is decoded from it is a view of it.
  for (const { value } of decodeBatch(copy)) {
    const { access } = wire.MetadataRecord.decode(value!);
    access?.decoyKey?.fill(0);
    for (const { salt, storedKey, serverKey } of access?.user?.credentials ?? []) {
      for (const bytes of [salt, storedKey, serverKey]) bytes.fill(0);
    }
  }
  seal(copy);
  return copy;
}
