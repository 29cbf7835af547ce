import type { Partition, StoredCheckpoint, TakenCheckpoint } from '../actors/replica/partition.ts';
import type { LogName } from '../model/log.ts';
import type { StateStore } from '../platform/ports.ts';

const PREFIX = 'checkpoint/';

type Change = [key: string, value: Buffer | undefined];

/** A page of aborted transactions has this key, then `#` and its name. */
const keyOf = ({ topicId, partition }: LogName) => `${PREFIX}${topicId}/${partition}`;

/** Stores the checkpoints of the partitions that have changed, many to a write. */
export class Checkpoints {
  readonly #state: StateStore;
  readonly #stored = new Map<string, { bytes?: Buffer; pages: Map<number, Buffer> }>();
  /** The pages that the store holds, by their checkpoint's key. */
  readonly #pages = new Map<string, Set<number>>();
  readonly #changed = new Set<Partition>();
  readonly #deleted = new Set<string>();
  #writing: Promise<void> | undefined;

  private constructor(state: StateStore, entries: [string, Buffer][]) {
    this.#state = state;
    for (const [fullKey, bytes] of entries) {
      const [key = '', page] = fullKey.split('#');
      const stored = this.#stored.get(key) ?? { pages: new Map<number, Buffer>() };
      this.#stored.set(key, stored);
      if (page === undefined) stored.bytes = bytes;
      else stored.pages.set(Number(page), bytes);
    }
    for (const [key, { pages }] of this.#stored) {
      if (pages.size > 0) this.#pages.set(key, new Set(pages.keys()));
    }
  }

  static async open(state: StateStore): Promise<Checkpoints> {
    return new Checkpoints(state, await state.entries(PREFIX));
  }

  /** What was stored when the node started. It is handed out once. */
  take(name: LogName): StoredCheckpoint | undefined {
    const stored = this.#stored.get(keyOf(name));
    this.#stored.delete(keyOf(name));
    return stored?.bytes && { bytes: stored.bytes, pages: stored.pages };
  }

  want(partition: Partition): void {
    this.#changed.add(partition);
  }

  forget(partition: Partition): void {
    this.#changed.delete(partition);
  }

  delete(name: LogName): void {
    this.take(name);
    this.#deleted.add(keyOf(name));
  }

  /** Stores another checkpoint in place of the partition's own, after any write that is under way. */
  async replace(partition: Partition, bytes: Buffer): Promise<void> {
    this.forget(partition);
    // The deletion of an earlier copy's checkpoint must not take this one.
    this.#deleted.delete(keyOf(partition.log.name));
    await this.#writing;
    await this.#state.write([[keyOf(partition.log.name), bytes]]);
  }

  /** Joins the write that is under way, if one is. */
  write(maxProducerIdleMs: number): Promise<void> {
    return (this.#writing ??= this.#write(maxProducerIdleMs).finally(() => {
      this.#writing = undefined;
    }));
  }

  async #write(maxProducerIdleMs: number): Promise<void> {
    const changes = [...this.#deleted].flatMap((key) => this.#changesOf(key, undefined));
    this.#deleted.clear();
    const taken: Partition[] = [];
    for (const partition of this.#changed) {
      const next = partition.needsCheckpoint && partition.takeCheckpoint(maxProducerIdleMs);
      if (next) {
        for (const change of this.#changesOf(keyOf(partition.log.name), next)) changes.push(change);
        taken.push(partition);
      }
      if (!partition.needsCheckpoint) this.#changed.delete(partition);
    }
    if (changes.length > 0) await this.#state.write(changes);
    for (const partition of taken) partition.onCheckpointStored();
  }

  #changesOf(key: string, next: TakenCheckpoint | undefined): Change[] {
    const changes: Change[] = [[key, next?.bytes]];
    for (const [page, bytes] of next?.newPages ?? []) changes.push([`${key}#${page}`, bytes]);
    for (const page of this.#pages.get(key) ?? []) {
      if (!next?.livePages.has(page)) changes.push([`${key}#${page}`, undefined]);
    }
    if (next?.livePages.size) this.#pages.set(key, new Set(next.livePages));
    else this.#pages.delete(key);
    return changes;
  }
}
