import type { ClusterView } from '../model/cluster.ts';
import { TRANSACTIONS_TOPIC } from '../model/internal-topics.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { TransactionOperations } from '../model/transaction-operations.ts';
import { Interval, type Uptime } from '../model/uptime.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import type { Replica, Replicas } from './replicas.ts';

interface Options {
  readonly settings: NodeSettings;
  readonly image: ClusterView;
  readonly clock: Clock;
  readonly uptime: Uptime;
  readonly logger: Logger;
  readonly replicas: Replicas;
  readonly transactions: TransactionOperations;
  readonly fail: (error: unknown) => void;
}

/** Every transaction that is open before this offset had begun by then. */
interface Sighting {
  readonly atMs: number;
  readonly highWatermark: number;
}

const SWEEP_INTERVAL_MS = 10_000;
const CALL_TIMEOUT_MS = 5000;

/** Time for the restarts that follow a recovery, each of which begins the wait again. */
const AFTERMATH_MS = 24 * 3_600_000;

/**
 * Aborts the transactions that have been open in a partition for longer than any may be. A forced
 * recovery leaves those behind, if it gives up a marker or a coordinator's record, and nothing else
 * would ever let readers past them.
 */
export class OrphanSweeper {
  readonly #options: Options;
  readonly #interval: Interval;
  #sightings = new Map<Replica, Sighting>();
  #isSweeping = false;

  constructor(options: Options) {
    this.#options = options;
    this.#interval = new Interval(options.uptime, SWEEP_INTERVAL_MS);
  }

  tick(): void {
    if (this.#isSweeping || !this.#interval.isDue()) return;
    this.#isSweeping = true;
    this.#sweep().then(() => (this.#isSweeping = false), this.#options.fail);
  }

  async #sweep(): Promise<void> {
    const { replicas, settings, uptime } = this.#options;
    const before = this.#sightings;
    this.#sightings = new Map();
    for (const replica of replicas.all()) {
      const { lastStableOffset, highWatermark } = replica.partition;
      if (lastStableOffset >= highWatermark) continue;
      const known = before.get(replica);
      const isStillHeld = known && lastStableOffset < known.highWatermark;
      this.#sightings.set(replica, isStillHeld ? known : { atMs: uptime.nowMs, highWatermark });
    }
    for (const [replica, { atMs, highWatermark }] of this.#sightings) {
      const isOverdue = uptime.nowMs - atMs > settings['transaction.max.timeout.ms'];
      if (isOverdue && replica.state.leader === settings['node.id'] && this.#followsLoss(replica))
        await this.#abortBefore(replica, highWatermark);
    }
  }

  /** A lost marker may have been a commit, so only a loss that an operator has lately accepted will do. */
  #followsLoss({ state }: Replica): boolean {
    const { clock, image, settings } = this.#options;
    const sinceMs = clock.now() - settings['transaction.max.timeout.ms'] - AFTERMATH_MS;
    const coordinators = image.topicsByName.get(TRANSACTIONS_TOPIC)?.partitions ?? [];
    return [state, ...coordinators].some(({ recovery }) => recovery && recovery.timeMs > sinceMs);
  }

  /** What fails is found again by the next sweep. */
  async #abortBefore({ partition }: Replica, offset: number): Promise<void> {
    const { transactions, logger } = this.#options;
    const { topicId, partition: index } = partition.log.name;
    const where = { topicId, partition: index, timeoutMs: CALL_TIMEOUT_MS, forward: false };
    for (const { id, epoch, transactionStartOffset } of partition.producers.describe()) {
      if (transactionStartOffset < 0 || transactionStartOffset >= offset) continue;
      const result = await transactions.abortInPartition({ ...where, producer: { id, epoch } });
      if (!result.ok) return;
      logger.warn('transaction.orphan-aborted', {
        partition: partition.label,
        producerId: id,
        offset: transactionStartOffset,
      });
    }
  }
}
