import type { KeelsonError } from '../model/errors.ts';
import { newUuid, NO_NODE, type Uuid } from '../model/ids.ts';
import type { Log, LogName } from '../model/log.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Disk, Ports, StateStore } from '../platform/ports.ts';
import { checkedStateStore, openReadableStateStore } from './checked-state-store.ts';
import { readOwnIdentity, writeIdentity, type Identity } from './identity.ts';
import { LogStore } from './log-store.ts';
import { mendSealedFile, readSealedFile, writeSealedFile } from './sealed-file.ts';
import { Semaphore } from './semaphore.ts';
import { asStorageFailure, closed, FailureLatch } from './storage-failure.ts';

export interface ElectionState {
  readonly epoch: number;
  readonly votedFor: number;
}

const MiB = 1024 * 1024;
export const ELECTION_PATH = 'election';
export const METADATA_ROOT = 'metadata';
export const TOPICS_ROOT = 'topics';
const QUORUM_STATE_PREFIX = 'metadata/';
const NO_ELECTION: ElectionState = { epoch: 0, votedFor: NO_NODE };

/** The name and the id that Kafka gives its own. */
const METADATA_LOG: LogName = {
  topicId: 'AAAAAAAAAAAAAAAAAAAAAQ',
  topic: '__cluster_metadata',
  partition: 0,
};

function writeElection(disk: Disk, { epoch, votedFor }: ElectionState): Promise<void> {
  return writeSealedFile(disk, ELECTION_PATH, [JSON.stringify({ epoch, votedFor })]);
}

/** However large the pool is: each thread in use costs a staging buffer and two descriptors. */
const MAX_DISK_THREADS = 16;

interface Context {
  readonly ports: Ports;
  readonly settings: NodeSettings;
  readonly latch: FailureLatch;
  readonly state: StateStore;
}

function openStore({ ports, settings, latch }: Context, root: string, isNew: boolean) {
  const isMetadata = root === METADATA_ROOT;
  const maxBytes = isMetadata ? MiB : Infinity;
  return LogStore.recover({
    ports,
    latch,
    root,
    isNew,
    segmentLimits: { bytes: settings['log.segment.bytes'], ageMs: settings['log.roll.ms'] },
    journalFileBytes: Math.min(settings['journal.file.bytes'], maxBytes),
    cacheBytes: Math.min(settings['log.cache.bytes'], maxBytes),
    minFreeBytes: isMetadata ? 0 : settings['log.dirs.min.free.bytes'],
    scrub: {
      bytesPerSecond: settings['log.scrub.bytes.per.second'],
      intervalMs: settings['log.scrub.interval.ms'],
    },
    // The lanes take one more than this, and the last is left to the journals.
    threads: isMetadata ? 1 : Math.max(1, Math.min(ports.disk.threads, MAX_DISK_THREADS) - 2),
    openFiles: isMetadata ? 8 : 320,
  });
}

/** A folder that has lost its identity counts as another disk, but keeps what it holds. */
async function takeIdentity({ ports, settings }: Context): Promise<Identity> {
  const { disk, logger, random } = ports;
  // A killed process may have left a rename that only the page cache knows of.
  await disk.syncDirectory('');
  const { file, identity } = await readOwnIdentity(disk, settings);
  await mendSealedFile(ports, file);
  if (identity) return identity;

  const isUsed = (await disk.list('')).some((name) => [METADATA_ROOT, TOPICS_ROOT].includes(name));
  if (isUsed) logger.error('identity.lost');
  const diskId = newUuid(random);
  const unfinished = isUsed ? 'nothing' : 'all';
  const nodeId = settings['node.id'];
  const drawn = { nodeId, diskId, voterDiskId: diskId, clusterId: '', unfinished } as const;
  await writeIdentity(disk, drawn);
  return drawn;
}

interface Quorum {
  readonly election: ElectionState | undefined;
  readonly logs: LogStore;
}

async function openQuorum(context: Context): Promise<Quorum> {
  const { ports } = context;
  const file = await readSealedFile(ports.disk, ELECTION_PATH);
  await mendSealedFile(ports, file);
  if (!file.lines) ports.logger.error('election.lost');
  const election = file.lines && (JSON.parse(file.lines[0]!) as ElectionState);
  return { election, logs: await openStore(context, METADATA_ROOT, false) };
}

async function layOutQuorum(context: Context): Promise<Quorum> {
  const { ports, state } = context;
  const stale = await state.entries(QUORUM_STATE_PREFIX);
  if (stale.length > 0) await state.write(stale.map(([key]) => [key, undefined]));
  await ports.disk.remove(METADATA_ROOT);
  await writeElection(ports.disk, NO_ELECTION);
  return { election: NO_ELECTION, logs: await openStore(context, METADATA_ROOT, true) };
}

