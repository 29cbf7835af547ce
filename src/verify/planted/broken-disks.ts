/** Ports that break a promise on which storage rests. */
import { sleep } from '../../model/sleep.ts';
import type { DiskFile, Ports } from '../../platform/ports.ts';

const WRITE_BEHIND_MS = 50;

/** It leaves no hole for recovery to notice, so only a client can tell. */
export function acknowledgeBeforeSync({ disk, ...ports }: Ports): Ports {
  let written: Promise<unknown> = Promise.resolve();
  const writeBehind = (file: DiskFile): DiskFile => ({
    ...file,
    write(position, pieces) {
      const bytes = Buffer.concat(pieces);
      const due = sleep(ports.clock, WRITE_BEHIND_MS);
      written = Promise.all([written, due]).then(() => file.write(position, [bytes]));
      return Promise.resolve();
    },
    close: () => written.then(() => file.close()),
  });
  const open: Ports['disk']['open'] = async (path, options) => {
    const file = await disk.open(path, options);
    return file && /^topics\/.*\.journal$/.test(path) ? writeBehind(file) : file;
  };
  return { ...ports, disk: { ...disk, open } };
}

export const skipJournalSync = ({ disk, ...ports }: Ports): Ports => ({
  ...ports,
  disk: { ...disk, open: (path) => disk.open(path) },
});

export function skipSegmentSync({ disk, ...ports }: Ports): Ports {
  const unsynced = (path: string, file: DiskFile) =>
    path.endsWith('.log') ? { ...file, sync: () => Promise.resolve() } : file;
  return {
    ...ports,
    disk: {
      ...disk,
      open: (path, options) =>
        disk.open(path, options).then((file) => file && unsynced(path, file)),
      create: (path) => disk.create(path).then((file) => unsynced(path, file)),
    },
  };
}

export const skipDirectorySync = ({ disk, ...ports }: Ports): Ports => ({
  ...ports,
  disk: { ...disk, syncDirectory: () => Promise.resolve() },
});

export const runClockFast = ({ clock, ...ports }: Ports): Ports => ({
  ...ports,
  clock: { ...clock, now: () => clock.now() + 60_000 },
});
