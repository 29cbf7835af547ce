/** What one node has found out about its cluster, and what that says of each node. */
import {
  canLead,
  isTrusted,
  replicaCountOf,
  type ClusterView,
  type PartitionState,
  type TopicState,
} from '../model/cluster.ts';
import type { Uuid } from '../model/ids.ts';
import type { OffsetRange } from '../model/log.ts';
import type { QuorumState } from '../model/operations.ts';
import type { NodeHealth } from '../model/placement-operations.ts';
import { minInSyncReplicas, type TopicSettings } from '../model/settings.ts';

export interface Survey {
  /** The node that made it. */
  readonly nodeId: number;
  readonly cluster: ClusterView;
  readonly settingsOf: (topic: TopicState) => TopicSettings;
  /** Undefined if no controller answered. */
  readonly quorum: QuorumState | undefined;
  readonly troubles: readonly Trouble[];
  /** The nodes that were asked and did not answer. */
  readonly unheard: readonly number[];
}

/** A replica that does not work as it should. */
export interface Trouble {
  readonly nodeId: number;
  readonly topicId: Uuid;
  readonly partition: number;
  readonly label: string;
  readonly kind: 'halted' | 'alone' | 'forked' | 'damaged' | 'mending';
  readonly reason: string;
  readonly damage: readonly OffsetRange[];
}

export interface SurveyedPartition {
  readonly topic: string;
  readonly label: string;
  readonly state: PartitionState;
  readonly minimum: number;
}

const MAX_LISTED = 5;

export function listed(items: Iterable<string | number>): string {
  const all = [...items];
  const rest = all.length - MAX_LISTED;
  return all.slice(0, MAX_LISTED).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export const surveyPartitions = ({ cluster, settingsOf }: Survey): SurveyedPartition[] =>
  [...cluster.topicsById.values()].flatMap((topic) =>
    topic.partitions.map((state, index) => ({
      topic: topic.name,
      label: `${topic.name}/${index}`,
      state,
      minimum: minInSyncReplicas(settingsOf(topic), replicaCountOf(state)),
    })),
  );

export const voterIdsOf = ({ cluster }: Survey): number[] => [
  ...new Set(cluster.voters.map(({ id }) => id)),
];

/** A node that is being readmitted has a seat that it cannot fill, and is not among them. */
export function caughtUpVoters(survey: Survey): number[] {
  const { cluster, quorum } = survey;
  return voterIdsOf(survey).filter((id) => {
    const broker = cluster.brokers.get(id);
    const seats = quorum?.voters.filter((voter) => voter.id === id) ?? [];
    // The very latest records may be on their way to it, but not those from before it started.
    const isFilled = ({ diskId, endOffset }: (typeof seats)[number]) =>
      diskId === broker?.voterDiskId && endOffset > broker.epoch;
    return broker?.fenced === false && seats.length > 0 && seats.every(isFilled);
  });
}

/** The brokers that are down or full, and without which the partition's move cannot end. */
export function blockersOf({ brokers }: ClusterView, state: PartitionState): number[] {
  const { from, to } = state.move!;
  const isDown = (id: number) => brokers.get(id)?.fenced !== false;
  if (isDown(state.leader)) return [...state.isr];
  const cannotJoin = (id: number) =>
    isDown(id) || (brokers.get(id)!.isFull && !state.isr.includes(id));
  const good = from.filter((id) => isTrusted(state, id) && !isDown(id));
  const isShort =
    to.filter((id) => !cannotJoin(id)).length < Math.min(to.length, Math.max(2, good.length));
  return to.filter((id) => cannotJoin(id) && (isShort || !from.includes(id)));
}

export function assessNodes(
  survey: Survey,
  partitions: readonly SurveyedPartition[],
): NodeHealth[] {
  const { cluster, quorum, troubles, unheard } = survey;
  const isLive = (id: number) => cluster.brokers.get(id)?.fenced === false;
  const voters = voterIdsOf(survey);
  // One that does not answer may have died, and not be fenced yet.
  const goodVoters = caughtUpVoters(survey).filter((id) => !unheard.includes(id));
  const held = new Map(Array.from(cluster.brokers.keys(), (id) => [id, [] as SurveyedPartition[]]));
  for (const one of partitions) for (const id of one.state.replicas) held.get(id)?.push(one);

  return [...held]
    .sort(([a], [b]) => a - b)
    .map(([id, own]) => {
      const canStandIn = (state: PartitionState, other: number) =>
        other !== id && canLead(cluster, state, other) && !unheard.includes(other);
      const needing = own.filter(
        ({ state, minimum }) =>
          isLive(id) &&
          state.isr.includes(id) &&
          state.isr.reduce((count, other) => count + Number(canStandIn(state, other)), 0) < minimum,
      );
      const isVoter = voters.includes(id);
      const holdsQuorum =
        isVoter && goodVoters.filter((other) => other !== id).length <= voters.length / 2;
      const risks = [
        quorum ? '' : 'The cluster has no controller.',
        quorum && holdsQuorum ? 'The quorum would lose its majority.' : '',
        needing.length > 0
          ? `These partitions would take no writes: ${listed(needing.map(({ label }) => label))}.`
          : '',
      ];
      const isInSync = ({ state }: SurveyedPartition) =>
        isTrusted(state, id) || state.move?.joined[id] !== undefined;
      return {
        id,
        epoch: cluster.brokers.get(id)!.epoch,
        isCaughtUp:
          !!quorum &&
          isLive(id) &&
          own.every(isInSync) &&
          (!isVoter || goodVoters.includes(id)) &&
          !troubles.some(({ nodeId }) => nodeId === id),
        replicaCount: own.length,
        leaderCount: own.filter(({ state }) => state.leader === id).length,
        stopRisk: risks.filter(Boolean).join(' '),
        isIndispensable:
          (isVoter && voters.length < 3) ||
          needing.some(({ state, minimum }) => !state.move && state.replicas.length <= minimum),
      };
    });
}
