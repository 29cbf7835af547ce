import { crc32c } from '@node-rs/crc32';
import type { Logger, Ports, StateStore } from '../platform/ports.ts';
import { hasCode } from './storage-failure.ts';

export const STATE_PATH = 'state';

const CHECKSUM_BYTES = 4;

const checksumOf = (key: string, value: Buffer) => crc32c(value, crc32c(key));

function withChecksum(key: string, value: Buffer): Buffer {
  const stored = Buffer.allocUnsafe(CHECKSUM_BYTES + value.length);
  stored.writeUInt32BE(checksumOf(key, value));
  stored.set(value, CHECKSUM_BYTES);
  return stored;
}

export const isStateDamage = (error: unknown) => hasCode(error, 'STORAGE_FAILED');

/** All that it holds can be had again, so one that will not open or read is started afresh. */
export async function openReadableStateStore(ports: Ports): Promise<StateStore> {
  let store: StateStore | undefined;
  try {
    store = await ports.openStateStore();
    await store.entries('');
    return store;
  } catch (error) {
    await store?.close();
    if (!isStateDamage(error)) throw error;
    ports.logger.error('state.lost', { cause: String(error) });
    await ports.disk.remove(STATE_PATH);
    return ports.openStateStore();
  }
}

/** LevelDB does not verify what it reads. Here a damaged value reads as a missing one. */
export function checkedStateStore(
  store: StateStore,
  guard: (write: () => Promise<void>) => Promise<void>,
  logger: Logger,
): StateStore {
  function verified(key: string, stored: Buffer): Buffer | undefined {
    const value = stored.subarray(CHECKSUM_BYTES);
    if (stored.length >= CHECKSUM_BYTES && stored.readUInt32BE() === checksumOf(key, value)) {
      return value;
    }
    logger.warn('state.damaged', { key });
    return undefined;
  }

  return {
    async get(key) {
      const stored = await store.get(key);
      return stored && verified(key, stored);
    },
    async entries(prefix) {
      return (await store.entries(prefix)).flatMap(([key, stored]): [string, Buffer][] => {
        const value = verified(key, stored);
        return value ? [[key, value]] : [];
      });
    },
    write: (changes) =>
      guard(() =>
        store.write(changes.map(([key, value]) => [key, value && withChecksum(key, value)])),
      ),
    close: () => store.close(),
  };
}
