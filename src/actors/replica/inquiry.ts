import {
  chooseSuccessor,
  DOUBT_PATIENCE_MS,
  type Standing,
  type Verdict,
} from '../../replication/succession.ts';
import type { ReplicaContext, ReplicaHost } from './context.ts';
import { nominate, standingOf } from './doubt.ts';
import { PROPOSAL_REPEAT_MS } from './leading.ts';

/**
 * What the other replicas hold, as a leader in doubt learns it. None of their logs changes meanwhile:
 * each has learnt of this epoch before it answers, and this leader admits no follower.
 */
export class Inquiry {
  readonly #heard = new Map<number, Standing>();
  readonly #asked = new Set<number>();
  /** When each replica that is up started, or if it has not answered, was first seen to be up. */
  readonly #upSinceMs = new Map<number, number>();
  #nominee: number | undefined;
  #proposedAtMs = -Infinity;

  /** Asks those that have not answered as the process that they now are. */
  ask({ host, partition, assignment }: ReplicaContext, onHeard: () => void): void {
    for (const id of assignment.state.replicas) {
      const brokerEpoch = host.liveBrokerEpoch(id);
      const isLive = brokerEpoch !== undefined;
      if (id === host.nodeId || (isLive && this.#heard.get(id)?.brokerEpoch === brokerEpoch))
        continue;
      const isUp = isLive || host.isReachable(id);
      if (this.#heard.delete(id) || !isUp) this.#upSinceMs.delete(id);
      if (isUp && !this.#upSinceMs.has(id)) this.#upSinceMs.set(id, host.uptimeMs);
      if (!isLive || this.#asked.has(id)) continue;
      this.#asked.add(id);
      host.askStanding(id, partition.log.name, (result) => {
        this.#asked.delete(id);
        if (!result.ok || result.value.brokerEpoch !== host.liveBrokerEpoch(id)) return;
        this.#heard.set(id, result.value);
        this.#upSinceMs.set(id, host.uptimeMs - result.value.uptimeMs);
        onHeard();
      });
    }
  }

  /** After a power loss the nodes return at about the same time, so each arrival promises more. */
  isPatient(host: ReplicaHost): boolean {
    return host.uptimeMs < Math.max(0, ...this.#upSinceMs.values()) + DOUBT_PATIENCE_MS;
  }

  verdict(context: ReplicaContext): Verdict {
    const { state, minInSyncReplicas: minimum } = context.assignment;
    const standings = [standingOf(context), ...this.#heard.values()];
    return chooseSuccessor({ state, minimum, standings, isPatient: this.isPatient(context.host) });
  }

  /** A proposal may be lost, so it is repeated, but not at every tick. */
  conclude(context: ReplicaContext): void {
    const { host, partition } = context;
    const verdict = this.verdict(context);
    if (!verdict.successor || host.uptimeMs - this.#proposedAtMs < PROPOSAL_REPEAT_MS) return;
    const { nodeId: successor, endOffset } = verdict.successor;
    const fields = { partition: partition.label, successor, endOffset };
    if (successor !== this.#nominee) {
      if (verdict.isUnproven) host.logger.warn('replica.survivor-trusted', fields);
      else if (successor !== host.nodeId) host.logger.info('replica.yielded', fields);
    }
    this.#nominee = successor;
    this.#proposedAtMs = host.uptimeMs;
    nominate(context, verdict.successor);
  }

  /** A live member that it cannot hear may be able to hear the others. */
  offerToResign({ host, partition, assignment }: ReplicaContext): void {
    const { isr, partitionEpoch } = assignment.state;
    const isUnheard = (id: number) =>
      id !== host.nodeId && !this.#heard.has(id) && host.liveBrokerEpoch(id) !== undefined;
    if (this.isPatient(host) || !isr.some(isUnheard)) return;
    if (host.uptimeMs - this.#proposedAtMs < PROPOSAL_REPEAT_MS) return;
    this.#proposedAtMs = host.uptimeMs;
    const { topicId, partition: index } = partition.log.name;
    host.propose({ topicId, partition: index, partitionEpoch, isr: [...isr], resign: true });
  }
}
