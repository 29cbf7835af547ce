import { join } from 'node:path';
import { openLevelStateStore } from '../platform/level-state-store.ts';
import { nodeClock } from '../platform/node-clock.ts';
import { nodeDisk } from '../platform/node-disk.ts';
import { silentLogger } from '../platform/silent-logger.ts';
import { refuseFileAsFolder } from '../server/folder-check.ts';
import { checkStorage, type StorageReport } from '../storage/check-storage.ts';

export async function checkFolder(dir: string): Promise<StorageReport> {
  refuseFileAsFolder(dir);
  const openStateStore = () => openLevelStateStore(join(dir, 'state'));
  const ports = { clock: nodeClock, disk: nodeDisk(dir), logger: silentLogger, openStateStore };
  return checkStorage(ports, dir);
}
