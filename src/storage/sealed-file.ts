/** A small text file that is replaced whole, and whose last line is the CRC32C of the rest. */
import { crc32c } from '@node-rs/crc32';
import type { Disk } from '../platform/ports.ts';
import { damaged } from './storage-failure.ts';

const sealOf = (body: Buffer) => `crc32c ${crc32c(body).toString(16).padStart(8, '0')}\n`;

const SEAL_BYTES = 'crc32c 00000000\n'.length;

export async function readWholeFile(disk: Disk, path: string): Promise<Buffer | undefined> {
  const file = await disk.open(path);
  try {
    return await file?.read(0, await file.size());
  } finally {
    await file?.close();
  }
}

export function unseal(path: string, content: Buffer | undefined): string[] {
  if (!content) throw damaged(path, 'is missing');
  const body = content.subarray(0, -SEAL_BYTES);
  if (content.toString('latin1', body.length) !== sealOf(body)) {
    throw damaged(path, 'has a wrong checksum');
  }
  return body.toString().split('\n').slice(0, -1);
}

export async function readSealedFile(disk: Disk, path: string): Promise<string[]> {
  return unseal(path, await readWholeFile(disk, path));
}

/** After a crash the file is as it was before, or as it is now. */
export async function writeSealedFile(
  disk: Disk,
  path: string,
  lines: readonly string[],
): Promise<void> {
  const body = Buffer.from(`${lines.join('\n')}\n`);
  const draftPath = `${path}.new`;
  const draft = await disk.create(draftPath);
  try {
    await draft.write(0, [body, Buffer.from(sealOf(body))]);
    await draft.sync();
  } finally {
    await draft.close();
  }
  await disk.rename(draftPath, path);
  await disk.syncDirectory(path.split('/').slice(0, -1).join('/'));
}
