import { wire } from '#generated/internal';
import { Pacer } from '../cleaning/pacer.ts';
import { Pass } from '../cleaning/pass.ts';
import { planPass } from '../cleaning/plan.ts';
import { KeelsonError, success } from '../model/errors.ts';
import type { TopicSettings } from '../model/settings.ts';
import { Interval } from '../model/uptime.ts';
import { CleanerProgress } from './cleaner-progress.ts';
import type { Replica } from './replicas.ts';
import { replicasWithPolicy, type UpkeepOptions } from './upkeep.ts';

const SERVICE = 'cleaner';
const CALL_TIMEOUT_MS = 2000;
/** A pass reads the whole log before it finds that there is no room, so the next waits this many rounds. */
const ROUNDS_AFTER_NO_ROOM = 20;

interface CleanerOptions extends UpkeepOptions {
  /** Stores the checkpoints of the partitions that have changed. */
  readonly checkpoint: () => Promise<void>;
}

interface Due {
  readonly replica: Replica;
  readonly endOffset: number;
  readonly dirtyRatio: number;
}

/**
 * Compacts this node's replicas, one at a time and the dirtiest first.
 *
 * A tombstone or marker goes only once every replica has compacted past it. No replica then holds
 * the value or the aborted records that it stands against, so none can keep them for good or pass
 * them to another, however long it was away. The replicas are asked twice, `delete.retention.ms`
 * apart, which is the time that a reader has to reach the tombstone.
 */
export class Cleaner {
  readonly #options: CleanerOptions;
  readonly #progress: CleanerProgress;
  readonly #pacer: Pacer;
  readonly #backoff: Interval;
  readonly #restsUntilRound = new WeakMap<Replica, number>();
  readonly #checkpointedFor = new WeakMap<Replica, number>();
  #roundCount = 0;
  #working: Promise<void> | undefined;

