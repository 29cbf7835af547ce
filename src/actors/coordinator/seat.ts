/** What a group or transaction coordinator is given, and what it provides. */
import type { AnyActorRef } from 'xstate';
import type { TopicRights } from '../../model/access.ts';
import type { ClusterView } from '../../model/cluster.ts';
import type { Reply } from '../../model/errors.ts';
import type { Uuid } from '../../model/ids.ts';
import type { NodeSettings } from '../../model/settings.ts';
import type { Clock, Logger, Random } from '../../platform/ports.ts';
import type { LedLog } from '../coordinator-runtime.ts';
import type { ActorWatches } from '../watches.ts';

/**
 * A node that is cut off never hears that it was deposed, and a join may be willing to wait for
 * minutes. So no call waits on the log for longer than this, and callers then look elsewhere.
 */
export const MAX_LOG_WAIT_MS = 5000;

/** One epoch of leading one partition of an internal topic. */
export interface Seat {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  readonly settings: NodeSettings;
  readonly cluster: ClusterView;
  readonly gatekeeper: TopicRights;
  /** Leaves out the node's own pauses, so deadlines count by it. */
  readonly uptime: { readonly nowMs: number };
  readonly topicId: Uuid;
  readonly partition: number;
  /** The leader epoch, and so the coordinator's. */
  readonly epoch: number;
  readonly log: LedLog;
  readonly watches: Pick<ActorWatches, 'created'>;
  /** Stops the node. */
  readonly fail: (error: unknown) => void;
}

/** The state of one seat. It is built from the log, and dropped with the leadership. */
export interface Coordinator {
  /**
   * The only way in which its state changes. It gets each batch of the log in order: first the
   * stored ones, then each new one from within its append, transaction markers included.
   */
  replay(batch: Buffer): void;
  /** The stored batches are replayed, and all of them are committed. Commands follow. */
  activate(): void;
  /**
   * An encoded command from any node. It must be answered by `deadlineMs`, on the monotonic clock,
   * give or take a tick.
   */
  command(command: Buffer, deadlineMs: number, reply: Reply<Buffer>): void;
  /** Every `TICK_MS` while it is active. */
  tick(): void;
  /** These topics were created, deleted or changed. */
  topicsChanged(topicIds: readonly Uuid[]): void;
  /** The actor of a group or transactional id, or the id of the state in which it rests. */
  findChart(id: string): AnyActorRef | string | undefined;
  /** It no longer leads. What waits on the log fails by itself; all else must be answered here. */
  close(): void;
}
