import type { Voter } from '../model/cluster.ts';
import type { CommitRule, Follower, Leadership } from '../replication/leadership.ts';

export type Member = Pick<Voter, 'id' | 'diskId'>;

export const isSameMember = (a: Member, b: Member): boolean =>
  a.id === b.id && a.diskId === b.diskId;

export const isMajority = (count: number, voters: readonly unknown[]): boolean =>
  count > voters.length / 2;

/** The highest value that a majority has reached. */
function majorityValue(values: number[]): number {
  return values.sort((a, b) => b - a)[Math.floor(values.length / 2)] ?? 0;
}

/** A voter's session, unless that node has come back with another disk. */
export function sessionOf(voter: Member, { followers }: Leadership): Follower | undefined {
  const follower = followers.get(voter.id);
  return follower?.diskId === voter.diskId ? follower : undefined;
}

/** The metadata log's commit rule. `voters` gives the latest set in the log, committed or not. */
export function majorityRule(self: Member, voters: () => readonly Voter[]): CommitRule {
  const agreed = (leadership: Leadership, own: number, field: 'syncedOffset' | 'confirmedRound') =>
    majorityValue(
      voters().map((voter) =>
        isSameMember(voter, self) ? own : (sessionOf(voter, leadership)?.[field] ?? 0),
      ),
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
