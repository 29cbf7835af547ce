import { wire } from '#generated/internal';
import type { Partition } from '../actors/replica/partition.ts';
import type { Uuid } from '../model/ids.ts';
import type { Log, LogName } from '../model/log.ts';
import type { StateStore } from '../platform/ports.ts';

const PREFIX = 'cleaner/';

const keyOf = ({ topicId, partition }: LogName) => `${PREFIX}${topicId}/${partition}`;

const unclean = { cleanedOffset: 0, removableOffset: 0 };

/**
 * How far each replica here is compacted. Other replicas drop tombstones on its word, so a log that
 * has taken batches from a peer, which may not have compacted them, counts as dirty again.
 */
export class CleanerProgress {
  readonly #state: StateStore;
  readonly #known = new Map<string, { progress: wire.CleanerProgress; patchCount: number }>();
  readonly #changed = new Set<string>();

  constructor(state: StateStore) {
    this.#state = state;
  }

  /** To be called before any replica runs. */
  async load(logs: Iterable<Log>): Promise<void> {
    const endOffsets = new Map<string, number>();
    for (const log of logs) endOffsets.set(keyOf(log.name), log.endOffset);
    for (const [key, bytes] of await this.#state.entries(PREFIX)) {
      const progress = wire.CleanerProgress.decode(bytes);
      this.#known.set(key, { progress, patchCount: 0 });
      if (progress.cleanedOffset > (endOffsets.get(key) ?? 0)) this.#change(key, unclean);
    }
  }

  of({ log, patchCount }: Partition): Readonly<wire.CleanerProgress> {
    const key = keyOf(log.name);
    const known = this.#known.get(key) ?? { progress: new wire.CleanerProgress(), patchCount };
    this.#known.set(key, known);
    if (known.patchCount !== patchCount || known.progress.cleanedOffset > log.endOffset) {
      known.patchCount = patchCount;
      this.#change(key, unclean);
    }
    return known.progress;
  }

  update({ log }: Partition, change: wire.CleanerProgress.$Properties): void {
    this.#change(keyOf(log.name), change);
  }

  async save(deletedTopics: ReadonlyMap<Uuid, unknown>): Promise<void> {
    for (const key of this.#known.keys()) {
      if (!deletedTopics.has(key.split('/')[1]!)) continue;
      this.#known.delete(key);
      this.#changed.add(key);
    }
    const changes = Array.from(this.#changed, (key) => {
      const progress = this.#known.get(key)?.progress;
      return [key, progress && (wire.CleanerProgress.encode(progress).finish() as Buffer)] as const;
    });
    this.#changed.clear();
    if (changes.length > 0) await this.#state.write(changes);
  }

  #change(key: string, change: wire.CleanerProgress.$Properties): void {
    Object.assign(this.#known.get(key)!.progress, change);
    this.#changed.add(key);
  }
}
