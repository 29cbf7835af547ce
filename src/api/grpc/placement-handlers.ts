import { KeelsonError, unwrap, type Result } from '../../model/errors.ts';
import type { NamedPartition } from '../../model/placement-operations.ts';
import { nodeIdOf } from './cluster-handlers.ts';
import { errorToWire } from './contract.ts';
import type { Handlers } from './handler.ts';
import { checkWholeNumber, enforce } from './requests.ts';

const outcomeOf = ({ topic, partition }: NamedPartition, result: Result<void>) => ({
  topic,
  partition,
  error: result.ok ? undefined : errorToWire(result),
});

const unlessEmpty = <Item>(items: Item[]) => (items.length > 0 ? items : undefined);

export const placementHandlers = {
  async MoveReplicas(request, { operations }, leftMs) {
    if (request.moves.some(({ cancel, replicas }) => cancel && replicas.length > 0)) {
      throw new KeelsonError('INVALID_REQUEST', 'A move has either replicas or cancel, not both.');
    }
    const moves = request.moves.map(({ topic, partition, replicas, cancel }) => ({
      topic,
      partition,
      replicas: cancel ? undefined : replicas,
    }));
    const { validateOnly } = request;
    const results = unwrap(await operations.placement.move({ moves, validateOnly }, leftMs()));
    return { outcomes: results.map((result, at) => outcomeOf(moves[at]!, result)) };
  },

  async ListMoves(_request, { operations }, leftMs) {
    const moves = unwrap(await operations.placement.listMoves(leftMs()));
    return {
      moves: moves.map(({ from, to, waitsFor, ...move }) => ({
        ...move,
        from: [...from],
        to: [...to],
        waitsFor: [...waitsFor],
      })),
    };
  },

  async PlanMoves({ topics, replicaCount, without, balance }, { operations }, leftMs) {
    const goal = {
      topics: unlessEmpty(topics),
      replicaCount: replicaCount ?? undefined,
      without,
      balance,
    };
    const moves = unwrap(await operations.placement.planMoves(goal, leftMs()));
    return { moves: moves.map((move) => ({ ...move, from: [...move.from], to: [...move.to] })) };
  },

  async ThrottleMoves({ nodeId, sendRate, receiveRate }, { operations }, leftMs) {
    const throttle = {
      nodeId: nodeId ?? undefined,
      sendRate: sendRate ?? undefined,
      receiveRate: receiveRate ?? undefined,
    };
    unwrap(await operations.placement.throttleMoves(throttle, leftMs()));
    return {};
  },

  async ElectLeaders({ partitions }, { operations }, leftMs) {
    const outcomes = unwrap(
      await operations.placement.electLeaders(unlessEmpty(partitions), leftMs()),
    );
    return { outcomes: outcomes.map((outcome) => outcomeOf(outcome, outcome.result)) };
  },

  async DrainBroker(request, { operations }, leftMs) {
    unwrap(await operations.placement.setDraining(nodeIdOf(request), !request.undo, leftMs()));
    return {};
  },

  async UnregisterBroker(request, { operations }, leftMs) {
    unwrap(await operations.placement.unregister(nodeIdOf(request), leftMs()));
    return {};
  },

  async CheckHealth(_request, { operations }, leftMs) {
    const { findings, nodes } = unwrap(await operations.placement.checkHealth(leftMs()));
    return { findings: [...findings], nodes: [...nodes] };
  },

  async PlanRecovery(_request, { operations }, leftMs) {
    const plan = unwrap(await operations.placement.planRecovery(leftMs()));
    return {
      partitions: plan.map(({ damage, overruled, ...step }) => ({
        ...step,
        damage: [...damage],
        overruled: [...overruled],
      })),
    };
  },

  async RecoverPartitions({ partitions }, { operations }, leftMs) {
    for (const { resumeOffset } of partitions) {
      enforce(checkWholeNumber('resume_offset', resumeOffset));
    }
    unwrap(await operations.placement.recoverPartitions(partitions, leftMs()));
    return {};
  },

  async DescribeMetadataCopy(_request, { operations }) {
    const copy = unwrap(await operations.placement.describeMetadataCopy());
    return { ...copy, voterIds: [...copy.voterIds], nodes: [...copy.nodes] };
  },

  async RecoverQuorum(request, { operations }, leftMs) {
    const { epoch, endOffset } = request;
    const position = { nodeId: nodeIdOf(request), epoch, endOffset };
    unwrap(await operations.placement.recoverQuorum(position, leftMs()));
    return {};
  },
} satisfies Partial<Handlers>;
