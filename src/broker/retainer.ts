import type { Partition } from '../actors/replica/partition.ts';
import { expiredOffset } from '../cleaning/retention.ts';
import type { Uuid } from '../model/ids.ts';
import type { TrimPartition } from '../model/operations.ts';
import { Interval } from '../model/uptime.ts';
import { replicasWithPolicy, type UpkeepOptions } from './upkeep.ts';

const RELEASE_INTERVAL_MS = 1000;
const TRIM_TIMEOUT_MS = 5000;
const TRIMS_PER_COMMAND = 2000;

/**
 * Applies the retention limits. A leader asks the controller to raise its partition's start, so that
 * only a committed record deletes data. Every replica then lets go of the segments before that start.
 */
export class Retainer {
  readonly #options: UpkeepOptions;
  readonly #intervals: Record<'check' | 'release', Interval>;
  /** Those whose start may have moved past what their logs here still hold. */
  readonly #changedTopics = new Set<Uuid>();
  #isChecking = false;

  constructor(options: UpkeepOptions) {
    const { settings, uptime, image } = options;
    this.#options = options;
    this.#intervals = {
      check: new Interval(uptime, settings['log.retention.check.interval.ms']),
      release: new Interval(uptime, RELEASE_INTERVAL_MS),
    };
    this.topicsChanged(image.topicsById.keys());
  }

  topicsChanged(topicIds: Iterable<Uuid>): void {
    for (const id of topicIds) this.#changedTopics.add(id);
  }

  /** A node whose disk is full does not wait for the check interval. */
  tick(): void {
    const { folder, image, fail } = this.#options;
    const isReleaseDue = this.#intervals.release.isDue();
    if (isReleaseDue) this.#release();
    if (this.#isChecking) return;
    if (!this.#intervals.check.isDue() && !(isReleaseDue && folder.logs.isFull)) return;
    this.#isChecking = true;
    // What was still in memory at the last release may since have become several segments.
    this.topicsChanged(image.topicsById.keys());
    this.#check().then(() => (this.#isChecking = false), fail);
  }

  async #check(): Promise<void> {
    const { clock, logger, controller } = this.#options;
    const trims: TrimPartition[] = [];
    for await (const { replica, settings } of replicasWithPolicy(this.#options, 'delete')) {
      if (!replica.actor.getSnapshot().matches('leader')) continue;
      const { log, label, startOffset, lastStableOffset } = replica.partition;
      const kept = log.segments.filter(({ endOffset }) => endOffset > startOffset);
      const offset = expiredOffset(kept, lastStableOffset, settings, clock.now());
      if (offset <= startOffset) continue;
      logger.info('retention.expired', { partition: label, offset });
      trims.push({ topicId: log.name.topicId, partition: log.name.partition, offset });
    }
    // What fails now is found again at the next check.
    while (trims.length > 0) {
      const trim = { partitions: trims.splice(0, TRIMS_PER_COMMAND) };
      await controller.command({ trim }, TRIM_TIMEOUT_MS, { repeatable: true });
    }
  }

  #release(): void {
    const { image, replicas, settings } = this.#options;
    for (const topicId of this.#changedTopics) {
      let isDone = true;
      image.topicsById.get(topicId)?.partitions.forEach((state, index) => {
        if (state.startOffset === 0 || !state.replicas.includes(settings['node.id'])) return;
        const partition = replicas.get(topicId, index)?.partition;
        if (!partition || !release(partition)) isDone = false;
      });
      if (isDone) this.#changedTopics.delete(topicId);
    }
  }
}

/**
 * Lets go of the segments before the start, as far as the stored checkpoint has taken over what they
 * say of producers. Says whether that was all of them.
 */
function release({ log, startOffset, storedOffset, needsReplay }: Partition): boolean {
  if (log.startOffset === startOffset) return true;
  const limitOffset = needsReplay ? 0 : Math.min(startOffset, storedOffset);
  const last = log.segments.findLast(({ endOffset }) => endOffset <= limitOffset);
  if (last) log.trim(last.endOffset);
  return limitOffset === startOffset;
}
