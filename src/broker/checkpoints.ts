import type { Partition } from '../actors/replica/partition.ts';
import type { LogName } from '../model/log.ts';
import type { StateStore } from '../platform/ports.ts';

const PREFIX = 'checkpoint/';

const keyOf = ({ topicId, partition }: LogName) => `${PREFIX}${topicId}/${partition}`;

/** Stores the checkpoints of the partitions that have changed, many to a write. */
export class Checkpoints {
  readonly #state: StateStore;
  readonly #stored: Map<string, Buffer>;
  readonly #changed = new Set<Partition>();
  readonly #deleted = new Set<string>();
  #writing: Promise<void> | undefined;

  private constructor(state: StateStore, stored: Map<string, Buffer>) {
    this.#state = state;
    this.#stored = stored;
  }

  static async open(state: StateStore): Promise<Checkpoints> {
    return new Checkpoints(state, new Map(await state.entries(PREFIX)));
  }

  /** What was stored when the node started. It is handed out once. */
  take(name: LogName): Buffer | undefined {
    const bytes = this.#stored.get(keyOf(name));
    this.#stored.delete(keyOf(name));
    return bytes;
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
    const changes: [string, Buffer | undefined][] = Array.from(this.#deleted, (key) => [
      key,
      undefined,
    ]);
    this.#deleted.clear();
    const taken: Partition[] = [];
    for (const partition of this.#changed) {
      const bytes = partition.needsCheckpoint && partition.takeCheckpoint(maxProducerIdleMs);
      if (bytes) {
        changes.push([keyOf(partition.log.name), bytes]);
        taken.push(partition);
      }
      if (!partition.needsCheckpoint) this.#changed.delete(partition);
    }
    if (changes.length > 0) await this.#state.write(changes);
    for (const partition of taken) partition.onCheckpointStored();
  }
}
