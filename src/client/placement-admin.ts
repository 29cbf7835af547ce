import type { keelson } from '#generated/api';
import { errorFromWire } from '../api/grpc/contract.ts';
import { KeelsonError } from '../model/errors.ts';
import type * as op from '../model/placement-operations.ts';
import type { CallOptions } from './cancellation.ts';
import { wholeNumber } from './inputs.ts';
import type { Nodes } from './nodes.ts';

export interface PartitionOutcome extends op.NamedPartition {
  /** Null if it succeeded. */
  readonly error: KeelsonError | null;
}

const toOutcome = ({ topic, partition, error }: keelson.v1.PartitionOutcome): PartitionOutcome => ({
  topic,
  partition,
  error: error ? KeelsonError.from(errorFromWire(error)) : null,
});

const named = ({ topic, partition }: op.NamedPartition) => ({
  topic,
  partition: wholeNumber('partition', partition),
});

const nodeIds = (ids: readonly number[] = []) => ids.map((id) => wholeNumber('a node id', id));

const unlessUnset = (name: string, value: number | undefined, max?: number) =>
  value === undefined ? null : wholeNumber(name, value, max);

/** Changes where replicas are, judges the cluster's health, and recovers from loss. */
export class PlacementAdmin {
  readonly #nodes: Nodes;

  constructor(nodes: Nodes) {
    this.#nodes = nodes;
  }

  /** Resolves once the moves are recorded, with an outcome for each. They go on by themselves. */
  async move(
    moves: readonly op.Move[],
    { validateOnly = false, ...options }: CallOptions & { readonly validateOnly?: boolean } = {},
  ): Promise<PartitionOutcome[]> {
    const request = {
      moves: moves.map((move) => ({
        ...named(move),
        replicas: nodeIds(move.replicas),
        cancel: !move.replicas,
      })),
      validateOnly,
    };
    const effect = validateOnly ? 'reads' : 'idempotent';
    const patiently = { ...options, isPatient: true };
    const { outcomes } = await this.#nodes.request('MoveReplicas', request, effect, patiently);
    return outcomes.map(toOutcome);
  }

  async listMoves(options?: CallOptions): Promise<op.MoveProgress[]> {
    const { moves } = await this.#nodes.request('ListMoves', {}, 'reads', options);
    return moves.map(({ topic, partition, from, to, totalBytes, copiedBytes, waitsFor }) => {
      return { topic, partition, from, to, totalBytes, copiedBytes, waitsFor };
    });
  }

  /** The moves that would reach the goal. It changes nothing. */
  async planMoves(goal: op.PlacementGoal, options?: CallOptions): Promise<op.PlannedMove[]> {
    if (goal.topics?.length === 0) return [];
    const request = {
      topics: [...(goal.topics ?? [])],
      replicaCount: unlessUnset('replicaCount', goal.replicaCount),
      without: nodeIds(goal.without),
      balance: goal.balance,
    };
    const patiently = { ...options, isPatient: true };
    const { moves } = await this.#nodes.request('PlanMoves', request, 'reads', patiently);
    return moves.map(({ topic, partition, from, to }) => ({ topic, partition, from, to }));
  }

  async throttleMoves(throttle: op.MoveThrottle, options?: CallOptions): Promise<void> {
    const request = {
      nodeId: unlessUnset('nodeId', throttle.nodeId),
      sendRate: unlessUnset('sendRate', throttle.sendRate, Number.MAX_SAFE_INTEGER),
      receiveRate: unlessUnset('receiveRate', throttle.receiveRate, Number.MAX_SAFE_INTEGER),
    };
    await this.#nodes.request('ThrottleMoves', request, 'idempotent', options);
  }

