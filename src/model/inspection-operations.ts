/**
 * What one node tells of its replicas and actors, for display. Each call goes to the node that it
 * names, and is answered from that node's memory, so none is linearizable. None holds record contents.
 */
import type { Result } from './errors.ts';
import type { TopicPartition } from './group-operations.ts';
import type { Uuid } from './ids.ts';
import type { SegmentSummary } from './log.ts';
import type { Statechart } from './statechart.ts';
import type { Producer } from './transaction-operations.ts';

type Call<Request, Answer> = (
  nodeId: number,
  request: Request,
  timeoutMs: number,
) => Promise<Result<Answer>>;

export interface InspectionOperations {
  /** Those of the topics that it has replicas of. */
  readonly measureTopics: Call<{ readonly topicIds: readonly Uuid[] }, readonly TopicMeasure[]>;
  /** Those of the partitions that it has replicas of. */
  readonly describeLogs: Call<
    { readonly topicId: Uuid; readonly partitions: readonly number[] },
    readonly LogState[]
  >;
  /** Newest first. */
  readonly listSegments: Call<
    TopicPartition & { readonly skip: number; readonly count: number },
    { readonly total: number; readonly segments: readonly SegmentSummary[] }
  >;
  /** What became of each of these transactional records. Ask the partition's leader. */
  readonly judgeRecords: Call<
    TopicPartition & { readonly records: readonly { offset: number; producerId: number }[] },
    readonly Fate[]
  >;
  /** The partitions that it leads in which an open transaction stops `committed` readers. */
  readonly findBlockages: Call<object, readonly Blockage[]>;
  /** The first call begins to note the actor's steps, and that ends a few seconds after the last. */
  readonly watchActor: Call<ActorAddress, WatchedActor>;
}

export interface TopicMeasure {
  readonly topicId: Uuid;
  /** Of all its replicas on that node. */
  readonly bytes: number;
  readonly led: readonly (readonly [
    partition: number,
    startOffset: number,
    lastStableOffset: number,
    highWatermark: number,
  ])[];
}

export interface LogState {
  readonly partition: number;
  /** The id of the state that its chart is in. */
  readonly state: string;
  readonly bytes: number;
  readonly startOffset: number;
  readonly lastStableOffset: number;
  readonly highWatermark: number;
  readonly endOffset: number;
  readonly damagedOffsets: number;
}

export type Fate = 'open' | 'committed' | 'aborted';

export interface Blockage extends TopicPartition {
  /** Of the oldest open transaction. */
  readonly producer: Producer;
  readonly firstOffset: number;
  readonly highWatermark: number;
}

export type ActorAddress =
  | { readonly kind: 'broker' | 'quorum' | 'controller' }
  | ({ readonly kind: 'replica' } & TopicPartition)
  | { readonly kind: 'group' | 'transaction'; readonly id: string };

export interface WatchedActor {
  readonly chart: Statechart;
  readonly state: string;
  /** An idle group or transactional id has no actor. It would wake in `state`. */
  readonly isResting: boolean;
  /** The latest, oldest first. */
  readonly steps: readonly ActorStep[];
}

/** What an event did: only names from the chart's source, never its data. */
export interface ActorStep {
  /** Rises with each step of a watch. */
  readonly number: number;
  readonly event: string;
  /** The states that it went through, from the one before to the one after. Just one if it stayed. */
  readonly path: readonly string[];
  readonly actions: readonly string[];
  /** Like steps within one state count as one, and this is the time of the last. */
  readonly count: number;
  readonly timeMs: number;
}
