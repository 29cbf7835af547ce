/** A record as the page gets it: cut here, so that no record is too large to show. */
import type { Fate } from '../../../model/inspection-operations.ts';
import type { StoredRecord } from '../../../model/records.ts';
import type { Producer } from '../../../model/transaction-operations.ts';

export interface ShownBytes {
  /** Its first bytes. */
  readonly base64: string;
  /** How many it has in all. */
  readonly length: number;
}

interface Origin {
  readonly partition: number;
  /** Its id is -1 if there was none. */
  readonly producer: Producer;
  readonly isTransactional: boolean;
  readonly marker: 'commit' | 'abort' | undefined;
}

export interface ShownRecord extends Origin {
  readonly offset: number;
  readonly timestampMs: number;
  readonly key: ShownBytes | null;
  readonly value: ShownBytes | null;
  readonly headerCount: number;
  readonly headers: readonly { readonly key: string; readonly value: ShownBytes | null }[];
  /** Of a transactional record. */
  fate?: Fate | undefined;
}

export type Cuts = Readonly<Record<'keyBytes' | 'valueBytes' | 'headers' | 'headerBytes', number>>;

export const LIST_CUTS: Cuts = { keyBytes: 128, valueBytes: 512, headers: 0, headerBytes: 0 };
export const DETAIL_CUTS: Cuts = {
  keyBytes: 4096,
  valueBytes: 64 * 1024,
  headers: 100,
  headerBytes: 1024,
};

export const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer =>
  Buffer.from(buffer, byteOffset, length);

const cut = (bytes: Uint8Array | null, maxBytes: number): ShownBytes | null =>
  bytes && { base64: asBuffer(bytes).toString('base64', 0, maxBytes), length: bytes.length };

export function showRecord(record: StoredRecord, origin: Origin, cuts: Cuts): ShownRecord {
  const { offset, timestampMs, key, value, headers } = record;
  return {
    ...origin,
    offset,
    timestampMs,
    key: cut(key, cuts.keyBytes),
    value: cut(value, cuts.valueBytes),
    headerCount: headers.length,
    headers: headers.slice(0, cuts.headers).map((header) => ({
      key:
        header.key.length > cuts.headerBytes
          ? `${header.key.slice(0, cuts.headerBytes)}…`
          : header.key,
      value: cut(header.value, cuts.headerBytes),
    })),
  };
}
