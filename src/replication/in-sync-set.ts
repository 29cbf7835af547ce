import { isNewcomer, isTrusted, type PartitionState } from '../model/cluster.ts';
import type { CommitRule, Follower, Leadership } from './leadership.ts';

/** What a leader knows of the other nodes. */
export interface Surroundings {
  readonly nodeId: number;
  readonly uptimeMs: number;
  readonly maxLagMs: number;
  readonly sessionTimeoutMs: number;
  /** Undefined if the broker is fenced. */
  liveBrokerEpoch(nodeId: number): number | undefined;
  isReachable(nodeId: number): boolean;
  isFull(nodeId: number): boolean;
}

export interface IsrChange {
  readonly isr: number[];
  /** For each member, the broker epoch in which it caught up, or -1 if it needs no proof. */
  readonly brokerEpochs: number[];
  readonly resign: boolean;
}

/** The last time a follower was seen to have reached an end of the log, and the end to reach next. */
interface Pace {
  readonly atMs: number;
  readonly targetOffset: number;
}

/** A partition's commit rule, and its leader's view of who should be in sync. */
export class InSyncSet implements CommitRule {
  readonly #around: Surroundings;
  readonly #paces = new Map<number, Pace>();
  #state: PartitionState;
  #minimum: number;
  /**
   * The committed followers, and every one proposed in this partition epoch. The controller may
   * have admitted, and even elected, a proposed replica without this leader knowing. Only a later
   * partition epoch rules that out, which is why the controller raises it for a refusal too.
   */
  #awaited: number[];
  #starvedSinceMs: number | undefined;

  constructor(around: Surroundings, state: PartitionState, minimum: number) {
    this.#around = around;
    this.#state = state;
    this.#minimum = minimum;
    this.#awaited = this.#committedFollowers();
  }

  update(state: PartitionState, minimum: number): void {
    const isNewEpoch = state.partitionEpoch !== this.#state.partitionEpoch;
    this.#state = state;
    this.#minimum = minimum;
    if (isNewEpoch) this.#awaited = this.#committedFollowers();
  }

