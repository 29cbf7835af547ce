import type { wire } from '#generated/internal';
import { planMoves } from '../metadata/balancing.ts';
import { assessHealth } from '../metadata/health.ts';
import { soleHeirs } from '../metadata/move-rules.ts';
import { blockersOf } from '../metadata/survey.ts';
import { isTrusted, type TopicState } from '../model/cluster.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import type { QuorumState } from '../model/operations.ts';
import type * as op from '../model/placement-operations.ts';
import type { TopicSettings } from '../model/settings.ts';
import { decodeFailure } from '../peers/calls.ts';
import { askHeldReplicas } from './held-replicas.ts';
import { electLeaders, serveHandOvers, type ElectionOptions } from './leader-elections.ts';
import * as recovery from './recovery.ts';
import { gatherTroubles, serveTroubles } from './troubles.ts';

interface Options extends ElectionOptions, recovery.RecoveryOptions {
  readonly settingsOf: (topic: TopicState) => TopicSettings;
}

/** So many fit in one command, whatever their names. */
const MOVES_PER_COMMAND = 2000;
const PLAN_SLICE_PARTITIONS = 2000;
/** How long a report waits for the controller, and then for each node. */
const REPORT_WAIT_MS = 2000;

const repeatable = { repeatable: true };
const done = success(undefined);

export class Placement implements op.PlacementOperations {
  readonly #node: Options;

  constructor(node: Options) {
    this.#node = node;
    serveHandOvers(node);
    serveTroubles(node.calls, node.replicas, node.repairs);
  }

  async move({ moves, keepReplicaCount, validateOnly }: op.MoveRequest, timeoutMs: number) {
    const { controller, clock } = this.#node;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const refused = await this.#findLossy(moves, deadlineMs);
    const sound = moves.filter((move) => !refused.has(move));
    for (let at = 0; at < sound.length; at += MOVES_PER_COMMAND) {
      const some = sound.slice(at, at + MOVES_PER_COMMAND);
      const targets = some.map(({ replicas, ...move }) => ({
        ...move,
        target: replicas && { replicas: [...replicas] },
      }));
      const command = { move: { moves: targets, keepReplicaCount }, validateOnly };
      const result = await controller.command(command, deadlineMs - clock.monotonicMs());
      if (!result.ok) return at > 0 ? { ...result, outcome: 'unknown' as const } : result;
      for (const [position, move] of some.entries()) {
        const refusal = result.value.refusals?.[position];
        if (refusal) refused.set(move, decodeFailure(refusal as wire.Failure));
      }
    }
    return success(moves.map((move): Result<void> => refused.get(move) ?? done));
  }