/** Everything that a node keeps on disk. */
export class DataFolder {
  readonly logs: LogStore;
  readonly state: StateStore;
  readonly #context: Context;
  readonly #smallWrites = new Semaphore(1);
  #identity: Identity;
  #quorum: Quorum;
  #closing: Promise<void> | undefined;

  /** `onFailure` is called at most once, when a write or sync fails after the folder has opened. */
  static async open(
    ports: Ports,
    settings: NodeSettings,
    onFailure: (error: KeelsonError) => void,
  ): Promise<DataFolder> {
    let state: StateStore | undefined;
    const stores: LogStore[] = [];
    try {
      // Taking the lock changes files, so a folder that is not ours is refused before that.
      await readOwnIdentity(ports.disk, settings);
      state = await openReadableStateStore(ports);
      const context = { ports, settings, state, latch: new FailureLatch(onFailure) };
      const found = await takeIdentity(context);
      const quorum = await (found.unfinished === 'nothing' ? openQuorum : layOutQuorum)(context);
      stores.push(quorum.logs);
      const logs = await openStore(context, TOPICS_ROOT, found.unfinished === 'all');
      stores.push(logs);
      const identity = { ...found, unfinished: 'nothing' } as const;
      if (found.unfinished !== 'nothing') await writeIdentity(ports.disk, identity);
      return new DataFolder(context, identity, quorum, logs);
    } catch (error) {
      for (const store of stores) await store.abandon();
      await state?.close();
      throw asStorageFailure(error);
    }
  }

  private constructor(context: Context, identity: Identity, quorum: Quorum, logs: LogStore) {
    const { ports, state } = context;
    this.logs = logs;
    this.state = checkedStateStore(state, (write) => this.#guard(write), ports.logger);
    this.#context = context;
    this.#identity = identity;
    this.#quorum = quorum;
    quorum.logs.open(METADATA_LOG);
  }

  get diskId(): Uuid {
    return this.#identity.diskId;
  }

  /** The same as `diskId` until the quorum state is discarded. */
  get voterDiskId(): Uuid {
    return this.#identity.voterDiskId;
  }

  /** Empty until it is set. */
  get clusterId(): Uuid {
    return this.#identity.clusterId;
  }

  /** As it was read at open. Undefined if it is lost. */
  get election(): ElectionState | undefined {
    return this.#quorum.election;
  }

  /** The store that holds only the metadata log. */
  get metadataLogs(): LogStore {
    return this.#quorum.logs;
  }

  get metadataLog(): Log {
    return this.#quorum.logs.open(METADATA_LOG);
  }

  /** How long the oldest operation in flight on a journal or a segment has taken; 0 if there is none. */
  get stalledMs(): number {
    return Math.max(this.#quorum.logs.stalledMs, this.logs.stalledMs);
  }

  setClusterId(clusterId: Uuid): Promise<void> {
    this.#identity = { ...this.#identity, clusterId };
    return this.#writeInOrder(() => this.#amendIdentity({}));
  }

  /** Calls may overlap; they land in order. */
  saveElection(state: ElectionState): Promise<void> {
    return this.#writeInOrder(() => writeElection(this.#context.ports.disk, state));
  }

  /**
   * Makes this a new voter, with no vote, metadata log or state under `metadata/`. The new id is
   * written first, and a start that finds the rest unfinished does it again.
   */
  discardQuorumState(): Promise<void> {
    const { random, logger } = this.#context.ports;
    return this.#writeInOrder(async () => {
      await this.#amendIdentity({ voterDiskId: newUuid(random), unfinished: 'quorum' });
      await this.#quorum.logs.close();
      this.#quorum = await layOutQuorum(this.#context);
      await this.#amendIdentity({ unfinished: 'nothing' });
      logger.warn('quorum.discarded', { voterDiskId: this.voterDiskId });
    });
  }

  /** Syncs every change made so far, unless a write has failed, and lets go of the folder. */
  close(): Promise<void> {
    return (this.#closing ??= this.#smallWrites.run(async () => {
      await Promise.all([this.#quorum.logs.close(), this.logs.close()]);
      await this.state.close();
    }));
  }

  #amendIdentity(changes: Partial<Identity>): Promise<void> {
    this.#identity = { ...this.#identity, ...changes };
    return writeIdentity(this.#context.ports.disk, this.#identity);
  }

  #writeInOrder(write: () => Promise<void>): Promise<void> {
    return this.#guard(() => this.#smallWrites.run(() => this.#context.latch.guard(write)));
  }

  #guard(write: () => Promise<void>): Promise<void> {
    return this.#closing ? Promise.reject(closed()) : this.#context.latch.guard(write);
  }
}
