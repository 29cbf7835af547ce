/**
 * A small text file that is replaced whole, and whose last line is the CRC32C of the rest. It is
 * kept twice, and a write ends only when both copies have it, so either one will do.
 */
import { crc32c } from '@node-rs/crc32';
import type { Disk, Ports } from '../platform/ports.ts';
import { readPastBadSectors } from './bad-sectors.ts';
import { forEachConcurrently } from './semaphore.ts';

const sealOf = (body: Buffer) => `crc32c ${crc32c(body).toString(16).padStart(8, '0')}\n`;

const SEAL_BYTES = 'crc32c 00000000\n'.length;

const copiesOf = (path: string) => [path, `${path}.copy`];

export interface SealedFile {
  readonly path: string;
  /** Undefined if neither copy is intact. */
  readonly lines: string[] | undefined;
  /** The copies that are missing or have a wrong checksum. */
  readonly damagedPaths: readonly string[];
  /** A crash can leave one copy a write ahead of the other. */
  readonly doCopiesAgree: boolean;
}

export async function readWholeFile(disk: Disk, path: string): Promise<Buffer | undefined> {
  const file = await disk.open(path);
  try {
    return file && (await readPastBadSectors(file, 0, await file.size()));
  } finally {
    await file?.close();
  }
}

/** Whether it ends as a sealed file does, with the right checksum or a wrong one. */
export const looksSealed = (text: string): boolean => /\ncrc32c [0-9a-f]{8}\n$/.test(text);

function unseal(content: Buffer | undefined): Buffer | undefined {
  const body = content?.subarray(0, -SEAL_BYTES);
  return body && content!.toString('latin1', body.length) === sealOf(body) ? body : undefined;
}

export async function readSealedFile(disk: Disk, path: string): Promise<SealedFile> {
  const paths = copiesOf(path);
  const [first, second] = await Promise.all(
    paths.map(async (copy) => unseal(await readWholeFile(disk, copy))),
  );
  return {
    path,
    lines: (first ?? second)?.toString().split('\n').slice(0, -1),
    damagedPaths: paths.filter((_, index) => ![first, second][index]),
    doCopiesAgree: first !== undefined && second !== undefined && first.equals(second),
  };
}

/** Comes before anything rests on what was read, or the other copy could later take that back. */
export async function mendSealedFile(
  { disk, logger }: Pick<Ports, 'disk' | 'logger'>,
  { path, lines, damagedPaths, doCopiesAgree }: SealedFile,
): Promise<void> {
  if (!lines || doCopiesAgree) return;
  if (damagedPaths.length > 0) logger.warn('copy.damaged', { path: damagedPaths[0] });
  await writeSealedFile(disk, path, lines);
}

/** After a crash each copy is as it was before, or as it is now. */
export async function writeSealedFile(
  disk: Disk,
  path: string,
  lines: readonly string[],
): Promise<void> {
  const body = Buffer.from(`${lines.join('\n')}\n`);
  const pieces = [body, Buffer.from(sealOf(body))];
  await forEachConcurrently(copiesOf(path), 2, async (copy) => {
    const draft = await disk.create(`${copy}.new`);
    try {
      await draft.write(0, pieces);
      await draft.sync();
    } finally {
      await draft.close();
    }
    await disk.rename(`${copy}.new`, copy);
  });
  await disk.syncDirectory(path.split('/').slice(0, -1).join('/'));
}
