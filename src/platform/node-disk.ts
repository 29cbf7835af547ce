/**
 * The real disk. Bulk writes bypass the page cache where the filesystem allows it: filling fresh
 * pages costs several times the CPU of a copy to an aligned buffer and a direct write.
 */
import fs from 'node:fs';
import { mkdir, readdir, rename, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { allocateDisposable } from '../model/disposable-buffers.ts';
import type { Disk, DiskFile } from './ports.ts';

declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
};

// Plain descriptors cost less per call than the handles of `node:fs/promises`.
const open = promisify(fs.open);
const close = promisify(fs.close);
const read = promisify(fs.read);
const writev = promisify(fs.writev);
const fstat = promisify(fs.fstat);
const fsync = promisify(fs.fsync);
const fdatasync = promisify(fs.fdatasync);
const ftruncate = promisify(fs.ftruncate);
const { O_CREAT, O_DIRECT, O_DSYNC, O_RDONLY, O_RDWR, O_TRUNC } = fs.constants;

/** Records and the keys of passwords are for the node's own user alone. */
export const PRIVATE_FOLDER = 0o700;

/** Of libuv's pool. */
const POOL_THREADS = Number.parseInt(process.env.UV_THREADPOOL_SIZE ?? '4') || 1;

const BLOCK_BYTES = 4096;
const WASM_PAGE_BYTES = 65_536;
const STAGING_BYTES = 4 * 1024 * 1024;

/** Below this, the extra calls for a write's unaligned ends cost more than the page cache does. */
const MIN_DIRECT_BYTES = 128 * 1024;

/** As many as there have been direct writes at once. */
const idleStagingBuffers: Buffer[] = [];

/** WebAssembly memory is the one page-aligned allocation that Node offers. */
function newStagingBuffer(): Buffer {
  const pages = STAGING_BYTES / WASM_PAGE_BYTES;
  return Buffer.from(new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer);
}

function ignore(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
  };
}

const totalBytes = (pieces: readonly Buffer[]) =>
  pieces.reduce((sum, piece) => sum + piece.length, 0);

/** The first `bytes` of the pieces, and the rest. */
function split(pieces: readonly Buffer[], bytes: number): [readonly Buffer[], readonly Buffer[]] {
  let left = bytes;
  for (let index = 0; index < pieces.length; index++) {
    const piece = pieces[index]!;
    if (piece.length > left) {
      return [
        [...pieces.slice(0, index), piece.subarray(0, left)],
        [piece.subarray(left), ...pieces.slice(index + 1)],
      ];
    }
    left -= piece.length;
  }
  return [pieces, []];
}

async function writeAll(descriptor: number, position: number, pieces: readonly Buffer[]) {
  const bytes = totalBytes(pieces);
  if (bytes === 0) return;
  const { bytesWritten } = await writev(descriptor, pieces, position);
  if (bytesWritten < bytes) {
    await writeAll(descriptor, position + bytesWritten, split(pieces, bytesWritten)[1]);
  }
}

/** The position and the total length are multiples of `BLOCK_BYTES`. */
async function writeDirect(descriptor: number, position: number, pieces: readonly Buffer[]) {
  const staging = idleStagingBuffers.pop() ?? newStagingBuffer();
  try {
    for (let rest = pieces, at = position; rest.length > 0; at += STAGING_BYTES) {
      const [first, others] = split(rest, STAGING_BYTES);
      let filled = 0;
      for (const piece of first) {
        staging.set(piece, filled);
        filled += piece.length;
      }
      await writeAll(descriptor, at, [staging.subarray(0, filled)]);
      rest = others;
    }
  } finally {
    idleStagingBuffers.push(staging);
  }
}

/** Undefined where the system or the filesystem has no direct I/O. */
async function openDirect(path: string, flags: number): Promise<number | undefined> {
  return O_DIRECT ? open(path, flags | O_DIRECT).catch(ignore('EINVAL')) : undefined;
}

class NodeFile implements DiskFile {
  protected readonly descriptor: number;
  readonly #path: string;

  constructor(descriptor: number, path: string) {
    this.descriptor = descriptor;
    this.#path = path;
  }

