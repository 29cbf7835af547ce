/** Which copies of the data are good, going by the bytes on the disks and not by what nodes say. */
import { crc32c } from '@node-rs/crc32';
import type { History } from '../history.ts';
import { logOf } from '../workloads/records.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import type { SimulatedNode } from './simulated-node.ts';

/** A batch as it lies in a segment file. */
export interface StoredBatch {
  readonly path: string;
  readonly position: number;
  readonly bytes: Buffer;
  readonly baseOffset: number;
  readonly endOffset: number;
  readonly epoch: number;
}

export interface Partition {
  readonly log: string;
  readonly folder: string;
  readonly startOffset: number;
  readonly replicas: readonly SimulatedNode[];
}

/** Batches that were taken from one replica, which may or may not have got them back. */
interface Scar {
  readonly node: SimulatedNode;
  readonly folder: string;
  readonly batches: readonly StoredBatch[];
  /** A flip outside the checksum leaves a batch that looks intact. */
  readonly flipped?: Buffer | undefined;
}

const HEADER_BYTES = 61;

/** The batches with a right checksum, as far as their lengths can be followed. */
function* batchesIn(path: string, content: Buffer): Iterable<StoredBatch> {
  for (let position = 0; position + HEADER_BYTES <= content.length;) {
    const length = 12 + content.readInt32BE(position + 8);
    if (length < HEADER_BYTES || position + length > content.length) return;
    const bytes = content.subarray(position, position + length);
    if (crc32c(bytes.subarray(21)) === bytes.readUInt32BE(17)) {
      const baseOffset = Number(bytes.readBigInt64BE(0));
      const endOffset = baseOffset + bytes.readInt32BE(23) + 1;
      yield { path, position, bytes, baseOffset, endOffset, epoch: bytes.readInt32BE(12) };
    }
    position += length;
  }
}

export class Copies {
  readonly #cluster: SimulatedCluster;
  readonly #history: History;
  readonly #ruined = new Set<string>();
  readonly #scars: Scar[] = [];
  /** The one node that may have lost anything at all, its vote included. */
  #wreck: { readonly node: SimulatedNode; hasRestarted: boolean } | undefined;

  constructor(cluster: SimulatedCluster, history: History) {
    this.#cluster = cluster;
    this.#history = history;
  }

  get partitions(): Partition[] {
    return this.#cluster.topics.flatMap(({ name: topic, id: topicId, partitions }) =>
      partitions.map(({ startOffset, replicas }, partition) => ({
        log: logOf({ topic, topicId, partition }),
        folder: `topics/${topic}-${partition}-${topicId}/`,
        startOffset,
        replicas: replicas.map((id) => this.#cluster.node(id)),
      })),
    );
  }

  /** In order, from the start of the log. */
  goodBatches(node: SimulatedNode, { folder, startOffset }: Partition): StoredBatch[] {
    const flipped = this.#scars.flatMap((scar) => (scar.node === node && scar.flipped) || []);
    return node.disk
      .files(folder)
      .filter(({ path }) => /\/\d{20}\.log$/.test(path))
      .flatMap(({ path }) => [...batchesIn(path, node.disk.contentOf(path))])
      .filter(
        ({ endOffset, bytes }) =>
          endOffset > startOffset && !flipped.some((one) => one.equals(bytes)),
      )
      .sort((left, right) => left.baseOffset - right.baseOffset);
  }

  /** Whether the other replicas, but for a wrecked one, have all that these batches hold. */
  hasSpare(partition: Partition, batches: readonly StoredBatch[], victim: SimulatedNode): boolean {
    const spares = partition.replicas
      .filter((node) => node !== victim && node !== this.#wreck?.node)
      .flatMap((node) => this.goodBatches(node, partition));
    return batches.every((batch) => {
      const alike = spares.filter(({ epoch }) => epoch === batch.epoch);
      return covers(alike, batch, partition);
    });
  }

  scar(scar: Scar): void {
    this.#scars.push(scar);
  }

  /** A file in which a flipped bit still lies within a log that is not ruined. */
  get unrepairedFlip(): string | undefined {
    for (const partition of this.partitions.filter(({ folder }) => !this.#ruined.has(folder))) {
      for (const {
        node,
        folder,
        flipped,
        batches: [batch],
      } of this.#scars) {
        if (folder !== partition.folder || !flipped || !batch) continue;
        const isKept = batch.endOffset > partition.startOffset;
        const isThere = node.disk.contentOf(batch.path).includes(flipped);
        if (isKept && isThere) return `${batch.path} on node ${node.id}, at byte ${batch.position}`;
      }
    }
    return undefined;
  }

  /**
   * Marks a node as wrecked, if that leaves a good copy of everything and a majority of voters with
   * their state. Returns what to call once it has been started on the damage.
   */
  wreck(node: SimulatedNode, isClusterWhole: boolean): (() => void) | undefined {
    if (this.#wreck?.hasRestarted && isClusterWhole) this.#wreck = undefined;
    if (this.#wreck && (this.#wreck.node !== node || !this.#wreck.hasRestarted)) return undefined;
    const partitions = this.partitions;
    const staysSafe = (scar: Scar) => {
      const partition = partitions.find(({ folder }) => folder === scar.folder);
      return partition && this.hasSpare(partition, scar.batches, node);
    };
    if (partitions.length === 0 || !this.#scars.every(staysSafe)) return undefined;
    // Whatever the node says of itself later, only a disk that shows these counts as having them.
    const held = partitions.map((partition) => ({
      node,
      folder: partition.folder,
      batches: this.goodBatches(node, partition),
    }));
    const wreck = { node, hasRestarted: false };
    this.#wreck = wreck;
    return () => {
      wreck.hasRestarted = true;
      this.#scars.push(...held);
    };
  }

  /** Tells the checkers that this has no good copy left. */
  ruin(what: Partition | 'quorum'): void {
    if (what !== 'quorum') this.#ruined.add(what.folder);
    this.#history.note('nemesis', { type: 'damage', ruins: what === 'quorum' ? what : what.log });
  }
}

function covers(good: readonly StoredBatch[], batch: StoredBatch, { startOffset }: Partition) {
  for (let next = Math.max(batch.baseOffset, startOffset); next < batch.endOffset;) {
    const holder = good.find(({ baseOffset, endOffset }) => baseOffset <= next && next < endOffset);
    if (!holder) return false;
    next = holder.endOffset;
  }
  return true;
}
