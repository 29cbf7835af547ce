import { KeelsonError } from '../model/errors.ts';
import type { ScratchFile } from '../model/log.ts';
import type { DiskFile, Ports } from '../platform/ports.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { SpaceGauge } from './space-gauge.ts';
import { hasCode, type FailureLatch } from './storage-failure.ts';

const isScratchName = (name: string) => /^[0-9a-f]{16}\.scratch$/.test(name);

const noRoom = () => new KeelsonError('DISK_FULL', 'The disk has no room for a scratch file.');

export interface Scratch extends ScratchFile {
  readonly path: string;
  sync(): Promise<void>;
}

export interface ScratchSpaceOptions {
  readonly ports: Pick<Ports, 'disk' | 'random'>;
  readonly latch: FailureLatch;
  readonly lanes: DiskLanes;
  readonly gauge: SpaceGauge;
  readonly root: string;
}

/** Files that nothing rests on, so running out of room for one does not stop the node. */
export class ScratchSpace {
  readonly #options: ScratchSpaceOptions;
  readonly #open = new Set<DiskFile>();

  constructor(options: ScratchSpaceOptions) {
    this.#options = options;
  }

  /** Removes what an earlier run left. */
  async recover(): Promise<void> {
    const { ports, root } = this.#options;
    for (const name of await ports.disk.list(root)) {
      if (isScratchName(name)) await ports.disk.remove(`${root}/${name}`);
    }
  }

  async create(): Promise<Scratch> {
    const { gauge, lanes, latch, ports, root } = this.#options;
    const path = `${root}/${ports.random.bytes(8).toString('hex')}.scratch`;
    const lane = {};
    const change = <Value>(work: () => Promise<Value>) =>
      lanes.readForUpkeep(lane, () =>
        work().catch((error: unknown) => {
          throw hasCode(error, 'ENOSPC') ? noRoom() : latch.trip(error);
        }),
      );
    const file = await change(async () => {
      const created = await ports.disk.create(path);
      this.#open.add(created);
      return created;
    });
    let sizeBytes = 0;
    return {
      path,
      async write(position, pieces) {
        const end = pieces.reduce((sum, piece) => sum + piece.length, position);
        if (end > sizeBytes && !gauge.claimForUpkeep(end - sizeBytes)) throw noRoom();
        sizeBytes = Math.max(sizeBytes, end);
        await change(() => file.write(position, pieces));
      },
      read: (position, length) => lanes.readForUpkeep(lane, () => file.read(position, length)),
      sync: () => change(() => file.sync()),
      remove: async () => {
        if (!this.#open.has(file)) return;
        await change(async () => {
          this.#open.delete(file);
          await file.close();
          await ports.disk.remove(path);
        });
      },
    };
  }

  async close(): Promise<void> {
    const files = [...this.#open];
    this.#open.clear();
    for (const file of files) await file.close();
  }
}
