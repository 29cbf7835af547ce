import { KeelsonError } from '../errors.ts';
import { MAX_BATCH_BYTES } from '../settings.ts';
import type { Codec, Tenure } from './codec.ts';
import { gzip } from './gzip.ts';
import { lz4 } from './lz4.ts';
import { snappy } from './snappy.ts';
import { zstd } from './zstd.ts';

/** In the order of their ids in a batch's attributes. */
export const compressions = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;

export type Compression = (typeof compressions)[number];

/** The records of a batch may inflate to this, and no more. */
export const MAX_INFLATED_BYTES = MAX_BATCH_BYTES;

const codecs: Record<Exclude<Compression, 'none'>, Codec> = { gzip, snappy, lz4, zstd };

export const compress = (name: keyof typeof codecs, plain: Buffer): Buffer =>
  codecs[name].compress(plain);

/** Throws only `KeelsonError`. */
export function decompress(codecId: number, packed: Buffer, tenure: Tenure): Buffer {
  const name = compressions[codecId];
  if (name === undefined) {
    throw new KeelsonError('UNSUPPORTED_COMPRESSION', `No codec has the id ${codecId}.`);
  }
  if (name === 'none') return packed;
  let plain: Buffer | undefined;
  try {
    plain = codecs[name].decompress(packed, MAX_INFLATED_BYTES, tenure);
  } catch (cause) {
    const message = `The batch’s records are not valid ${name}: ${(cause as Error).message}`;
    throw new KeelsonError('INVALID_RECORD', message, 'failed', { cause });
  }
  if (plain) return plain;
  const message = `The batch’s records inflate to more than ${MAX_INFLATED_BYTES} bytes.`;
  throw new KeelsonError('RECORD_TOO_LARGE', message);
}
