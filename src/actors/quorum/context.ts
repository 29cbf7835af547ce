/** What the quorum's chart works with, and what it is told. */
import type { wire } from '#generated/internal';
import type { LogPosition } from '../../model/log.ts';
import type { NodeAddress } from '../../model/setting-types.ts';
import type { NodeSettings } from '../../model/settings.ts';
import type { Uptime } from '../../model/uptime.ts';
import type { Channel } from '../../peers/channel.ts';
import type { Feed } from '../../peers/feed.ts';
import type { Peers } from '../../peers/peers.ts';
import type { LeaderEvent, Subscription } from '../../peers/subscriptions.ts';
import type { Ports } from '../../platform/ports.ts';
import type { Election } from '../../raft/election.ts';
import type { Member } from '../../raft/majority.ts';
import type { Leadership } from '../../replication/leadership.ts';
import type { Ballot } from './ballot.ts';
import type { MetadataLog } from './metadata-log.ts';
import type { Snapshot } from './snapshot.ts';

export interface QuorumInput extends Pick<Ports, 'clock' | 'random' | 'logger'> {
  readonly member: Member;
  readonly settings: NodeSettings;
  /** The first voters. They matter only while the log is empty, and for finding the others. */
  readonly founders: readonly NodeAddress[];
  readonly uptime: Uptime;
  readonly peers: Peers;
  readonly ballot: Ballot;
  /** When this node last heard its leader, or as the leader, a majority. */
  readonly contact: { uptimeMs: number; monotonicMs: number };
  readonly metadata: MetadataLog;
  /** This node leads, and its whole log is committed and applied. */
  readonly activateController: (leadership: Leadership) => void;
  readonly deactivateController: () => void;
}

export interface QuorumContext extends QuorumInput {
  readonly leaderId: number;
  /** Where some node last said that a leader is. */
  readonly hint: NodeAddress | undefined;
  /** Where each peer last said that its log ends. */
  readonly logEnds: WeakMap<Channel, LogPosition>;
  /** Elections begun since a leader was last heard. Each makes the next wait longer. */
  readonly attempts: number;
  readonly election: Election | undefined;
  readonly subscription: Subscription | undefined;
  readonly leadership: Leadership | undefined;
  readonly successorId: number;
}

export interface Heard<Type, Message> {
  readonly type: Type;
  readonly from: Channel;
  readonly message: Message;
}

export type QuorumEvent =
  | LeaderEvent
  | Heard<'notice', wire.LeaderNotice>
  | Heard<'preVoteRequest', wire.VoteRequest>
  | Heard<'voteRequest', wire.VoteRequest>
  | Heard<'preVote', wire.Vote>
  | Heard<'vote', wire.Vote>
  | Heard<'takeover', { readonly epoch: number }>
  | { readonly type: 'connected'; readonly from: Channel }
  | { readonly type: 'follow'; readonly feed: Feed }
  | { readonly type: 'ballotSaved' }
  | { readonly type: 'snapshotSaved'; readonly snapshot: Snapshot }
  /** A follower has synced more, or the high watermark has risen. */
  | { readonly type: 'progressed' }
  /** To that voter, or with none named, to the one that is furthest ahead. */
  | { readonly type: 'transfer'; readonly to?: number | undefined }
  /** An operator gives the other voters up, and has seen this node's log end there. */
  | { readonly type: 'recover'; readonly position: LogPosition }
  | { readonly type: 'start' }
  | { readonly type: 'tick' }
  | { readonly type: 'stop' };
