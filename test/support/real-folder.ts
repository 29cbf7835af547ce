import { join } from 'node:path';
import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { openLevelStateStore } from '../../src/platform/level-state-store.ts';
import { nodeClock } from '../../src/platform/node-clock.ts';
import { nodeDisk } from '../../src/platform/node-disk.ts';
import { nodeRandom } from '../../src/platform/node-random.ts';
import { silentLogger } from '../../src/platform/silent-logger.ts';
import { DataFolder } from '../../src/storage/data-folder.ts';

export const realPorts = (root) => ({
  clock: nodeClock,
  random: nodeRandom,
  disk: nodeDisk(root),
  logger: silentLogger,
  openStateStore: () => openLevelStateStore(join(root, 'state')),
});

/** A data folder on real files. A failed write ends the process. */
export function openRealFolder(root, settings = {}) {
  return DataFolder.open(realPorts(root), unwrap(parseNodeSettings(settings)), (error) => {
    process.nextTick(() => {
      throw error;
    });
  });
}
