import { wire } from '#generated/internal';
import type { Partition } from '../actors/replica/partition.ts';
import { totalBytes } from '../cleaning/plan.ts';
import type { Uuid } from '../model/ids.ts';
import type { Log, LogName } from '../model/log.ts';
import type { StateStore } from '../platform/ports.ts';

const PREFIX = 'cleaner/';

const keyOf = ({ topicId, partition }: LogName) => `${PREFIX}${topicId}/${partition}`;

const unclean = { cleanedOffset: 0, removableOffset: 0, cleanedBytes: 0 };

interface Known {
  readonly progress: wire.CleanerProgress;
  /** What the progress is about. A replica that has moved away and back has another log. */
  log: Log | undefined;
  patchCount: number;
}

const bytesBefore = (log: Log, offset: number) =>
  totalBytes(log.segments.filter(({ endOffset }) => endOffset <= offset));

/**
 * How far each replica here is compacted. Other replicas drop tombstones on its word, so a log that
 * has taken batches from a peer, which may not have compacted them, counts as dirty again.
 */
export class CleanerProgress {
  readonly #state: StateStore;
  readonly #known = new Map<string, Known>();
  readonly #changed = new Set<string>();

  constructor(state: StateStore) {
    this.#state = state;
  }

  /** A crash may have come between a change to a log and the note of it, so each is measured again. */
  async load(logs: Iterable<Log>): Promise<void> {
    const byKey = new Map(Array.from(logs, (log) => [keyOf(log.name), log]));
    for (const [key, bytes] of await this.#state.entries(PREFIX)) {
      const progress = wire.CleanerProgress.decode(bytes);
      const log = byKey.get(key);
      this.#known.set(key, { progress, log, patchCount: 0 });
      if (!log || bytesBefore(log, progress.cleanedOffset) !== progress.cleanedBytes)
        this.#change(key, unclean);
    }
  }

  of({ log, patchCount }: Partition): Readonly<wire.CleanerProgress> {
    const key = keyOf(log.name);
    const known = this.#known.get(key) ?? { progress: new wire.CleanerProgress(), log, patchCount };
    this.#known.set(key, known);
    const isSameCopy = known.log === log && known.patchCount === patchCount;
    if (!isSameCopy || known.progress.cleanedOffset > log.endOffset) {
      Object.assign(known, { log, patchCount });
      this.#change(key, unclean);
    }
    return known.progress;
  }

  passEnded({ log }: Partition, done: { cleanedOffset: number; removableOffset: number }): void {
    this.#change(keyOf(log.name), { ...done, cleanedBytes: bytesBefore(log, done.cleanedOffset) });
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
