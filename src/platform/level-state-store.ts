import { mkdir, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { Level } from 'level';
import { KeelsonError } from '../model/errors.ts';
import { nodeDisk, PRIVATE_FOLDER } from './node-disk.ts';
import type { StateStore } from './ports.ts';

/**
 * The stores that this process holds, by device and inode. LevelDB's lock is a POSIX record lock,
 * which a process loses when it closes any descriptor of the file, as a refused second open does.
 */
const held = new Set<string>();

function locked(path: string): KeelsonError {
  return new KeelsonError(
    'DATA_FOLDER_UNUSABLE',
    `The data folder ${dirname(resolve(path))} is locked: another node is using it.`,
  );
}

function failureOf(path: string, error: unknown): KeelsonError {
  const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  if (cause.code === 'LEVEL_LOCKED') return locked(path);
  // LevelDB has one code for a lost file, a bad sector, a full disk, and a lack of permission or descriptors.
  // A read past the end of a table that was cut is an invalid argument.
  const isUnreadable = /No such file|Input\/output error|Invalid argument/.test(cause.message);
  const isDamaged = cause.code === 'LEVEL_CORRUPTION' || isUnreadable;
  const code = isDamaged ? 'STORAGE_FAILED' : 'DATA_FOLDER_UNUSABLE';
  const message = `The state store ${resolve(path)} cannot be read: ${cause.message}`;
  return new KeelsonError(code, message, 'failed', { cause });
}

/** Resolves with the folder's device and inode. A new data folder must itself survive power loss. */
async function ensureFolder(path: string): Promise<string> {
  const firstMade = await mkdir(path, { recursive: true, mode: PRIVATE_FOLDER });
  for (let made = path; firstMade && made.length >= firstMade.length; made = dirname(made)) {
    await nodeDisk(dirname(made)).syncDirectory('');
  }
  const { dev, ino } = await stat(path, { bigint: true });
  return `${dev}:${ino}`;
}

/** `path` is a folder inside the data folder. */
export async function openLevelStateStore(path: string): Promise<StateStore> {
  const folder = await ensureFolder(resolve(path)).catch((error: unknown) => {
    throw failureOf(path, error);
  });
  if (held.has(folder)) throw locked(path);
  held.add(folder);

  const level = new Level<string, Buffer>(path, { valueEncoding: 'buffer', maxOpenFiles: 80 });
  try {
    await level.open();
  } catch (error) {
    held.delete(folder);
    throw failureOf(path, error);
  }

  let closing: Promise<void> | undefined;
  return {
    get: (key) => level.get(key),
    async entries(prefix) {
      // No UTF-8 text holds the byte 0xff, so this bound follows every key with the prefix.
      const gte = Buffer.from(prefix);
      const lt = Buffer.concat([gte, Buffer.of(0xff)]);
      const iterator = level.iterator<Buffer, Buffer>({ gte, lt, keyEncoding: 'buffer' });
      const found = await iterator.all().catch((error: unknown) => {
        throw failureOf(path, error);
      });
      return found.map(([key, value]) => [key.toString(), value]);
    },
    write: (changes) =>
      level.batch(
        changes.map(([key, value]) => (value ? { type: 'put', key, value } : { type: 'del', key })),
        { sync: true },
      ),
    close: () => (closing ??= level.close().finally(() => held.delete(folder))),
  };
}