  /** Resolves once the preferred replicas lead. With no partitions named, it takes all that need it. */
  async electLeaders(
    partitions?: readonly op.NamedPartition[],
    options?: CallOptions,
  ): Promise<PartitionOutcome[]> {
    if (partitions?.length === 0) return [];
    const request = { partitions: partitions?.map(named) ?? [] };
    const patiently = { ...options, isPatient: true };
    const { outcomes } = await this.#nodes.request(
      'ElectLeaders',
      request,
      'idempotent',
      patiently,
    );
    return outcomes.map(toOutcome);
  }

  /** A draining broker gets no new replicas, and every plan moves off those that it has. */
  async setDraining(nodeId: number, isDraining: boolean, options?: CallOptions): Promise<void> {
    const request = { nodeId: wholeNumber('nodeId', nodeId), undo: !isDraining };
    await this.#nodes.request('DrainBroker', request, 'idempotent', options);
  }

  /** Forgets a node that has stopped, holds no replica and does not vote. */
  async unregister(nodeId: number, options?: CallOptions): Promise<void> {
    const request = { nodeId: wholeNumber('nodeId', nodeId) };
    await this.#nodes.request('UnregisterBroker', request, 'writes', options);
  }

  /** It gets an answer with no controller too. */
  async checkHealth(options?: CallOptions): Promise<op.Health> {
    const direct = { ...options, needsNoQuorum: true };
    const { findings, nodes } = await this.#nodes.request('CheckHealth', {}, 'reads', direct);
    return {
      findings: findings.map(({ severity, code, problem, remedy }) => {
        return { severity: severity as op.Finding['severity'], code, problem, remedy };
      }),
      nodes: nodes.map((node) => {
        const { id, epoch, isCaughtUp, replicaCount, leaderCount, stopRisk, isIndispensable } =
          node;
        return { id, epoch, isCaughtUp, replicaCount, leaderCount, stopRisk, isIndispensable };
      }),
    };
  }

  /** The partitions that cannot go on without giving records up. It changes nothing. */
  async planRecovery(options?: CallOptions): Promise<op.PartitionRecovery[]> {
    const patiently = { ...options, isPatient: true };
    const { partitions } = await this.#nodes.request('PlanRecovery', {}, 'reads', patiently);
    return partitions.map((step) => {
      const { topic, partition, topicId, partitionEpoch, reason, overruled, isLeading } = step;
      const { survivor, brokerEpoch, endOffset, resumeOffset } = step;
      const damage = step.damage.map(({ baseOffset, endOffset }) => ({ baseOffset, endOffset }));
      const kept = { survivor, brokerEpoch, endOffset, resumeOffset, damage };
      return { topic, partition, topicId, partitionEpoch, reason, ...kept, overruled, isLeading };
    });
  }

  /** Gives those records up for good. It refuses all if any partition has changed since the plan. */
  async recoverPartitions(
    plan: readonly op.PartitionRecovery[],
    options?: CallOptions,
  ): Promise<void> {
    const partitions = plan.map(({ damage, overruled, ...step }) => ({
      ...step,
      damage: [...damage],
      overruled: [...overruled],
    }));
    await this.#nodes.request('RecoverPartitions', { partitions }, 'writes', options);
  }

  /** Of whichever node answers, so use a client with one bootstrap address that does nothing else. */
  async describeMetadataCopy(options?: CallOptions): Promise<op.MetadataCopy> {
    const direct = { ...options, needsNoQuorum: true };
    const copy = await this.#nodes.request('DescribeMetadataCopy', {}, 'reads', direct);
    const { nodeId, epoch, endOffset, hasController, isVoter, voterIds, topicCount } = copy;
    const nodes = copy.nodes.map(({ id, address }) => ({ id, address }));
    return { nodeId, epoch, endOffset, hasController, isVoter, voterIds, nodes, topicCount };
  }

  /** Makes the node that holds this copy the only voter. It must be the bootstrap node. */
  async recoverQuorum(
    { nodeId, epoch, endOffset }: op.CopyPosition,
    options?: CallOptions,
  ): Promise<void> {
    const direct = { ...options, needsNoQuorum: true };
    await this.#nodes.request('RecoverQuorum', { nodeId, epoch, endOffset }, 'writes', direct);
  }
}