  listMoves(timeoutMs: number): Promise<Result<op.MoveProgress[]>> {
    const { image, calls } = this.#node;
    return this.#onceCurrent(timeoutMs, async (deadlineMs) => {
      const moving = [...image.movingPartitions()];
      const topicIds = [...new Set(moving.map(({ topic }) => topic.id))];
      const nodeIds = new Set(moving.flatMap(({ state }) => state.replicas));
      const sizes = new Map<string, number>();
      const measure = async (id: number) => {
        const held = await askHeldReplicas(calls, id, topicIds, this.#soon(deadlineMs));
        for (const { topicId, partition, bytes } of held.ok ? held.value.replicas : []) {
          sizes.set(`${id} ${topicId} ${partition}`, bytes);
        }
      };
      await Promise.all([...nodeIds].filter((id) => image.isLive(id)).map(measure));
      return success(
        moving.map(({ topic, index, state }) => {
          const { from, to } = state.move!;
          const sizeOn = (id: number) => sizes.get(`${id} ${topic.id} ${index}`) ?? 0;
          const bytes = sizeOn(state.leader);
          const copied = to
            .filter((id) => !from.includes(id))
            .map((id) => (state.isr.includes(id) ? bytes : Math.min(bytes, sizeOn(id))));
          return {
            topic: topic.name,
            partition: index,
            from,
            to,
            totalBytes: bytes * copied.length,
            copiedBytes: copied.reduce((sum, one) => sum + one, 0),
            waitsFor: blockersOf(image, state),
          };
        }),
      );
    });
  }

  planMoves(goal: op.PlacementGoal, timeoutMs: number): Promise<Result<op.PlannedMove[]>> {
    const { image, clock } = this.#node;
    return this.#onceCurrent(timeoutMs, async (deadlineMs) => {
      const work = planMoves(image, goal);
      for (let count = 1; clock.monotonicMs() < deadlineMs; count++) {
        const step = work.next();
        if (step.done) return step.value;
        if (count % PLAN_SLICE_PARTITIONS === 0) await new Promise<void>((go) => clock.defer(go));
      }
      return failure('TIMED_OUT', 'The plan was not ready in time.');
    });
  }

  async throttleMoves(throttle: op.MoveThrottle, timeoutMs: number): Promise<Result<void>> {
    const rates = [throttle.sendRate ?? 0, throttle.receiveRate ?? 0];
    const bad = rates.find((rate) => !Number.isSafeInteger(rate) || rate < 0);
    if (bad === undefined) return this.#change({ throttle }, timeoutMs);
    return failure('INVALID_CONFIG', `A throttle is a whole number of bytes a second, not ${bad}.`);
  }

  electLeaders(partitions: readonly op.NamedPartition[] | undefined, timeoutMs: number) {
    return this.#onceCurrent(timeoutMs, async (deadlineMs) =>
      success(await electLeaders(this.#node, partitions, deadlineMs)),
    );
  }

  setDraining(nodeId: number, isDraining: boolean, timeoutMs: number): Promise<Result<void>> {
    return this.#change({ setDraining: { nodeId, isDraining } }, timeoutMs);
  }

  unregister(nodeId: number, timeoutMs: number): Promise<Result<void>> {
    return this.#change({ unregister: nodeId }, timeoutMs);
  }

  async checkHealth(timeoutMs: number): Promise<Result<op.Health>> {
    const { member, image, controller, calls, peers, clock, settingsOf } = this.#node;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const waitMs = Math.min(REPORT_WAIT_MS, timeoutMs / 2);
    const answer = await controller.command({ describeQuorum: true }, waitMs, repeatable);
    const quorum = answer.ok ? (answer.value.quorum as QuorumState) : undefined;
    const isUnheard = (id: number) =>
      id !== member.id && (!peers.channel(id, 'control') || peers.isLost(id, 'control'));
    const heard = quorum
      ? await gatherTroubles(calls, image, this.#soon(deadlineMs))
      : { troubles: [], unheard: image.voters.map(({ id }) => id).filter(isUnheard) };
    return success(
      assessHealth({ ...heard, nodeId: member.id, cluster: image, quorum, settingsOf }),
    );
  }

  planRecovery(timeoutMs: number): Promise<Result<op.PartitionRecovery[]>> {
    return this.#onceCurrent(timeoutMs, (deadlineMs) =>
      recovery.planRecovery(this.#node, deadlineMs),
    );
  }

  recoverPartitions(plan: readonly op.PartitionRecovery[], timeoutMs: number) {
    return this.#onceCurrent(timeoutMs, (deadlineMs) =>
      recovery.recoverPartitions(this.#node, plan, deadlineMs),
    );
  }

  describeMetadataCopy(): Promise<Result<op.MetadataCopy>> {
    return Promise.resolve(success(recovery.describeMetadataCopy(this.#node)));
  }

  recoverQuorum(position: op.CopyPosition, timeoutMs: number): Promise<Result<void>> {
    return recovery.recoverQuorum(this.#node, position, timeoutMs);
  }

  /**
   * The moves that might delete the last good copy of a record. The controller knows of no damage, and
   * would end a move as soon as a replica returned. So one that stays must answer for itself now.
   */
  async #findLossy(moves: readonly op.Move[], deadlineMs: number) {
    const { image, calls } = this.#node;
    const refused = new Map<op.Move, Failure>();
    const shrinking = moves.flatMap((move) => {
      const state = image.topicsByName.get(move.topic)?.partitions[move.partition];
      const heirs = state && soleHeirs(state, move.replicas);
      // An empty target is the controller's to refuse.
      return heirs?.length ? { move, state: state!, heirs } : [];
    });
    if (shrinking.length === 0) return refused;
    const { troubles, unheard } = await gatherTroubles(calls, image, this.#soon(deadlineMs));
    const damaged = new Set(
      troubles.flatMap(({ nodeId, label, damage }) => (damage[0] ? `${nodeId} ${label}` : [])),
    );
    for (const { move, state, heirs } of shrinking) {
      const label = `${move.topic}/${move.partition}`;
      const heard = heirs.filter(
        (id) => isTrusted(state, id) && image.isLive(id) && !unheard.includes(id),
      );
      if (heard.length === 0) {
        const message = `${label} would keep only replicas that are down or out of sync (${heirs.join(', ')}), and they may be damaged. Try again once one is back.`;
        refused.set(move, failure('NOT_ENOUGH_REPLICAS', message));
      } else if (heard.every((id) => damaged.has(`${id} ${label}`))) {
        const message = `${label} would keep only damaged replicas (${heard.join(', ')}). "keelson cluster health" says what their repair needs.`;
        refused.set(move, failure('DATA_DAMAGED', message));
      }
    }
    return refused;
  }

  async #change(command: wire.Command.$Properties, timeoutMs: number): Promise<Result<void>> {
    const result = await this.#node.controller.command(command, timeoutMs);
    return result.ok ? done : result;
  }

  /** Runs once the image holds every change that was committed before the call. */
  async #onceCurrent<Value>(
    timeoutMs: number,
    read: (deadlineMs: number) => Promise<Result<Value>>,
  ): Promise<Result<Value>> {
    const { controller, clock } = this.#node;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const refreshed = await controller.command({ read: true }, timeoutMs, repeatable);
    return refreshed.ok ? read(deadlineMs) : { ...refreshed, outcome: 'failed' };
  }

  /** Leaves time to answer, even if a node does not. */
  #soon(deadlineMs: number): number {
    const nowMs = this.#node.clock.monotonicMs();
    return nowMs + Math.min(REPORT_WAIT_MS, (deadlineMs - nowMs) / 2);
  }
}
