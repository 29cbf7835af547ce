import type { KeelsonError } from '../model/errors.ts';
import { newUuid, NO_NODE, type Uuid } from '../model/ids.ts';
import type { Log, LogName } from '../model/log.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Disk, Ports, StateStore } from '../platform/ports.ts';
import { checkedStateStore } from './checked-state-store.ts';
import { IDENTITY_PATH, readIdentity, writeIdentity, type Identity } from './identity.ts';
import { LogStore } from './log-store.ts';
import { readSealedFile, writeSealedFile } from './sealed-file.ts';
import { Semaphore } from './semaphore.ts';
import { asStorageFailure, closed, damaged, FailureLatch } from './storage-failure.ts';

export interface ElectionState {
  readonly epoch: number;
  readonly votedFor: number;
}

const MiB = 1024 * 1024;
const ELECTION_PATH = 'election';
const METADATA_ROOT = 'metadata';
const TOPICS_ROOT = 'topics';
const NAMES_OF_A_USED_FOLDER = [ELECTION_PATH, METADATA_ROOT, TOPICS_ROOT];

/** The name and the id that Kafka gives its own. */
const METADATA_LOG: LogName = {
  topicId: 'AAAAAAAAAAAAAAAAAAAAAQ',
  topic: '__cluster_metadata',
  partition: 0,
};

function writeElection(disk: Disk, { epoch, votedFor }: ElectionState): Promise<void> {
  return writeSealedFile(disk, ELECTION_PATH, [JSON.stringify({ epoch, votedFor })]);
}

/** Takes up a folder that is new, or whose first start was cut short. */
async function beginLayout({ disk, random }: Ports, settings: NodeSettings): Promise<Identity> {
  const identity = {
    nodeId: settings['node.id'],
    diskId: newUuid(random),
    clusterId: '',
    isComplete: false,
  };
  await writeIdentity(disk, identity);
  await writeElection(disk, { epoch: 0, votedFor: NO_NODE });
  return identity;
}

interface Contents {
  readonly identity: Identity;
  readonly election: ElectionState;
  readonly metadata: LogStore;
  readonly topics: LogStore;
}

async function openContents(
  ports: Ports,
  settings: NodeSettings,
  latch: FailureLatch,
): Promise<Contents> {
  const { disk } = ports;
  // A killed process may have left a rename that only the page cache knows of.
  await disk.syncDirectory('');
  const found = await readIdentity(disk, settings);
  if (!found && (await disk.list('')).some((name) => NAMES_OF_A_USED_FOLDER.includes(name))) {
    throw damaged(IDENTITY_PATH, 'is missing');
  }
  const identity = found?.isComplete ? found : await beginLayout(ports, settings);
  const election = JSON.parse(
    (await readSealedFile(disk, ELECTION_PATH)).join(''),
  ) as ElectionState;

  const shared = {
    ports,
    latch,
    isNew: !identity.isComplete,
    segmentLimits: { bytes: settings['log.segment.bytes'], ageMs: settings['log.roll.ms'] },
  };
  const stores: LogStore[] = [];
  try {
    const metadata = await LogStore.recover({
      ...shared,
      root: METADATA_ROOT,
      journalFileBytes: Math.min(settings['journal.file.bytes'], MiB),
      cacheBytes: Math.min(settings['log.cache.bytes'], MiB),
      threads: 1,
      openFiles: 8,
    });
    stores.push(metadata);
    const topics = await LogStore.recover({
      ...shared,
      root: TOPICS_ROOT,
      journalFileBytes: settings['journal.file.bytes'],
      cacheBytes: settings['log.cache.bytes'],
      threads: 2,
      openFiles: 320,
    });
    stores.push(topics);
    const complete = { ...identity, isComplete: true };
    if (!identity.isComplete) await writeIdentity(disk, complete);
    return { identity: complete, election, metadata, topics };
  } catch (error) {
    for (const store of stores) await store.abandon();
    throw error;
  }
}

/** Everything that a node keeps on disk. */
export class DataFolder {
  readonly diskId: Uuid;
  /** As it was read at open. */
  readonly election: ElectionState;
  readonly metadataLog: Log;
  readonly logs: LogStore;
  readonly state: StateStore;
  readonly #disk: Disk;
  readonly #latch: FailureLatch;
  readonly #metadata: LogStore;
  readonly #smallWrites = new Semaphore(1);
  #identity: Identity;
  #closing: Promise<void> | undefined;

  /** `onFailure` is called at most once, when a write or sync fails after the folder has opened. */
  static async open(
    ports: Ports,
    settings: NodeSettings,
    onFailure: (error: KeelsonError) => void,
  ): Promise<DataFolder> {
    let state: StateStore | undefined;
    try {
      // Taking the lock changes files, so a folder that is not ours is refused before that.
      await readIdentity(ports.disk, settings);
      state = await ports.openStateStore();
      const latch = new FailureLatch(onFailure);
      return new DataFolder(ports, latch, state, await openContents(ports, settings, latch));
    } catch (error) {
      await state?.close();
      throw asStorageFailure(error);
    }
  }

  private constructor(ports: Ports, latch: FailureLatch, state: StateStore, contents: Contents) {
    this.diskId = contents.identity.diskId;
    this.election = contents.election;
    this.metadataLog = contents.metadata.open(METADATA_LOG);
    this.logs = contents.topics;
    this.state = checkedStateStore(state, (write) => this.#guard(write), ports.logger);
    this.#disk = ports.disk;
    this.#latch = latch;
    this.#metadata = contents.metadata;
    this.#identity = contents.identity;
  }

  /** Empty until it is set. */
  get clusterId(): Uuid {
    return this.#identity.clusterId;
  }

  /** How long the oldest operation in flight on a journal or a segment has taken; 0 if there is none. */
  get stalledMs(): number {
    return Math.max(this.#metadata.stalledMs, this.logs.stalledMs);
  }

  setClusterId(clusterId: Uuid): Promise<void> {
    const identity = (this.#identity = { ...this.#identity, clusterId });
    return this.#writeInOrder(() => writeIdentity(this.#disk, identity));
  }

  /** Calls may overlap; they land in order. */
  saveElection(state: ElectionState): Promise<void> {
    return this.#writeInOrder(() => writeElection(this.#disk, state));
  }

  /** Syncs every change made so far, unless a write has failed, and lets go of the folder. */
  close(): Promise<void> {
    return (this.#closing ??= this.#smallWrites.run(async () => {
      await Promise.all([this.#metadata.close(), this.logs.close()]);
      await this.state.close();
    }));
  }

  #writeInOrder(write: () => Promise<void>): Promise<void> {
    return this.#guard(() => this.#smallWrites.run(() => this.#latch.guard(write)));
  }

  #guard(write: () => Promise<void>): Promise<void> {
    return this.#closing ? Promise.reject(closed()) : this.#latch.guard(write);
  }
}
