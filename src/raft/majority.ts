import type { Voter } from '../model/cluster.ts';
import type { CommitRule, Follower, Leadership } from '../replication/leadership.ts';

export type Member = Pick<Voter, 'id' | 'diskId'>;

export const isSameMember = (a: Member, b: Member): boolean =>
  a.id === b.id && a.diskId === b.diskId;

export const isMajority = (count: number, voters: readonly unknown[]): boolean =>
  count > voters.length / 2;

/**
 * The highest value that a majority of nodes has reached. A node that is being readmitted has an old
 * seat and a new one, and counts once, for the lesser. So a majority is one of both the old set and
 * the new, and the other nodes can make it up however often that one loses its state.
 */
function majorityValue<Seat extends Pick<Member, 'id'>>(
  seats: readonly Seat[],
  valueOf: (seat: Seat) => number,
): number {
  const byNode = new Map<number, number>();
  for (const seat of seats) {
    byNode.set(seat.id, Math.min(valueOf(seat), byNode.get(seat.id) ?? Infinity));
  }
  return [...byNode.values()].sort((a, b) => b - a)[Math.floor(byNode.size / 2)] ?? 0;
}

export const hasMajority = <Seat extends Pick<Member, 'id'>>(
  seats: readonly Seat[],
  agrees: (seat: Seat) => boolean,
): boolean => majorityValue(seats, (seat) => Number(agrees(seat))) > 0;

/** A voter's session, unless that node has come back with another disk. */
export function sessionOf(voter: Member, { followers }: Leadership): Follower | undefined {
  const follower = followers.get(voter.id);
  return follower?.diskId === voter.diskId ? follower : undefined;
}

/** The metadata log's commit rule. `voters` gives the latest set in the log, committed or not. */
export function majorityRule(self: Member, voters: () => readonly Voter[]): CommitRule {
  const agreed = (leadership: Leadership, own: number, field: 'syncedOffset' | 'confirmedRound') =>
    majorityValue(voters(), (voter) =>
      isSameMember(voter, self) ? own : (sessionOf(voter, leadership)?.[field] ?? 0),
    );
  return {
    committedOffset(leadership) {
      const offset = agreed(leadership, leadership.log.syncedOffset, 'syncedOffset');
      // An earlier epoch's batch on a majority can still be overwritten, by a candidate whose last
      // epoch is later than that batch's. One batch of this epoch on a majority rules that out.
      return offset > leadership.epochStartOffset ? offset : 0;
    },
    confirmedRound: (leadership) => agreed(leadership, leadership.round, 'confirmedRound'),
  };
}
