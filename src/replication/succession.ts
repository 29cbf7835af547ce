/** Who should lead a partition, when its leader cannot vouch for its own log. */
import { isTrusted, type PartitionState } from '../model/cluster.ts';
import type { EpochStart, LogPosition, OffsetRange } from '../model/log.ts';
import { comparePositions, epochBefore, findDivergence, positionOf } from './epochs.ts';

/**
 * A damaged last write looks like a torn one, so a node that has stopped uncleanly first wants to hear
 * its peers. It waits this long for those that are down, which may never return.
 */
export const DOUBT_PATIENCE_MS = 5000;

/** What one replica says that it holds. */
export interface Standing {
  readonly nodeId: number;
  readonly brokerEpoch: number;
  readonly startOffset: number;
  readonly endOffset: number;
  readonly epochs: readonly EpochStart[];
  /** The latest point that it knows to be committed, even if its log no longer reaches there. */
  readonly committed: LogPosition;
  readonly isTailSuspect: boolean;
  readonly isDamaged: boolean;
  readonly needsReplay: boolean;
  /** The in-sync set that it knew when it last stopped. Empty if it knew none. */
  readonly formerIsr: readonly number[];
  readonly uptimeMs: number;
}

export interface Inquest {
  readonly state: PartitionState;
  readonly minimum: number;
  /** Of the replicas that have answered, the leader's first. */
  readonly standings: readonly Standing[];
  readonly isPatient: boolean;
}

/** With neither a successor nor damage, more replicas have to be heard. */
export interface Verdict {
  readonly successor?: Standing;
  /** The choice is the best that can be made, but no proof says that it has every record. */
  readonly isUnproven?: boolean;
  /** Why damage rules out every choice. */
  readonly damage?: string;
}

const holds = (log: Standing, position: LogPosition) => !findDivergence(log, position);

/** The first of equals. */
const furthest = (standings: readonly Standing[]): Standing | undefined =>
  standings.toSorted((a, b) => comparePositions(positionOf(b), positionOf(a)))[0];

const listed = (nodeIds: readonly number[]) =>
  `${nodeIds.length > 1 ? 'nodes' : 'node'} ${nodeIds.join(', ')}`;

/** The points that these replicas know to be committed, but for what a recovery has given up. */
export const knownCommits = ({ recovery }: PartitionState, standings: readonly Standing[]) =>
  standings
    .map(({ committed }) => committed)
    .filter(({ epoch }) => epoch >= (recovery?.leaderEpoch ?? -Infinity));

/** For an operator who gives the others up: the log that loses least of what is known. */
export function chooseSurvivor(state: PartitionState, standings: readonly Standing[]) {
  const commits = knownCommits(state, standings);
  const heldOffset = (log: Standing) =>
    Math.max(0, ...commits.filter((one) => holds(log, one)).map(({ endOffset }) => endOffset));
  const most = Math.max(...standings.map(heldOffset));
  return furthest(standings.filter((log) => heldOffset(log) === most));
}

/** For a leader in doubt. */
export function chooseSuccessor({ state, minimum, standings, isPatient }: Inquest): Verdict {
  const trusted = standings.find(({ nodeId }) => isTrusted(state, nodeId));
  if (trusted) return { successor: trusted };

  const absent = state.replicas.filter((id) => !standings.some(({ nodeId }) => nodeId === id));
  const longest = furthest(standings)!;
  const onlyOn = (nodeIds: readonly number[], fromOffset: number) => ({
    damage: `after damage to a disk, offsets from ${fromOffset} on may be only on ${listed(nodeIds)}, which it waits for`,
  });
  const intact = standings.filter(({ isTailSuspect }) => !isTailSuspect);
  const intactMember = furthest(intact.filter(({ nodeId }) => state.isr.includes(nodeId)));
  if (!intactMember && absent.length > 0) return onlyOn(absent, longest.endOffset);
  const lacksMember = absent.some((id) => state.isr.includes(id));
  if (lacksMember && (isPatient || standings.length < minimum)) return {};

  // One that left the set missed nothing if no replica heard of that, and so went on without it.
  const wasNeverMissed = ({ nodeId }: Standing) =>
    standings.every(({ formerIsr }) => formerIsr.includes(nodeId));
  const anchor = intactMember ?? furthest(intact.filter(wasNeverMissed));
  // Beyond the committed records, a later epoch proves nothing: its batches may have lost to these.
  const best = anchor && furthest(standings.filter((log) => holds(log, positionOf(anchor))));
  const { endOffset } = best ?? longest;
  const lost = knownCommits(state, standings).filter((one) => !holds(best ?? longest, one));
  if (lost.length > 0) {
    const lastOffset = Math.max(...lost.map((one) => one.endOffset)) - 1;
    const firstOffset = Math.min(endOffset, lastOffset);
    if (absent.length > 0) return onlyOn(absent, firstOffset);
    return {
      damage: `offsets ${firstOffset} to ${lastOffset} were committed, and no in-sync replica has them any more`,
    };
  }
  if (!best || (!intactMember && !holds(anchor, positionOf(longest)))) {
    return {
      damage: `the disks of its in-sync replicas (${listed(state.isr)}) are damaged, and offsets from ${longest.endOffset} on may be lost`,
    };
  }
  return { successor: best, isUnproven: !intactMember || lacksMember };
}

/**
 * For a leader with damage that could not be mended: an in-sync replica that can serve more. One that
 * lacks those offsets proves that they never committed, and once it leads they are truncated.
 */
export function findRelief(
  state: PartitionState,
  own: Standing,
  others: readonly Standing[],
  damage: readonly OffsetRange[],
): Standing | undefined {
  if (damage.length === 0) return undefined;
  const isHeardFully = others.length + 1 === state.replicas.length;
  const lacks = (other: Standing, { baseOffset }: OffsetRange) =>
    baseOffset >= own.committed.endOffset &&
    !holds(other, { epoch: epochBefore(own, baseOffset + 1), endOffset: baseOffset + 1 });
  return others.find((other) => {
    if (isTrusted(state, other.nodeId)) {
      const isBetterOff = !other.isDamaged || (own.needsReplay && !other.needsReplay);
      return isBetterOff || damage.some((hole) => lacks(other, hole));
    }
    // One in doubt will do if it has all before the damage, and nobody has what comes next.
    const isSound = state.isr.includes(other.nodeId) && !other.isTailSuspect && isHeardFully;
    return (
      isSound && damage.some((hole) => other.endOffset === hole.baseOffset && lacks(other, hole))
    );
  });
}