  committedOffset({ log, followers }: Leadership): number {
    if (this.#state.isr.length < this.#minimum) return 0;
    let offset = log.syncedOffset;
    for (const id of this.#awaited) offset = Math.min(offset, followers.get(id)?.syncedOffset ?? 0);
    return offset;
  }

  confirmedRound({ round, followers }: Leadership): number {
    return Math.min(round, ...this.#awaited.map((id) => followers.get(id)?.confirmedRound ?? 0));
  }

  /** Whether a write stands a chance of committing. */
  get hasEnoughLiveMembers(): boolean {
    let live = 0;
    for (const id of this.#state.isr) if (this.#isLive(id)) live++;
    return live >= this.#minimum;
  }

  /** Whether the controller could give the partition to another member. */
  get hasSuccessor(): boolean {
    const around = this.#around;
    return this.#committedFollowers().some(
      (id) => isTrusted(this.#state, id) && around.liveBrokerEpoch(id) !== undefined,
    );
  }

  /** The node whose full disk rules out a write, if any: the leader, or one that the minimum needs. */
  get fullMember(): number | undefined {
    const around = this.#around;
    if (around.isFull(around.nodeId)) return around.nodeId;
    for (const id of this.#state.isr) {
      if (around.isFull(id)) return this.#membersWithRoom().length < this.#minimum ? id : undefined;
    }
    return undefined;
  }

  /** Whether the leader's disk is full, and the partition could take writes without it. */
  get hasRoomierSuccessor(): boolean {
    if (!this.#around.isFull(this.#around.nodeId)) return false;
    return (
      this.#membersWithRoom().filter((id) => isTrusted(this.#state, id)).length >= this.#minimum
    );
  }

  /** Whether time alone could make `review` ask for a change. */
  needsReview({ followers, highWatermark }: Leadership): boolean {
    // Thousands may wait for hours at a throttle. Each reports its progress.
    const isCopying = ({ nodeId, syncedOffset }: Follower) =>
      isNewcomer(this.#state, nodeId) && syncedOffset < highWatermark;
    return (
      this.#starvedSinceMs !== undefined ||
      this.#awaited.some((id) => !this.#state.isr.includes(id)) ||
      [...followers.values()].some((follower) => this.isOutside(follower) && !isCopying(follower))
    );
  }

  /** The reviews stop for now. Time in which nothing is written is no lag. */
  rest(): void {
    this.#paces.clear();
  }

  /** Whether a move is copying to that replica, and no write waits for it. */
  mayThrottle(nodeId: number): boolean {
    return (
      isNewcomer(this.#state, nodeId) &&
      !this.#awaited.includes(nodeId) &&
      this.hasEnoughLiveMembers
    );
  }

  /** It follows, and has yet to prove that it holds all that is committed. */
  isOutside({ nodeId, isOpen }: Follower): boolean {
    return isOpen && (!this.#awaited.includes(nodeId) || this.#state.doubted.includes(nodeId));
  }

  /**
   * The high watermark alone is not enough: a new leader's may be behind what its predecessor
   * committed, all of which lies before the start of its epoch. And a replica that was moved off and
   * back on may still follow with its old copy, which it drops when it hears of that.
   */
  mayJoin(follower: Follower, { highWatermark, epochStartOffset }: Leadership): boolean {
    return (
      follower.isOpen &&
      follower.joinedEpoch ===
        (this.#state.move?.joined[follower.nodeId] ?? follower.joinedEpoch) &&
      follower.syncedOffset >= Math.max(highWatermark, epochStartOffset) &&
      follower.brokerEpoch === this.#around.liveBrokerEpoch(follower.nodeId) &&
      this.#around.isReachable(follower.nodeId) &&
      (!this.#around.isFull(follower.nodeId) || this.#state.isr.includes(follower.nodeId))
    );
  }

  /** The change to propose, if any. From here on, the replicas that it adds are waited for. */
  review(leadership: Leadership, resign: boolean): IsrChange | undefined {
    const { replicas, isr: committed } = this.#state;
    const proven = replicas.filter((id) => {
      const follower = leadership.followers.get(id);
      return !isTrusted(this.#state, id) && follower && this.mayJoin(follower, leadership);
    });
    const joining = proven.filter((id) => !committed.includes(id));
    const failing = this.#committedFollowers().filter(
      (id) => this.#isLagging(id, leadership) || !this.#isLive(id),
    );
    const spare = Math.max(0, committed.length + joining.length - this.#minimum);
    const full = this.#committedFollowers().filter((id) => this.#around.isFull(id));
    const leaving = [...new Set([...failing, ...full])].slice(0, spare);
    resign = this.#hasStarved(failing.length > spare) || resign;
    // A proposal whose replica has dropped out again must still be answered, to end the wait for it.
    const isUnanswered = this.#awaited.some((id) => !committed.includes(id));
    if (proven.length === 0 && leaving.length === 0 && !resign && !isUnanswered) return undefined;

    this.#awaited = [...new Set([...this.#awaited, ...joining])];
    for (const id of joining) this.#paces.delete(id);
    const isr = [...committed.filter((id) => !leaving.includes(id)), ...joining];
    const brokerEpochs = isr.map((id) =>
      proven.includes(id) ? leadership.followers.get(id)!.brokerEpoch : -1,
    );
    return { isr, brokerEpochs, resign };
  }

  /** A leader that cannot reach the minimum may itself be the one that is cut off. */
  #hasStarved(isShort: boolean): boolean {
    const { uptimeMs, sessionTimeoutMs } = this.#around;
    this.#starvedSinceMs =
      isShort && this.hasSuccessor ? (this.#starvedSinceMs ?? uptimeMs) : undefined;
    return uptimeMs - (this.#starvedSinceMs ?? Infinity) >= sessionTimeoutMs;
  }

  #isLagging(id: number, { log, followers }: Leadership): boolean {
    const { uptimeMs, maxLagMs } = this.#around;
    const follower = followers.get(id);
    const pace = this.#paces.get(id);
    if (pace && !(follower?.isOpen && follower.syncedOffset >= pace.targetOffset)) {
      return uptimeMs - pace.atMs > maxLagMs;
    }
    this.#paces.set(id, { atMs: uptimeMs, targetOffset: log.endOffset });
    return false;
  }

  #isLive(id: number): boolean {
    const around = this.#around;
    if (id === around.nodeId) return true;
    return around.liveBrokerEpoch(id) !== undefined && around.isReachable(id);
  }

  #membersWithRoom(): number[] {
    return this.#state.isr.filter((id) => this.#isLive(id) && !this.#around.isFull(id));
  }

  #committedFollowers(): number[] {
    return this.#state.isr.filter((id) => id !== this.#around.nodeId);
  }
}
