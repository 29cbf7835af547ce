import type { Partition, StoredCheckpoint, TakenCheckpoint } from '../actors/replica/partition.ts';
import { nextTurn } from '../model/in-slices.ts';
import type { LogName } from '../model/log.ts';
import type { Clock, StateStore } from '../platform/ports.ts';

const PREFIX = 'checkpoint/';

/** One write takes about 20 ms to prepare. It is counted in producers, and a partition costs ten. */
const WORK_PER_WRITE = 10_000;
const WORK_PER_PARTITION = 10;

interface Occasion {
  readonly maxProducerIdleMs: number;
  /** The node is stopping, so no partition may wait until its checkpoint is due. */
  readonly isLast: boolean;
}

type Change = [key: string, value: Buffer | undefined];

/** A page of aborted transactions has this key, then `#` and its name. */
const keyOf = ({ topicId, partition }: LogName) => `${PREFIX}${topicId}/${partition}`;

/** Stores the checkpoints of the partitions that have changed, many to a write. */
export class Checkpoints {
  readonly #state: StateStore;
  readonly #clock: Clock;
  readonly #stored = new Map<string, { bytes?: Buffer; pages: Map<number, Buffer> }>();
  /** The key of each checkpoint that the store holds, and its pages. */
  readonly #pages = new Map<string, Set<number>>();
  readonly #changed = new Set<Partition>();
  /** Those that the store has yet to let go of, and who waits for that. */
  readonly #deleted = new Map<string, (() => void) | undefined>();
  #writing: Promise<void> | undefined;

  private constructor(state: StateStore, clock: Clock, entries: [string, Buffer][]) {
    this.#state = state;
    this.#clock = clock;
    for (const [fullKey, bytes] of entries) {
      const [key = '', page] = fullKey.split('#');
      const stored = this.#stored.get(key) ?? { pages: new Map<number, Buffer>() };
      this.#stored.set(key, stored);
      if (page === undefined) stored.bytes = bytes;
      else stored.pages.set(Number(page), bytes);
    }
    for (const [key, { pages }] of this.#stored) this.#pages.set(key, new Set(pages.keys()));
  }

  static async open(state: StateStore, clock: Clock): Promise<Checkpoints> {
    return new Checkpoints(state, clock, await state.entries(PREFIX));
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
    if (this.#pages.has(keyOf(name))) this.#deleted.set(keyOf(name), undefined);
  }

  /** Says whether the store still holds a deleted checkpoint. If so, it calls back when that is gone. */
  awaitDeletion(name: LogName, onGone: () => void): boolean {
    const isHeld = this.#deleted.has(keyOf(name));
    if (isHeld) this.#deleted.set(keyOf(name), onGone);
    return isHeld;
  }

  /** Stores another checkpoint in place of the partition's own, after any write that is under way. */
  async replace(partition: Partition, bytes: Buffer): Promise<void> {
    this.forget(partition);
    const key = keyOf(partition.log.name);
    if (!this.#pages.has(key)) this.#pages.set(key, new Set());
    await this.#writing;
    await this.#state.write([[key, bytes]]);
  }

  /** Joins the write that is under way, if one is. */
  write(occasion: Occasion): Promise<void> {
    return (this.#writing ??= this.#writeAll(occasion).finally(() => {
      this.#writing = undefined;
    }));
  }

  async #writeAll(occasion: Occasion): Promise<void> {
    const waiting = [...this.#changed].reverse();
    do await this.#writeSome(waiting, occasion);
    while (waiting.length > 0);
  }

  async #writeSome(waiting: Partition[], { maxProducerIdleMs, isLast }: Occasion): Promise<void> {
    const deleted = [...this.#deleted.keys()];
    const changes = deleted.flatMap((key) => this.#changesOf(key, undefined));
    const taken: Partition[] = [];
    for (let work = 0; work < WORK_PER_WRITE && waiting.length > 0;) {
      const partition = waiting.pop()!;
      // It may have been forgotten during an earlier write.
      if (!this.#changed.has(partition)) continue;
      const isDue = partition.needsCheckpoint && (isLast || partition.isCheckpointDue);
      const next = isDue && partition.takeCheckpoint(maxProducerIdleMs);
      if (next) {
        for (const change of this.#changesOf(keyOf(partition.log.name), next)) changes.push(change);
        taken.push(partition);
      }
      if (isDue) work += WORK_PER_PARTITION + partition.producers.size;
      if (!partition.needsCheckpoint) this.#changed.delete(partition);
    }
    if (changes.length > 0) await this.#state.write(changes);
    else if (waiting.length > 0) await nextTurn(this.#clock);
    for (const partition of taken) partition.onCheckpointStored();
    for (const key of deleted) {
      const onGone = this.#deleted.get(key);
      this.#deleted.delete(key);
      onGone?.();
    }
  }

  #changesOf(key: string, next: TakenCheckpoint | undefined): Change[] {
    const changes: Change[] = [[key, next?.bytes]];
    for (const [page, bytes] of next?.newPages ?? []) changes.push([`${key}#${page}`, bytes]);
    for (const page of this.#pages.get(key) ?? []) {
      if (!next?.livePages.has(page)) changes.push([`${key}#${page}`, undefined]);
    }
    if (next) this.#pages.set(key, new Set(next.livePages));
    else this.#pages.delete(key);
    return changes;
  }
}
