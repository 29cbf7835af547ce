import { endOffsetOf, stamp } from '../../src/model/batch-header.ts';
import { unwrap } from '../../src/model/errors.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { silentLogger } from '../../src/platform/silent-logger.ts';
import { checkStorage } from '../../src/storage/check-storage.ts';
import { DataFolder } from '../../src/storage/data-folder.ts';
import { readWholeFile } from '../../src/storage/sealed-file.ts';
import { Scheduler } from '../../src/verify/simulator/scheduler.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';
import { SimulatedDisk } from '../../src/verify/simulator/simulated-disk.ts';
import { diskError } from '../../src/verify/simulator/simulated-file-tree.ts';

const TOPIC_ID = 'dG9waWMtaWQtMTIzNDU2Nw';

export const logName = (partition = 0, topic = 'orders') => ({
  topicId: TOPIC_ID,
  topic,
  partition,
});

export const folderOf = (partition = 0) => `topics/orders-${partition}-${TOPIC_ID}`;

export const segmentPath = (baseOffset, extension = 'log') =>
  `${folderOf()}/${String(baseOffset).padStart(20, '0')}.${extension}`;

let batchesMade = 0;

/** Appends a batch unlike any other, and returns it. */
export function appendBatch(log, { bytes = 100, records = 1, epoch = 0, timestampMs = 1000 } = {}) {
  const value = Buffer.alloc(Math.ceil(bytes / records), `${batchesMade++},`);
  const record = { key: null, value, headers: [], timestampMs };
  const batch = encodeBatch(Array.from({ length: records }, () => record));
  stamp(batch, log.endOffset, epoch);
  log.append(batch);
  return batch;
}

export function synced(log) {
  return new Promise((resolve) => {
    log.onSynced = () => log.syncedOffset === log.endOffset && resolve();
    log.onSynced();
  });
}

/** Appends batches with a commit each. */
export async function appendSynced(log, count, shape = {}) {
  const batches = [];
  while (batches.length < count) {
    batches.push(appendBatch(log, shape));
    await synced(log);
  }
  return batches;
}

export async function readAll(log, maxBytes = 1 << 20) {
  const batches = [];
  for (let offset = log.startOffset; offset < log.endOffset;) {
    batches.push(...(await log.read(offset, log.endOffset, maxBytes)));
    offset = endOffsetOf(batches.at(-1));
  }
  return batches;
}

/** All that can be read, stepping over damage. */
export async function readUndamaged(log) {
  const batches = [];
  for (let offset = log.startOffset; offset < log.endOffset;) {
    try {
      batches.push(...(await log.read(offset, log.endOffset, 1 << 20)));
      offset = endOffsetOf(batches.at(-1));
    } catch (error) {
      if (error.code !== 'DATA_DAMAGED') throw error;
      offset = log.damage.find((range) => range.baseOffset === offset).endOffset;
    }
  }
  return batches;
}

export const sameBatches = (left, right) =>
  left.length === right.length && left.every((batch, index) => batch.equals(right[index]));

/** A data folder on a simulated disk, with tiny journal files, across restarts. */
export class StorageRig {
  scheduler = new Scheduler();
  events = [];
  lastFields = new Map();
  failures = [];
  /** Awaited before each operation on the disk, with its name and path. It may throw. */
  beforeOperation = (_operation, _path): unknown => undefined;
  openFiles = 0;
  /** Pages that fail every read, and so every change of a part of one, until they are replaced. */
  badSectors: { path: string; position: number }[] = [];

  constructor(settings = {}, seed = 1) {
    this.random = seededRandom(seed);
    this.device = new SimulatedDisk(this.scheduler, this.random.fork());
    this.settings = { 'journal.file.bytes': '65536', 'log.cache.bytes': '0', ...settings };
  }

  /** The disk as an operator sees it. */
  get disk() {
    return this.device.mount().disk;
  }

  run(scenario) {
    return this.scheduler.run(scenario(this));
  }

  async open(settings = {}) {
    this.clock = this.scheduler.clock();
    const { disk, openStateStore } = this.device.mount(this.clock);
    const note = (event, fields) => {
      this.events.push(event);
      this.lastFields.set(event, fields);
    };
    const ports = {
      clock: this.clock,
      random: this.random,
      disk: { ...this.#watched(disk), threads: disk.threads },
      logger: { debug: note, info: note, warn: note, error: note },
      openStateStore,
    };
    const parsed = unwrap(parseNodeSettings({ ...this.settings, ...settings }));
    this.folder = await DataFolder.open(ports, parsed, (error) => this.failures.push(error));
    return this.folder;
  }

  async openLog(settings = {}) {
    return (await this.open(settings)).logs.open(logName());
  }

  check() {
    const ports = { clock: this.scheduler.clock(), logger: silentLogger, ...this.device.mount() };
    return checkStorage(ports, 'DIR');
  }

  crash() {
    this.clock.kill();
    this.device.crash();
    this.openFiles = 0;
  }

  losePower() {
    this.crash();
    this.device.losePower();
  }

  readFile(path) {
    return readWholeFile(this.disk, path);
  }

  async writeFile(path, bytes) {
    const file = await this.disk.create(path);
    await file.write(0, [bytes]);
    await file.sync();
  }

  async flipBit(path, position) {
    const bytes = await this.readFile(path);
    bytes[position] ^= 1;
    await this.writeFile(path, bytes);
  }

  async cutFile(path, length) {
    await this.writeFile(path, (await this.readFile(path)).subarray(0, length));
  }

  #meetBadSectors(operation, filePath, from?, content?) {
    if (operation === 'create') return this.#meetBadSectors('truncate', from, 0);
    if (operation === 'rename') return this.#meetBadSectors('truncate', content, 0);
    if (!['read', 'write', 'truncate'].includes(operation)) return;
    const length = operation === 'write' ? Buffer.concat(content).length : (content ?? Infinity);
    const touched = this.badSectors.filter(
      ({ path, position }) =>
        path === filePath && position < from + length && from < position + 4096,
    );
    const needsOld = ({ position }) =>
      operation === 'read' || position < from || from + length < position + 4096;
    if (touched.some(needsOld)) throw diskError('EIO', filePath);
    this.badSectors = this.badSectors.filter((sector) => !touched.includes(sector));
  }

  #watched(target, filePath) {
    const watch =
      (operation, perform) =>
      async (...parameters) => {
        await this.beforeOperation(operation, filePath ?? parameters[0]);
        this.#meetBadSectors(operation, filePath, ...parameters);
        const result = await perform(...parameters);
        if (operation === 'close') this.openFiles--;
        if (!result?.sync) return result;
        this.openFiles++;
        return this.#watched(result, parameters[0]);
      };
    return Object.fromEntries(
      Object.entries(target).map(([operation, perform]) => [operation, watch(operation, perform)]),
    );
  }
}
