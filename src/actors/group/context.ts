import type { CommandKind, Heartbeat } from '../../groups/commands.ts';
import type { Group } from '../../groups/group.ts';
import type { Member, MilestoneEvent } from '../../groups/records.ts';
import { Sessions } from '../../groups/sessions.ts';
import { Subscriptions } from '../../groups/subscriptions.ts';
import type { ClassicJoined, ClassicSynced, Membership } from '../../model/group-operations.ts';
import type { Seat } from '../coordinator/seat.ts';
import { narrowing } from '../narrowing.ts';
import type { Call, Desk } from './desk.ts';
import { HeldCalls, type Held } from './held-calls.ts';

export interface GroupInput {
  readonly seat: Seat;
  readonly desk: Desk;
  readonly group: Group;
  /** Has the event sent in a later turn, once, however often it is asked for. */
  readonly soon: (type: Reminder) => void;
}

export interface HeldHeartbeat extends Held<Membership> {
  readonly request: Heartbeat;
  /** The member as the request found it. */
  readonly before: Member | undefined;
  /** The group epoch that the request raised, whose targets it waits for. */
  readonly awaitedEpoch: number;
  /** Until when it waits for news, and when it is answered whatever it waits for. */
  readonly untilMs: number;
  readonly latestMs: number;
}

/** All but the input is of this seat only. Nothing that a client was told rests on it. */
export interface GroupContext extends GroupInput {
  readonly sessions: Sessions;
  readonly subscriptions: Subscriptions;
  readonly heartbeats: HeldCalls<HeldHeartbeat>;
  readonly joins: HeldCalls<Held<ClassicJoined>>;
  readonly syncs: HeldCalls<Held<ClassicSynced>>;
  /** Ids that classic members were given and have not yet joined with, and when each lapses. */
  readonly promised: Map<string, number>;
  readonly timers: {
    /** By uptime: when a classic rebalance entered its phase. */
    phaseBeganMs: number;
    /** By the monotonic clock: the earliest first generation, and the earliest next assignment. */
    gatherUntilMs: number;
    nextAssignmentMs: number;
  };
}

/** A stream that has moved to another node may leave a call behind, so a member can have a few. */
const HEARTBEATS_PER_MEMBER = 4;

export const contextOf = (input: GroupInput): GroupContext => ({
  ...input,
  sessions: new Sessions(input.seat.uptime),
  subscriptions: new Subscriptions(input.seat.cluster, input.seat.gatekeeper),
  heartbeats: new HeldCalls(HEARTBEATS_PER_MEMBER),
  joins: new HeldCalls(1),
  syncs: new HeldCalls(1),
  promised: new Map(),
  timers: { phaseBeganMs: 0, gatherUntilMs: 0, nextAssignmentMs: 0 },
});

export type Reminder = 'advance' | 'topicsChanged';

/** The reads need no chart. */
export type ChartCommand = Exclude<CommandKind, 'fetch' | 'describe' | 'list'>;

export type GroupEvent =
  // Replayed records. Only these change the state.
  | { type: MilestoneEvent }
  | { type: 'deleted' }
  | { type: 'memberChanged' }
  | { type: 'memberRemoved'; memberId: string }
  // What may lead to records.
  | { [Kind in ChartCommand]: Call<Kind> }[ChartCommand]
  | { type: Reminder }
  | { type: 'tick' }
  | { type: 'sweep' }
  // The seat is lost, or may be.
  | { type: 'abandon' };

export const on = narrowing<GroupContext, GroupEvent>();

/** For a guard or action that needs nothing of its event. */
export const anyEvent =
  <Value>(run: (context: GroupContext) => Value) =>
  ({ context }: { context: GroupContext }): Value =>
    run(context);