  constructor(options: CleanerOptions) {
    const { settings, clock, uptime, folder, calls, replicas } = options;
    this.#options = options;
    this.#progress = new CleanerProgress(folder.state);
    this.#pacer = new Pacer(clock, () => folder.logs.appendedBytes);
    this.#backoff = new Interval(uptime, settings['log.cleaner.backoff.ms']);
    this.#work(
      this.#progress.load(folder.logs.all()).then(() =>
        calls.serve(SERVICE, (payload, _, reply) => {
          const { topicId, partition, replicas: asked } = wire.CleanerCall.decode(payload);
          const held = replicas.get(topicId, partition);
          // A replica that a move has just added may have copied a value, and not yet its tombstone.
          const isSound =
            held?.partition.log.damage.length === 0 &&
            held.state.replicas.every((id) => asked.includes(id));
          const progress = isSound ? this.#progress.of(held.partition) : {};
          reply(success(wire.CleanerProgress.encode(progress).finish() as Buffer));
        }),
      ),
    );
  }

  tick(): void {
    if (!this.#working && !this.#pacer.isClosed && this.#backoff.isDue()) this.#work(this.#round());
  }

  async close(): Promise<void> {
    this.#pacer.close();
    await this.#working;
  }

  #work(job: Promise<void>): void {
    this.#working = job.catch(this.#options.fail).finally(() => (this.#working = undefined));
  }

  async #round(): Promise<void> {
    const { image, logger } = this.#options;
    const round = ++this.#roundCount;
    const due: Due[] = [];
    for await (const { replica, settings } of replicasWithPolicy(this.#options, 'compact')) {
      if (this.#pacer.isClosed) return;
      await this.#agree(replica, settings);
      if (round < (this.#restsUntilRound.get(replica) ?? 0)) continue;
      const plan = this.#plan(replica, settings, Infinity);
      if (!plan) continue;
      const { endOffset } = plan.segments.at(-1)!;
      due.push({ replica, endOffset, dirtyRatio: plan.dirtyRatio });
    }
    await this.#checkpointFor(due);
    await this.#progress.save(image.deletedTopics);
    for (const { replica } of due.sort((a, b) => b.dirtyRatio - a.dirtyRatio)) {
      if (this.#pacer.isClosed) return;
      try {
        await this.#compact(replica);
      } catch (error) {
        if (!(error instanceof KeelsonError) || !(error.retriable || error.code === 'CANCELLED'))
          throw error;
        if (error.code === 'DISK_FULL')
          this.#restsUntilRound.set(replica, round + ROUNDS_AFTER_NO_ROOM);
        logger.info('cleaner.interrupted', {
          partition: replica.partition.label,
          reason: error.message,
        });
      }
      await this.#progress.save(image.deletedTopics);
    }
  }

  /**
   * A pass ends at the stored checkpoint, and what that left out would cost another pass over the
   * whole log. So one is stored ahead of its time, but never twice for the same segments.
   */
  async #checkpointFor(due: readonly Due[]): Promise<void> {
    const isBehind = ({ replica, endOffset }: Due) => endOffset > replica.partition.storedOffset;
    const behind = due.filter(
      (each) => isBehind(each) && each.endOffset !== this.#checkpointedFor.get(each.replica),
    );
    for (const { replica, endOffset } of behind) this.#checkpointedFor.set(replica, endOffset);
    // The first write may store an older checkpoint, which was waiting for its offset to commit.
    for (let write = 0; write < 2 && behind.some(isBehind); write++)
      await this.#options.checkpoint();
  }

  /** Undefined if the replica would not be due with a checkpoint at this offset. */
  #plan({ partition, state }: Replica, settings: TopicSettings, storedOffset: number) {
    const { settings: node, clock, folder, coordinators } = this.#options;
    const { log, lastStableOffset } = partition;
    // A replay that has met a value must still find its tombstone.
    const isReplaying = partition.needsReplay || coordinators.isLoading(log.name);
    if (isReplaying || log.damage.length > 0) return undefined;
    // A patch may have brought back aborted records whose marker it has yet to copy.
    const mayLackMarkers = partition.patchCount > 0 && !state.isr.includes(node['node.id']);
    if (mayLackMarkers && !folder.logs.isFull) return undefined;
    const { cleanedOffset, removableOffset, purgeOffset } = this.#progress.of(partition);
    const limitOffset = Math.min(lastStableOffset, storedOffset);
    const standing = { cleanedOffset, limitOffset, isDiskFull: folder.logs.isFull };
    const plan = planPass(log.segments, standing, settings, clock.now());
    if (plan.needsRoll) log.roll();
    const mayPurge = removableOffset < Math.min(purgeOffset, cleanedOffset);
    return plan.segments.length > 0 && (plan.isDue || mayPurge) ? plan : undefined;
  }

  async #compact(replica: Replica): Promise<void> {
    const { settings: node, image, replicas, folder, logger, settingsOf } = this.#options;
    const { partition } = replica;
    const { log, patchCount } = partition;
    // Other partitions have had their turn since it was chosen, so its settings may have changed.
    const topic = image.topicsById.get(log.name.topicId);
    const isHeld = () => replicas.get(log.name.topicId, log.name.partition) === replica;
    if (!topic || !isHeld()) return;
    const settings = settingsOf(topic);
    if (!settings['cleanup.policy'].includes('compact')) return;
    const plan = this.#plan(replica, settings, partition.storedOffset);
    if (!plan) return;
    const { purgeOffset, removableOffset } = this.#progress.of(partition);
    const { settings: texts } = topic;
    const bytesBefore = log.bytes;
    logger.debug('cleaner.began', { partition: partition.label });
    const done = await new Pass({
      partition,
      purgeOffset,
      segments: plan.segments,
      mergeLimits: plan.mergeLimits,
      memoryBytes: node['log.cleaner.dedupe.buffer.size'],
      openScratch: () => folder.logs.scratchFile(),
      pace: (work) => {
        if (image.topicsById.get(topic.id)?.settings === texts && isHeld())
          return this.#pacer.pace(work);
        throw new KeelsonError('CANCELLED', 'The topic was changed, moved or deleted.');
      },
    }).run();
    if (partition.patchCount !== patchCount || !isHeld()) return;
    this.#progress.passEnded(partition, done);
    partition.forgetAbortedBefore(Math.min(purgeOffset, done.cleanedOffset));
    const fields = { partition: partition.label, ...done, bytesBefore, bytes: log.bytes };
    logger.info('cleaner.compacted', fields);
    if (removableOffset < purgeOffset) logger.debug('cleaner.purged', { ...fields, purgeOffset });
  }

  /** Takes the replica a step nearer to dropping its tombstones and markers, if it has any. */
  async #agree(replica: Replica, settings: TopicSettings): Promise<void> {
    const { clock } = this.#options;
    const progress = this.#progress.of(replica.partition);
    const { cleanedOffset, removableOffset, agreedOffset, agreedAtMs, purgeOffset } = progress;
    if (removableOffset >= cleanedOffset || removableOffset < purgeOffset) return;
    const isWaiting = agreedOffset > removableOffset;
    if (isWaiting && clock.now() - agreedAtMs < settings['delete.retention.ms']) return;
    const least = await this.#leastCleanedOffset(replica);
    if (least <= removableOffset) return;
    this.#progress.update(replica.partition, {
      purgeOffset: isWaiting ? Math.min(agreedOffset, least) : purgeOffset,
      agreedOffset: least,
      agreedAtMs: clock.now(),
    });
  }

  async #leastCleanedOffset({ state, partition }: Replica): Promise<number> {
    const { calls, clock, image } = this.#options;
    // A call to a fenced node could take its whole timeout, once for each partition.
    if (!state.replicas.every((nodeId) => image.isLive(nodeId))) return 0;
    const payload = wire.CleanerCall.encode({
      ...partition.log.name,
      replicas: [...state.replicas],
    }).finish() as Buffer;
    const deadlineMs = clock.monotonicMs() + CALL_TIMEOUT_MS;
    const ask = (nodeId: number) =>
      new Promise<number>((resolve) =>
        calls.call(nodeId, SERVICE, payload, deadlineMs, (result) =>
          resolve(result.ok ? wire.CleanerProgress.decode(result.value).cleanedOffset : 0),
        ),
      );
    return Math.min(...(await Promise.all(state.replicas.map(ask))));
  }
}
