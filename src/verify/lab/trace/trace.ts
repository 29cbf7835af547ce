/** A simulated run as plain data. The viewer in the browser knows nothing else. */
import type { Statechart } from '../../../model/statechart.ts';

export interface Trace {
  readonly lanes: readonly Lane[];
  readonly steps: readonly Step[];
  readonly actors: readonly Actor[];
  readonly batches: readonly Batch[];
  readonly charts: Readonly<Record<string, Statechart>>;
  readonly findings: readonly Finding[];
  /** How many messages said only that their sender is alive. They have no step. */
  readonly heartbeats: number;
}

export interface Lane {
  readonly name: string;
  readonly kind: 'client' | 'node' | 'outside';
}

/** The story is always shown, and the rest on request. */
export const LAYERS = ['story', 'replication', 'quorum', 'routine'] as const;
export type Layer = (typeof LAYERS)[number];

export interface Words {
  readonly layer: Layer;
  readonly text: string;
  readonly detail?: string | undefined;
  readonly tone?: 'good' | 'warn' | 'bad' | undefined;
}

/** What a message is about, for a lesson that waits for one or holds one up. */
export const SUBJECTS = [
  'write',
  'acknowledgement',
  'records',
  'commit',
  'outcome',
  'marker',
  'marker-written',
  'copy',
  'vote',
] as const;
export type Subject = (typeof SUBJECTS)[number];

export interface MessageWords extends Words {
  readonly about?: Subject | undefined;
}

export const FATES = { held: 'stuck in the network', lost: 'never arrives', late: 'arrives late' };

export interface Step extends Words {
  /** A `note` is what a node did by itself, and an `outcome` what a client learnt. */
  readonly kind: 'narration' | 'fault' | 'message' | 'note' | 'outcome';
  readonly atMs: number;
  /** The lane of a note, an outcome, or a message's sender. */
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  /** A message has a step where it arrives. One that is `held` or `lost` has one where it is sent. */
  readonly fate?: keyof typeof FATES | undefined;
  /** All that differs from the step before, once this one has had its immediate effect. */
  readonly changes?: readonly Change[] | undefined;
}

/** The place of one chart on one node. It outlasts restarts. */
export interface Actor {
  readonly lane: string;
  readonly chart: string;
  /** The log, group or transactional id that it is for, if any. */
  readonly subject: string;
}

export interface ActorState {
  /** The id of its innermost state, or empty while it does not run. */
  readonly state: string;
  /** The state before, and the event that ended it. */
  readonly previous: string;
  readonly event: string;
  /** The rest is for those that hold a log. This one is the index of its last batch, or -1. */
  readonly tip?: number;
  readonly startOffset?: number;
  readonly endOffset?: number;
  readonly highWatermark?: number;
  readonly lastStableOffset?: number;
  readonly leaderEpoch?: number;
  readonly isInSync?: boolean;
}

export type Change = readonly [actor: number, fields: Partial<ActorState>];

/** Replicas share batches as far as their logs agree. It is as written: compaction does not show. */
export interface Batch {
  /** The index of the batch before it in its log, or -1. */
  readonly previous: number;
  readonly offset: number;
  readonly endOffset: number;
  readonly leaderEpoch: number;
  /** The first few, in words. */
  readonly records: readonly (readonly [offset: number, text: string])[];
  readonly producer?: { readonly id: number; readonly epoch: number } | undefined;
  readonly sequence?: number | undefined;
  readonly role?: 'transactional' | 'commit' | 'abort' | undefined;
  /** What it says, in `__transaction_state`. */
  readonly entry?: TransactionEntry | undefined;
  /** The offsets that it commits, in `__consumer_offsets`. */
  readonly commits?: readonly { group: string; log: string; offset: number }[] | undefined;
}

export interface TransactionEntry {
  readonly transactionalId: string;
  readonly state: string;
  readonly producerId: number;
  readonly epoch: number;
  readonly partitions: readonly string[];
}

/** An anomaly, and where each operation of its proof is in the trace. */
export interface Finding {
  readonly kind: string;
  readonly explanation: string;
  readonly proof: readonly { readonly text: string; readonly step: number }[];
}

/** The name of the quorum's log. */
export const METADATA_LOG = 'metadata';

/** A node's lane is named after its host. */
export const labelOf = (lane: string): string => lane.replace(/^node-(?=\d+$)/, 'node ');
