/** What a replica's chart works with, and what it is told. */
import type { wire } from '#generated/internal';
import type { Reply } from '../../model/errors.ts';
import type { Log, LogName, LogPosition, OffsetRange } from '../../model/log.ts';
import type * as operations from '../../model/operations.ts';
import type { Feed } from '../../peers/feed.ts';
import type { LeaderEvent, Subscription, Subscriptions } from '../../peers/subscriptions.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import type { InSyncSet, Surroundings } from '../../replication/in-sync-set.ts';
import type { Leadership } from '../../replication/leadership.ts';
import type { MoveThrottle } from '../../replication/move-throttle.ts';
import type { Standing } from '../../replication/succession.ts';
import type { LedLog } from '../coordinator-runtime.ts';
import type { Inquiry } from './inquiry.ts';
import type { Assignment, Partition } from './partition.ts';

/** The broker, as its replicas see it. */
export interface ReplicaHost extends Surroundings {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly brokerEpoch: number;
  readonly metadataOffset: number;
  /** It has heard no controller for a whole session. */
  readonly isCutOff: boolean;
  /** Its disk is too far behind. A write that timed out still holds its memory until it is stored. */
  readonly isBacklogged: boolean;
  /** The metadata says that its disk is full. */
  readonly isKnownToBeFull: boolean;
  readonly throttle: MoveThrottle;
  /** Stops the node. */
  readonly fail: (error: unknown) => void;
  subscriptionsTo(nodeId: number): Subscriptions | undefined;
  propose(proposal: wire.Proposal.$Properties): void;
  /** The in-sync set that this node knew when it last stopped. Empty if it knew none. */
  formerIsr(name: LogName): readonly number[];
  askStanding(nodeId: number, name: LogName, reply: Reply<Standing>): void;
  /** Starts a coordinator on the log, if it belongs to an internal topic. */
  seat(stored: Log, epoch: number, log: LedLog): Tenant | undefined;
}

/** A coordinator, as the leader of its partition sees it. */
export interface Tenant {
  appended(batch: Buffer): void;
  evict(): void;
}

export interface ReplicaInput {
  readonly host: ReplicaHost;
  readonly partition: Partition;
  readonly assignment: Assignment;
  /** Where its stored checkpoint stood at the start. A damaged log may no longer reach there. */
  readonly storedCommit: LogPosition | undefined;
  /** Asks for one tick. A replica with nothing under way asks for none, and so costs nothing. */
  readonly wantTick: () => void;
  /** The high watermark has risen. */
  readonly wantCheckpoint: () => void;
  /** Stores this checkpoint in place of the partition's own. */
  readonly saveCheckpoint: (bytes: Buffer) => Promise<void>;
  /** Has this replica and its log replaced by empty ones. */
  readonly startOver: () => void;
}

export interface ReplicaContext extends ReplicaInput {
  /** What arrived before the replica could answer it, in order. */
  readonly held: (Request | FollowEvent)[];
  readonly lead: Lead | undefined;
  readonly inquiry: Inquiry | undefined;
  readonly subscription: Subscription | undefined;
}

export interface Lead {
  readonly leadership: Leadership;
  readonly inSync: InSyncSet;
  tenant: Tenant | undefined;
  /** A proposal may be lost, so it is repeated, but not at every tick. */
  lastProposal: { readonly partitionEpoch: number; readonly atMs: number } | undefined;
}

interface Asking<Type, Question, Answer> {
  readonly type: Type;
  readonly request: Question;
  readonly deadlineMs: number;
  readonly reply: Reply<Answer>;
}

export type AppendEvent = Asking<'append', operations.AppendRequest, operations.Appended>;
export type FetchEvent = Asking<'fetch', operations.FetchRequest, operations.Fetched>;
export type OffsetEvent = Asking<'findOffset', operations.OffsetRequest, operations.FoundOffset>;
export type Request = AppendEvent | FetchEvent | OffsetEvent;

export interface FollowEvent {
  readonly type: 'follow';
  readonly feed: Feed;
}

/** The other replicas have been asked for its damaged ranges. */
export interface RepairEvent {
  readonly type: 'repairTried';
  /** Of those that answered. */
  readonly standings: readonly Standing[];
  /** What could not be patched, or was and has come back. */
  readonly unmended: readonly OffsetRange[];
}

export type ReplicaEvent =
  | Request
  | FollowEvent
  | RepairEvent
  | LeaderEvent
  | { readonly type: 'assigned'; readonly assignment: Assignment }
  /** A channel to the leader has opened. */
  | { readonly type: 'connected' }
  /** The high watermark has reached an offset that the chart waits for. */
  | { readonly type: 'committed' }
  /** A follower outside the in-sync set may join it. */
  | { readonly type: 'caughtUp' }
  /** Another replica has answered the inquiry. */
  | { readonly type: 'heard' }
  | { readonly type: 'handOver' }
  | { readonly type: 'tick' }
  | { readonly type: 'stop' };