  async size(): Promise<number> {
    return (await fstat(this.descriptor)).size;
  }

  async read(position: number, length: number): Promise<Buffer> {
    const bytes = allocateDisposable(length);
    let filled = 0;
    while (filled < length) {
      const at = position + filled;
      const { bytesRead } = await read(this.descriptor, bytes, filled, length - filled, at);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  }

  async write(position: number, pieces: readonly Buffer[]): Promise<void> {
    const end = position + totalBytes(pieces);
    const isBulk = end - position >= MIN_DIRECT_BYTES;
    const direct = isBulk
      ? await openDirect(this.#path, O_RDWR).catch(ignore('ENOENT'))
      : undefined;
    if (direct === undefined) return writeAll(this.descriptor, position, pieces);
    try {
      const alignedStart = Math.ceil(position / BLOCK_BYTES) * BLOCK_BYTES;
      const alignedEnd = end - (end % BLOCK_BYTES);
      const [head, rest] = split(pieces, alignedStart - position);
      const [middle, tail] = split(rest, alignedEnd - alignedStart);
      await writeAll(this.descriptor, position, head);
      await writeDirect(direct, alignedStart, middle);
      await writeAll(this.descriptor, alignedEnd, tail);
    } finally {
      await close(direct);
    }
  }

  sync(): Promise<void> {
    return fdatasync(this.descriptor);
  }

  truncate(length: number): Promise<void> {
    return ftruncate(this.descriptor, length);
  }

  close(): Promise<void> {
    return close(this.descriptor);
  }
}

/** Opened with `O_DSYNC`, so that a write and its sync are one trip to the thread pool. */
class DurableFile extends NodeFile {
  readonly #direct: number | undefined;

  constructor(descriptor: number, path: string, direct: number | undefined) {
    super(descriptor, path);
    this.#direct = direct;
  }

  override async write(position: number, pieces: readonly Buffer[]): Promise<void> {
    const isAligned = position % BLOCK_BYTES === 0 && totalBytes(pieces) % BLOCK_BYTES === 0;
    if (this.#direct !== undefined && isAligned) return writeDirect(this.#direct, position, pieces);
    await writeAll(this.descriptor, position, pieces);
    // Only on Linux does O_DSYNC also flush the drive's cache.
    if (process.platform !== 'linux') await this.sync();
  }

  override async close(): Promise<void> {
    if (this.#direct !== undefined) await close(this.#direct);
    await super.close();
  }
}

/** `root` must exist. */
export function nodeDisk(root: string): Disk {
  return {
    threads: POOL_THREADS,
    async open(name, options) {
      const path = join(root, name);
      const flags = options?.durable ? O_RDWR | O_DSYNC : O_RDWR;
      const descriptor = await open(path, flags).catch(ignore('ENOENT'));
      if (descriptor === undefined) return undefined;
      if (!options?.durable) return new NodeFile(descriptor, path);
      try {
        return new DurableFile(descriptor, path, await openDirect(path, flags));
      } catch (error) {
        await close(descriptor);
        throw error;
      }
    },
    async create(name) {
      const path = join(root, name);
      return new NodeFile(await open(path, O_RDWR | O_CREAT | O_TRUNC), path);
    },
    async list(directory) {
      const names = await readdir(join(root, directory)).catch(ignore('ENOENT'));
      return names?.sort() ?? [];
    },
    async makeDirectory(name) {
      await mkdir(join(root, name), PRIVATE_FOLDER).catch(ignore('EEXIST'));
    },
    rename: (from, to) => rename(join(root, from), join(root, to)),
    remove: (name) => rm(join(root, name), { recursive: true, force: true }),
    async syncDirectory(name) {
      const descriptor = await open(join(root, name), O_RDONLY);
      await fsync(descriptor).finally(() => close(descriptor));
    },
    async space() {
      // Blocks are counted in `frsize`, which only newer Nodes give. Some network mounts have a larger `bsize`.
      const stats: fs.StatsFs & { frsize?: number } = await statfs(root);
      const blockBytes = stats.frsize || stats.bsize;
      return { freeBytes: stats.bavail * blockBytes, totalBytes: stats.blocks * blockBytes };
    },
  };
}
